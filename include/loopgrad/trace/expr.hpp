// The traced value that a user's function computes with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <loopgrad/trace/lift.hpp>
#include <loopgrad/trace/map_elements.hpp>
#include <loopgrad/trace/operators.hpp>

namespace loopgrad {
namespace detail {

/// libc++ marks `isnan(double)` in a way that makes clang convert its argument even when another overload wins.
#ifdef _LIBCPP_VERSION
inline constexpr bool converts_for_losing_overloads = true;
#else
inline constexpr bool converts_for_losing_overloads = false;
#endif

template <class V>
constexpr bool check_index() {
  constexpr bool is_integer = TraceableInteger<V>;
  static_assert(is_integer,
                "loopgrad: an index or extent must be an integer scalar; use cast<std::int64_t>(x), or gather(x, ids) "
                "for a tensor of ids");
  return true;
}

template <class T>
constexpr bool refuse_number() {
  static_assert(!std::is_same_v<T, bool>,
                "loopgrad: a traced value cannot steer if, for, while or ?:; use cond, where, for_loop or while_loop");
  static_assert(std::is_same_v<T, bool>,
                "loopgrad: a traced value is no C++ number; keep it in auto, and call functions without std::. To "
                "compute on data, call compile(f) or grad(f), with what f captures as an argument");
  return true;
}

/// What `begin` gives, so that a range `for` is refused with advice.
struct NoIterator {
  constexpr void operator++() const {}
  constexpr bool operator==(const NoIterator&) const = default;
};

template <class Row>
struct NoRows : NoIterator {
  constexpr auto operator*() const {
    static_assert(never<Row>, "loopgrad: a traced tensor is no C++ range; use for_loop with x[i], or scan");
    return placeholder<Row>();
  }
};

/// An integer operand, traced or not, with its line.
struct LocatedIndex {
  Handle handle;
  Caller caller;

  template <Traceable V>
  constexpr LocatedIndex(V index, const char* file = __builtin_FILE(),
                         int line = __builtin_LINE()) noexcept(check_index<V>())
      : handle(detail::handle_of<std::int64_t>(index)), caller{file, line} {}

  /// An enumerator, such as the name of a place in a state vector.
  template <class E>
    requires std::is_enum_v<E> && std::convertible_to<E, std::int64_t>
  constexpr LocatedIndex(E index, const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : LocatedIndex(static_cast<std::int64_t>(index), file, line) {}
};

constexpr NodeId index_operand(Replay& replay, const Entry& entry, int k) {
  return convert(replay.g, replay.operand(entry, k), Type::int64);
}

constexpr NodeId checked_row(Builder& g, NodeId base, NodeId index, bool gather) {
  IndexMap map = row_map(g.rank_of(base), compute<op::CheckIndex>(g, index, g.extent(base, 0)));
  map.gather = gather;
  const NodeId part = view(g, base, map, g.tail(g[base].shape));
  return through_update(g, gather ? part : without_reshape(g, part));
}

constexpr NodeId expand_row(Replay& replay, const Entry& entry) {
  return checked_row(replay.g, replay.operand(entry, 0), index_operand(replay, entry, 1), false);
}

/// The number is the axis, or -1 for the count of all elements.
constexpr NodeId expand_extent(Replay& replay, const Entry& entry) {
  const Shape shape = replay.g.shape_of(replay.operand(entry, 0));
  return replay.number(entry, 0) < 0 ? element_count(replay.g, shape) : shape[replay.small_number(entry, 0)];
}

void loopgrad_says_that_this_axis_does_not_exist();

}  // namespace detail

/// A scalar or tensor inside a traced function. It has no value yet: it records what is done to it.
template <Element T, std::size_t... Extents>
class Expr : public detail::Operators<Expr<T, Extents...>> {
 public:
  using value_type = T;
  static constexpr std::size_t rank = sizeof...(Extents);

  detail::Handle handle;

