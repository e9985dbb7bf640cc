// Groups of traced values, which constructs take apart into entries and put together again.
#pragma once

#include <array>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <cstddef>
#include <loopgrad/data/group.hpp>
#include <loopgrad/trace/expr.hpp>
#include <loopgrad/trace/numeric_limits.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail {

/// Hands out the values of consecutive entries.
struct EntrySource {
  Recording& recording;
  int next;
  bool closed = false;

  constexpr Handle take() { return closed ? recording.closed(next++) : Handle(recording, next++); }
};

template <class V>
struct Structure {
  static constexpr bool valid = false;
};

template <class V>
using StructureOf = Structure<std::remove_cvref_t<V>>;

/// The same structure, with an `Expr` at each leaf.
template <class V>
using Lifted = typename StructureOf<V>::type;

template <Traceable V>
struct Structure<V> {
  static constexpr bool valid = true;
  static constexpr bool has_expr = is_expr<V>;
  static constexpr int leaves = 1;
  using type = typename Traced<V>::type;
  template <template <class> class F>
  using Map = F<type>;

  template <class Visit>
  static constexpr void visit(const V& value, Visit& visitor) {
    visitor(value);
  }
  static constexpr type build(EntrySource& source) { return type(source.take()); }
};

template <class T, std::size_t... Extents, std::size_t Count>
struct Structure<std::array<Expr<T, Extents...>, Count>> {
  static constexpr bool valid = true;
  static constexpr bool has_expr = true;
  static constexpr int leaves = static_cast<int>(Count);
  using type = std::array<Expr<T, Extents...>, Count>;
  template <template <class> class F>
  using Map = std::array<F<Expr<T, Extents...>>, Count>;

  template <class Visit>
  static constexpr void visit(const type& values, Visit& visitor) {
    for (const auto& value : values) visitor(value);
  }
  static constexpr type build(EntrySource& source) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return type{(static_cast<void>(Is), Expr<T, Extents...>(source.take()))...};
    }(std::make_index_sequence<Count>{});
  }
};

template <template <class...> class Kind, class... Members>
  requires Group<Kind<Members...>> && (StructureOf<Members>::valid && ...)
struct Structure<Kind<Members...>> {
  static constexpr bool valid = true;
  static constexpr bool has_expr = (StructureOf<Members>::has_expr || ...);
  static constexpr int leaves = (0 + ... + StructureOf<Members>::leaves);
  using type = Kind<Lifted<Members>...>;
  template <template <class> class F>
  using Map = Kind<typename StructureOf<Members>::template Map<F>...>;

  template <class Visit>
  static constexpr void visit(const Kind<Members...>& group, Visit& visitor) {
    detail::unpack_group(group, [&](const auto&... member) { (StructureOf<Members>::visit(member, visitor), ...); });
  }
  static constexpr type build([[maybe_unused]] EntrySource& source) {
    // Braces order the calls.
    return type{StructureOf<Members>::build(source)...};
  }
};

}  // namespace detail

/// A `Traceable`, a `std::array` of traced values, or a group of these.
template <class V>
concept TraceableGroup = detail::StructureOf<V>::valid;

