// Putting a tensor at an offset along one axis: in zeros, in another tensor, or round the end of itself.
#pragma once

#include <loopgrad/ops/call_operands.hpp>
#include <loopgrad/ops/shape.hpp>

namespace loopgrad {
namespace detail {

/// `whole`, which is zeros there, with `part` at `start` along `axis`.
constexpr NodeId placed_in_zeros(Builder& g, NodeId whole, NodeId part, int axis, NodeId start) {
  IndexMap map = same_axes(g.rank_of(whole));
  map.start[axis] = start;
  map.fresh = true;
  return update(g, code<op::AddInto>, whole, map, part);
}

constexpr NodeId expand_pad(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId x = replay.operand(entry, 0);
  const int axis = replay.small_number(entry, 0);
  Shape shape = g.shape_of(x);
  NodeId guard = no_node;
  for (int k = 1; k <= 2; ++k) {
    const NodeId count = index_operand(replay, entry, k);
    shape.extents[axis] = compute<op::Add>(g, shape[axis], compute<op::Max>(g, count, g.zero));
    guard = both_guards(g, guard, compute<op::CheckSize>(g, count));
    // A sum of extents that overflows is negative.
    if (!is_natural(g, shape[axis])) guard = both_guards(g, guard, compute<op::CheckSize>(g, shape[axis]));
  }
  const NodeId start = compute<op::Max>(g, index_operand(replay, entry, 1), g.zero);
  return placed_in_zeros(g, relabel(g, g.constant(entry.type, 0), g.list(shape), guard), x, axis, start);
}

constexpr NodeId expand_roll(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId x = replay.operand(entry, 0);
  const int axis = replay.small_number(entry, 0);
  const NodeId n = g.extent(x, axis);
  const NodeId period = compute<op::Max>(g, n, g.one);
  const NodeId remainder = compute<op::Mod>(g, index_operand(replay, entry, 1), period);
  const NodeId wrapped = compute<op::Mod>(g, compute<op::Add>(g, remainder, period), period);
  const NodeId kept = compute<op::Sub>(g, n, wrapped);
  const NodeId empty = broadcast(g, g.constant(entry.type, 0), g[x].shape);
  const NodeId begun = placed_in_zeros(g, empty, sliced(g, x, axis, kept, wrapped), axis, g.zero);
  return placed_in_zeros(g, begun, sliced(g, x, axis, g.zero, kept), axis, wrapped);
}

/// The numbers are the axis, and the unit axes of the part.
constexpr NodeId expand_update_slice(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId x = replay.operand(entry, 0);
  const NodeId begin = index_operand(replay, entry, 1);
  const NodeId part = convert(g, replay.operand(entry, 2), entry.type);
  const int axis = replay.small_number(entry, 0);
  Shape shape = g.shape_of(x);
  shape.extents[axis] = g.extent(part, axis);
  IndexMap map = same_axes(shape.rank);
  map.start[axis] = compute<op::CheckSlice>(g, begin, compute<op::Add>(g, begin, shape[axis]), g.extent(x, axis));
  return write_part(g, x, map, stretch(g, part, replay.number(entry, 1), shape));
}

}  // namespace detail

/// `x` between `before` and `after` zeros along `Axis`. A negative count throws `ShapeError`.
template <int Axis = 0, Traceable V>
constexpr auto pad(const detail::GivingWay<V>& x, const detail::LocatedIndex& before,
                   const detail::LocatedIndex& after) {
  constexpr int axis = detail::checked_axis<Axis, detail::rank_in<V>>();
  return detail::record_call<detail::ExprOf<detail::ElementIn<V>, detail::shape_in<V>.replacing(axis, dyn)>>(
      detail::expand_pad, before.caller.in("pad"), {axis}, detail::as_expr(x), detail::index_value(before),
      detail::index_value(after));
}

/// Moves each element `by` places along `Axis`, wrapping around. `by` may be negative, or exceed the extent.
template <int Axis = 0, Traceable V>
constexpr auto roll(const detail::GivingWay<V>& x, const detail::LocatedIndex& by) {
  return detail::record_call<V>(detail::expand_roll, by.caller.in("roll"),
                                {detail::checked_axis<Axis, detail::rank_in<V>>()}, detail::as_expr(x),
                                detail::index_value(by));
}

/// `x` with `part` in place of the slice along `Axis` that starts at `begin`. If it does not fit, `IndexError`.
template <int Axis = 0, Traceable V, Traceable Part>
constexpr auto update_slice(const detail::GivingWay<V>& x, const detail::LocatedIndex& begin, Part part) {
  constexpr int axis = detail::checked_axis<Axis, detail::rank_in<V>>();
  constexpr detail::StaticShape slice = detail::shape_in<V>.replacing(axis, detail::shape_in<Part>[axis]);
  constexpr detail::StaticShape both = detail::broadcast_shapes(slice, detail::shape_in<Part>);
  static_assert(detail::converts_quietly<Part, detail::ElementIn<V>>,
                "loopgrad: the new value has another element type than the tensor; convert it with cast<T>(x)");
  static_assert(detail::rank_in<Part> == detail::rank_in<V> && both.valid && detail::may_match(both, slice),
                "loopgrad: update_slice needs a part with the tensor's rank, and its extents on the other axes; use "
                "update for one row");
  return detail::record_call<V>(detail::expand_update_slice, begin.caller.in("update_slice"),
                                {axis, detail::shape_in<Part>.unit_axes()}, detail::as_expr(x),
                                detail::index_value(begin), part);
}

}  // namespace loopgrad