  constexpr explicit Expr(const detail::Handle& recorded) : handle(recorded) {}

  /// Zeros; every `dyn` extent is 0.
  constexpr Expr()
      : handle(detail::converted<Expr<T, (Extents == dyn ? 0 : Extents)...>>(T{}, {"zeros", nullptr, 0})) {}

  /// From a literal, a constant tensor, or a traced value whose extents are static on other axes.
  template <Traceable V>
  constexpr Expr(V value, detail::Caller caller = detail::Caller::here()) noexcept(detail::check_assignment<Expr, V>())
      : handle(detail::keeps_shape<Expr, V> ? detail::converted<Expr>(value, caller.in("conversion"))
                                            : detail::Handle(detail::Diagnostic::reported)) {}

  constexpr Expr(const Expr&) = default;
  constexpr Expr& operator=(const Expr&) & = default;
  constexpr ~Expr() = default;

  template <class V>
  constexpr auto operator=(const V& /*value*/) const&& {  // NOLINT(misc-unconventional-assign-operator)
    static_assert(detail::never<V>, "loopgrad: x[i] = v does not change x; write x = update(x, i, v)");
  }

  constexpr explicit(detail::needs_location<Expr> || detail::converts_for_losing_overloads) operator T() const
      noexcept(detail::refuse_number<T>())
    requires(rank == 0)
  {
    return T{};
  }

  /// The extent of that axis in the type, which may be `dyn`.
  [[nodiscard]] static constexpr std::size_t static_extent(std::size_t axis) {
    if (axis >= rank) detail::loopgrad_says_that_this_axis_does_not_exist();
    return detail::shape_in<Expr>[static_cast<int>(axis)];
  }

  /// The length of that axis, as a traced value.
  [[nodiscard]] constexpr Expr<std::int64_t> extent(std::size_t axis) const {
    if (axis >= rank) return Expr<std::int64_t>(detail::Handle(detail::Diagnostic::no_such_axis));
    if (static_extent(axis) != dyn) return static_extent(axis);
    return detail::record_as<Expr<std::int64_t>>(detail::expand_extent, {"extent", nullptr, 0}, {&handle},
                                                 {static_cast<detail::Int>(axis)});
  }

  /// The number of elements.
  [[nodiscard]] constexpr Expr<std::int64_t> size() const {
    return detail::record_as<Expr<std::int64_t>>(detail::expand_extent, {"size", nullptr, 0}, {&handle}, {-1});
  }

  /// Row `index`, or that element of a vector.
  constexpr auto operator[](const detail::LocatedIndex& index) const {
    static_assert(rank > 0, "loopgrad: a scalar has no elements to index; remove the [] or pass a tensor");
    return detail::record_as<detail::ExprOf<T, detail::shape_in<Expr>.without(0)>>(
        detail::expand_row, index.caller.in("operator[]"), {&handle, &index.handle});
  }

  // The rest is what a `Tensor` has and a traced value cannot, declared to be refused.

  template <Traceable First, Traceable... Rest>
  constexpr auto operator()(const First& /*index*/, const Rest&... /*indices*/) const {
    static_assert(detail::never<First>,
                  "loopgrad: a traced tensor is indexed with brackets; write x[i][j] for x(i, j)");
    return detail::placeholder<Expr<T>>();
  }

  [[nodiscard]] constexpr auto begin() const {
    return detail::NoRows<detail::ExprOf<T, detail::shape_in<Expr>.without(0)>>{};
  }
  [[nodiscard]] constexpr auto end() const { return begin(); }

  template <class Char, class Traits>
  friend constexpr auto& operator<<(std::basic_ostream<Char, Traits>& out, const Expr& /*value*/) {
    static_assert(detail::never<Char>,
                  "loopgrad: a traced value has no number to print; return it, with with_aux(loss, x) under grad");
    return out;
  }
};

}  // namespace loopgrad
