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
struct IsTraceable : std::bool_constant<Traceable<V>> {};
template <class V>
struct IsExpr : std::bool_constant<is_expr<V>> {};
template <class V>
struct IsFloating : std::is_floating_point<ElementIn<V>> {};

template <class V>
using LiftedLeaf = typename Traced<V>::type;

}  // namespace detail

/// A `Traceable`, or a group of them.
template <class V>
concept TraceableGroup = detail::all_leaves<V, detail::IsTraceable>;

namespace detail {

/// The same group, with an `Expr` at each leaf.
template <class V>
using Lifted = MapLeafTypes<V, LiftedLeaf>;

template <class V>
inline constexpr int leaves_in = static_cast<int>(leaf_count<V>);

template <class V>
inline constexpr bool has_traced = any_leaf<V, IsExpr>;

template <class V>
inline constexpr bool any_floating = any_leaf<V, IsFloating>;

template <class V>
struct Structure {
  template <template <class> class F>
  using Map = MapLeafTypes<Lifted<V>, F>;

  /// A `Lifted<V>` of the next entries.
  static constexpr Lifted<V> build(EntrySource& source) {
    if constexpr (!Group<V>)
      return Lifted<V>(source.take());
    else if constexpr (is_std_array<V>)
      return build_array(source, std::make_index_sequence<member_count<V>>{});
    else
      return build_members(source, MembersOf<V>{});
  }

 private:
  template <class... Members>
  static constexpr Lifted<V> build_members([[maybe_unused]] EntrySource& source, Types<Members...> /*members*/) {
    return BracesOf<Lifted<V>>{Structure<Members>::build(source)...};
  }
  template <std::size_t... Is>
  static constexpr Lifted<V> build_array([[maybe_unused]] EntrySource& source, std::index_sequence<Is...> /*all*/) {
    return {Structure<std::remove_cv_t<std::tuple_element_t<Is, V>>>::build(source)...};
  }
};

template <class V>
using StructureOf = Structure<std::remove_cvref_t<V>>;

template <TraceableGroup V>
constexpr void intern_leaves(Recording& recording, const V& value, Table<Int>& entries) {
  detail::for_each_leaf(value, [&]<class Leaf>(const Leaf& leaf) {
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
  static constexpr void intern(Recording& recording, const V& value, Table<Int>& entries, const Site& site) {
    entries.push(recording.intern(detail::converted<Expr<T, Extents...>>(value, site)));
  }
};

template <class Wanted, Alike<Wanted> V>
struct Fit<Wanted, V> {
  static constexpr Mismatch mismatch = []<class... Ws, class... Vs>(Types<Ws...>, Types<Vs...>) {
    return worst({Mismatch::none, Fit<Ws, Vs>::mismatch...});
  }(MembersOf<Wanted>{}, MembersOf<V>{});

  static constexpr void intern(Recording& recording, const V& group, Table<Int>& entries, const Site& site) {
    detail::for_each_member_as(MembersOf<Wanted>{}, group, [&]<class W, class Member>(const W*, const Member& member) {
      Fit<W, Member>::intern(recording, member, entries, site);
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
  Table<Int> results;
  results.push(first);
  hana::unpack(parameters, [&](Parameters&... parameter) { body(results, parameter...); });
  return recording.close_lambda(results);
}

/// What a construct has gathered for its entry.
struct Construct {
  Recording& recording;
  Table<Int> operands{};
  Table<Int> numbers{};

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
  (detail::for_each_leaf(operands, look), ...);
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
  return detail::map_leaves(value, [&](const auto& leaf) { return f(detail::lift(leaf)); });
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
