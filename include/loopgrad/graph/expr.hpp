// The traced value that a user's function computes with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/graph/lift.hpp>
#include <loopgrad/graph/map_elements.hpp>
#include <loopgrad/graph/operators.hpp>

namespace loopgrad {
namespace detail {

/// An integer operand, traced or not, with its line.
struct LocatedIndex {
  Handle handle;
  Caller caller;

  template <Traceable V>
  constexpr LocatedIndex(V index, const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : handle(detail::handle_of<std::int64_t>(index)), caller{file, line} {
    static_assert(
        TraceableInteger<V>,
        "loopgrad: an index or extent must be an integer scalar; use cast<std::int64_t>(x), or gather(x, ids) "
        "for a tensor of ids");
  }
};

constexpr Id index_operand(Replay& replay, const Entry& entry, int k) {
  return convert(replay.g, replay.operand(entry, k), Type::int64);
}

constexpr Id checked_row(Graph& g, Id base, Id index, bool gather) {
  IndexMap map = row_map(g, g.shape_of(base).rank, compute<op::CheckIndex>(g, index, g.extent(base, 0)));
  map.gather = gather;
  return view(g, base, map, g[g[base].shape].second);
}

constexpr Id expand_row(Replay& replay, const Entry& entry) {
  return checked_row(replay.g, replay.operand(entry, 0), index_operand(replay, entry, 1), false);
}

/// The number is the axis, or -1 for the count of all elements.
constexpr Id expand_extent(Replay& replay, const Entry& entry) {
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
  constexpr Expr(V value, detail::Caller caller = detail::Caller::here())
      : handle(detail::converted<Expr>(value, caller.in("conversion"))) {
    static_assert(
        detail::converts_quietly<V, T>,
        "loopgrad: this assignment would change a traced value's element type; use cast<T>(x), or declare the "
        "variable with the type that it is given");
    static_assert(detail::may_match(detail::shape_in<V>, detail::shape_in<Expr>) ||
                      (detail::rank_in<V> == 0 && detail::dyn_count<Extents...> == 0),
                  "loopgrad: this assignment would change a traced value's shape; give the new value a variable of its "
                  "own, or start from zeros<T, Extents...>(...)");
  }

  constexpr Expr(const Expr&) = default;
  constexpr Expr& operator=(const Expr&) & = default;
  constexpr ~Expr() = default;

  template <class V>
  constexpr void operator=(const V& /*value*/) const&& {  // NOLINT(misc-unconventional-assign-operator)
    static_assert(detail::never<V>, "loopgrad: x[i] = v does not change x; write x = update(x, i, v)");
  }

  constexpr explicit(detail::needs_location<Expr>) operator T() const
    requires(rank == 0)
  {
    static_assert(detail::never<T> || !std::same_as<T, bool>,
                  "loopgrad: a traced value cannot steer if, while or ?:; use where, cond, while_loop or for_loop. "
                  "Outside a traced function, pass what the lambda captures as an argument");
    static_assert(detail::never<T> || std::same_as<T, bool>,
                  "loopgrad: a traced value is no C++ number: keep it in auto or Expr<T>, and call functions without "
                  "std::. Outside a traced function, pass what the lambda captures as an argument");
    return T{};
  }

  [[nodiscard]] static constexpr std::size_t static_extent(std::size_t axis) {
    if (axis >= rank) detail::loopgrad_says_that_this_axis_does_not_exist();
    return detail::shape_in<Expr>[static_cast<int>(axis)];
  }

  [[nodiscard]] constexpr Expr<std::int64_t> extent(std::size_t axis) const {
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
};

}  // namespace loopgrad