namespace detail {

template <class V>
inline constexpr int leaves_in = StructureOf<V>::leaves;

template <TraceableGroup V, class Visit>
constexpr void visit_leaves(const V& value, Visit visitor) {
  Structure<V>::visit(value, visitor);
}

template <TraceableGroup V>
constexpr void intern_leaves(Recording& recording, const V& value, Vector<Int>& entries) {
  detail::visit_leaves(value, [&]<class Leaf>(const Leaf& leaf) {
    entries.push(recording.intern(detail::handle_of<ElementIn<Leaf>>(leaf)));
  });
}

/// How a value differs from the structure that it must have.
enum class Mismatch : unsigned char { none, shape, element_type, structure };

constexpr Mismatch worst(std::initializer_list<Mismatch> mismatchs) {
  Mismatch found = Mismatch::none;
  for (const Mismatch mismatch : mismatchs) found = mismatch > found ? mismatch : found;
  return found;
}

/// Records a `V` as a `Wanted`, which is lifted.
template <class Wanted, class V>
struct Fit {
  static constexpr Mismatch mismatch = Mismatch::structure;
};

template <class T, std::size_t... Extents, Traceable V>
struct Fit<Expr<T, Extents...>, V> {
  static constexpr Mismatch mismatch = !converts_quietly<V, T>                                  ? Mismatch::element_type
                                       : !may_match(shape_in<V>, shape_in<Expr<T, Extents...>>) ? Mismatch::shape
                                                                                                : Mismatch::none;
  static constexpr void intern(Recording& recording, const V& value, Vector<Int>& entries, const Site& site) {
    entries.push(recording.intern(detail::converted<Expr<T, Extents...>>(value, site)));
  }
};

template <class Wanted, class V, std::size_t Count>
struct Fit<std::array<Wanted, Count>, std::array<V, Count>> {
  static constexpr Mismatch mismatch = Fit<Wanted, V>::mismatch;
  static constexpr void intern(Recording& recording, const std::array<V, Count>& values, Vector<Int>& entries,
                               const Site& site) {
    for (const V& value : values) Fit<Wanted, V>::intern(recording, value, entries, site);
  }
};

template <template <class...> class WantedKind, class... Wanted, template <class...> class Kind, class... Members>
  requires Group<WantedKind<Wanted...>> && Group<Kind<Members...>> && (sizeof...(Wanted) == sizeof...(Members))
struct Fit<WantedKind<Wanted...>, Kind<Members...>> {
  static constexpr Mismatch mismatch = worst({Mismatch::none, Fit<Wanted, std::remove_cvref_t<Members>>::mismatch...});
  static constexpr void intern(Recording& recording, const Kind<Members...>& group, Vector<Int>& entries,
                               const Site& site) {
    detail::unpack_group(group, [&](const auto&... member) {
      (Fit<Wanted, std::remove_cvref_t<Members>>::intern(recording, member, entries, site), ...);
    });
  }
};

/// What a construct returns after a `static_assert` has failed.
template <TraceableGroup V>
constexpr Lifted<V> placeholders() {
  Recording nothing(true);
  nothing.diagnostic = Diagnostic::reported;
  EntrySource source{nothing, 0, true};
  return Structure<V>::build(source);
}

/// Records a lambda. `body(results, parameters...)` calls it and interns what it returns.
template <class... Parameters, class Body>
constexpr Int record_lambda(Recording& recording, Body body) {
  const int first = recording.open_lambda();
  [[maybe_unused]] EntrySource source{recording, recording.add_filled(first, (0 + ... + leaves_in<Parameters>))};
  hana::basic_tuple<Parameters...> parameters{Structure<Parameters>::build(source)...};
  Vector<Int> results;
  results.push(first);
  hana::unpack(parameters, [&](Parameters&... parameter) { body(results, parameter...); });
  return recording.close_lambda(results);
}

/// What a construct has gathered for its entry.
struct Construct {
  Recording& recording;
  Vector<Int> operands{};
  Vector<Int> numbers{};

  template <TraceableGroup... Vs>
  constexpr void take(const Vs&... values) {
    (detail::intern_leaves(recording, values, operands), ...);
  }
};

/// Records a construct, whose entry `gather(construct)` fills in. The recording is that of any traced operand. If none
/// is traced, a first run on a scratch recording finds whether a lambda captures one.
template <class Result, class Gather, TraceableGroup... Operands>
constexpr Result record_construct(EntryKind kind, Expand expand, const Site& site, Gather gather,
                                  const Operands&... operands) {
  const auto trace = [&](Recording& recording) {
    Construct construct{recording};
    gather(construct);
    const int entry = recording.add(kind, expand, Type::none, site, construct.operands.items, construct.operands.size,
                                    construct.numbers.items, construct.numbers.size);
    return EntrySource{recording, recording.add_filled(entry, leaves_in<Result>)};
  };
  Recording* known = nullptr;
  bool found = false;
  [[maybe_unused]] const auto look = [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (is_expr<Leaf>) {
      if (leaf.handle.form == Handle::Form::recorded) {
        known = leaf.handle.recording;
        found = true;
      }
    }
  };
  (detail::visit_leaves(operands, look), ...);
  if (!found) {
    Recording scratch(true);
    EntrySource source = trace(scratch);
    source.closed = true;
    if (!scratch.met_another()) return Structure<Result>::build(source);
    known = &scratch.leave();
  }
  EntrySource source = trace(*known);
  return Structure<Result>::build(source);
}

/// The same structure, with `f(leaf)` of the same type at each leaf.
template <TraceableGroup V, class F>
constexpr auto transform_leaves(const V& value, F f) {
  if constexpr (Traceable<V>) {
    return f(detail::lift(value));
  } else if constexpr (Group<V>) {
    return detail::unpack_group(
        value, [&](const auto&... member) { return Lifted<V>{detail::transform_leaves(member, f)...}; });
  } else {
    V copy = value;
    for (auto& leaf : copy) leaf = f(leaf);
    return copy;
  }
}

template <TraceableGroup V>
constexpr Lifted<V> lift_leaves(const V& value) {
  if constexpr (std::same_as<V, Lifted<V>>)
    return value;
  else
    return detail::transform_leaves(value, [](const auto& leaf) { return leaf; });
}

template <class V>
inline constexpr bool is_std_tuple = false;
template <class... Members>
inline constexpr bool is_std_tuple<std::tuple<Members...>> = true;

}  // namespace detail
}  // namespace loopgrad
