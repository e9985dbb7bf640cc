// `concat` and `stack`. No defaulted parameter can follow a pack, so the usual counts of parts have overloads, which
// know their line.
#pragma once

#include <array>
#include <cstddef>
#include <loopgrad/ops/shape.hpp>

namespace loopgrad {
namespace detail {

/// Puts `parts` one after another along `axis`, which is a new one if `stacking`.
constexpr NodeId joined(Builder& g, const Nodes& parts, int axis, bool stacking) {
  Shape common = g.shape_of(parts[0]);
  NodeId length = stacking ? g.integer(parts.size) : g.zero;
  NodeId guard = no_node;
  for (const NodeId part : parts) {
    const Shape own = g.shape_of(part);
    for (int a = 0; a < own.rank; ++a) common.extents[a] = better_extent(g, common[a], own[a]);
    if (!stacking) length = compute<op::Add>(g, length, own[axis]);
    // A sum of extents that overflows is negative.
    if (!is_natural(g, length)) guard = both_guards(g, guard, compute<op::CheckSize>(g, length));
  }
  const Shape shape = Shape{}.add(common, 0, axis).add(length).add(common, stacking ? axis : axis + 1);
  NodeId whole = guarded(g, broadcast(g, g.constant(g[parts[0]].type, 0), g.list(shape)), guard);
  IndexMap map = same_axes(shape.rank);
  for (int a = axis; stacking && a < shape.rank; ++a) map.driver[a] = a == axis ? IndexMap::fixed : a - 1;
  map.fresh = true;
  for (const NodeId part : parts) {
    if (!stacking) common.extents[axis] = g.extent(part, axis);
    whole = update(g, code<op::AddInto>, whole, map, conform(g, part, g.list(common)));
    map.start[axis] = compute<op::Add>(g, map.start[axis], stacking ? g.one : common[axis]);
  }
  return whole;
}

constexpr NodeId expand_concat(Replay& replay, const Entry& entry) {
  return joined(replay.g, replay.operands(entry, 0), replay.small_number(entry, 0), false);
}

constexpr NodeId expand_stack(Replay& replay, const Entry& entry) {
  return joined(replay.g, replay.operands(entry, 0), 0, true);
}

/// The shape that all the parts have, but for `axis`, along which their extents add up.
constexpr StaticShape joined_shape(std::initializer_list<StaticShape> parts, int axis) {
  StaticShape shape = parts.begin()->replacing(axis < 0 ? max_rank + 1 : axis, 0);
  shape.rank = parts.begin()->rank;
  for (const StaticShape& part : parts) {
    shape.valid = shape.valid && part.rank == shape.rank;
    for (int a = 0; a < shape.rank; ++a) {
      std::size_t& extent = shape.extents[a];
      if (a == axis) {
        extent = extent == dyn || part[a] == dyn ? dyn : extent + part[a];
      } else {
        shape.valid = shape.valid && may_match(extent, part[a]);
        extent = extent == dyn ? part[a] : extent;
      }
    }
  }
  return shape;
}

template <int Axis, Traceable First, Traceable... Rest>
constexpr auto record_concat(Caller caller, const First& first, const Rest&... rest) {
  require_one_precision<First, Rest...>();
  using T = typename Common<First, Rest...>::type;
  constexpr int axis = checked_axis<Axis, rank_in<First>>();
  constexpr StaticShape shape = joined_shape({shape_in<First>, shape_in<Rest>...}, axis);
  static_assert(shape.valid, "loopgrad: concat needs one rank, and equal extents on every axis but the one it joins");
  return detail::record_variadic<ExprOf<T, shape>, expand_concat>(
      caller.in("concat"), {axis}, detail::lift_as<T>(first), detail::lift_as<T>(rest)...);
}

template <Traceable First, Traceable... Rest>
constexpr auto record_stack(Caller caller, const First& first, const Rest&... rest) {
  require_one_precision<First, Rest...>();
  using T = typename Common<First, Rest...>::type;
  constexpr StaticShape part = joined_shape({shape_in<First>, shape_in<Rest>...}, -1);
  static_assert(part.valid, "loopgrad: stack needs values of one shape; use concat to join different lengths");
  return detail::record_variadic<ExprOf<T, StaticShape{}.with(1 + sizeof...(Rest)).with(part)>, expand_stack>(
      caller.in("stack"), {}, detail::lift_as<T>(first), detail::lift_as<T>(rest)...);
}

}  // namespace detail

/// Joins values along an axis that they have.
template <int Axis = 0, Traceable A, Traceable B>
constexpr auto concat(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_concat<Axis>(caller, a, b);
}

template <int Axis = 0, Traceable A, Traceable B, Traceable C>
constexpr auto concat(A a, B b, C c, detail::Caller caller = detail::Caller::here()) {
  return detail::record_concat<Axis>(caller, a, b, c);
}

template <int Axis = 0, Traceable A, Traceable B, Traceable C, Traceable D>
constexpr auto concat(A a, B b, C c, D d, detail::Caller caller = detail::Caller::here()) {
  return detail::record_concat<Axis>(caller, a, b, c, d);
}

template <int Axis = 0, Traceable... Vs>
  requires(sizeof...(Vs) == 1 || sizeof...(Vs) > 4)
constexpr auto concat(Vs... parts) {
  return detail::record_concat<Axis>({}, parts...);
}

/// Joins values of one shape along a new first axis.
template <Traceable A, Traceable B>
constexpr auto stack(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_stack(caller, a, b);
}

template <Traceable A, Traceable B, Traceable C>
constexpr auto stack(A a, B b, C c, detail::Caller caller = detail::Caller::here()) {
  return detail::record_stack(caller, a, b, c);
}

template <Traceable A, Traceable B, Traceable C, Traceable D>
constexpr auto stack(A a, B b, C c, D d, detail::Caller caller = detail::Caller::here()) {
  return detail::record_stack(caller, a, b, c, d);
}

template <Traceable... Vs>
  requires(sizeof...(Vs) == 1 || sizeof...(Vs) > 4)
constexpr auto stack(Vs... parts) {
  return detail::record_stack({}, parts...);
}

template <Element T, std::size_t... Extents, std::size_t N>
  requires(N > 0)
constexpr Expr<T, N, Extents...> stack(const std::array<Expr<T, Extents...>, N>& parts,
                                       detail::Caller caller = detail::Caller::here()) {
  return detail::record_variadic<Expr<T, N, Extents...>, detail::expand_stack>(caller.in("stack"), {}, parts);
}

template <class N, std::size_t Count>
  requires std::is_arithmetic_v<N>
constexpr auto stack(std::array<N, Count> numbers) {
  return detail::lift(numbers);
}

}  // namespace loopgrad
