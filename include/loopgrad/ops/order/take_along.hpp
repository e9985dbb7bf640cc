// Picking elements along an axis, each line by its own indices.
#pragma once

#include <loopgrad/ir/regions.hpp>
#include <loopgrad/ops/call_operands.hpp>
#include <loopgrad/ops/shape.hpp>

namespace loopgrad {
namespace detail {

/// A loop for each axis of `ids` that `at` has not yet fixed. The other axes of `x` have the same extents, or 1.
constexpr NodeId taken_along(Builder& g, NodeId x, NodeId ids, int axis, bool checks, IndexMap at = {}) {
  if (at.rank < g.rank_of(ids))
    return stack_rows(g, g.extent(ids, at.rank), [&](NodeId counter) {
      return taken_along(g, x, ids, axis, checks, IndexMap{at}.add(IndexMap::fixed, counter));
    });
  const NodeId index = convert(g, view(g, ids, at, no_axes), Type::int64);
  for (int a = 0; a < at.rank; ++a)
    if (g.extent(x, a) == g.one) at.start[a] = g.zero;
  at.start[axis] = checks ? compute<op::CheckIndex>(g, index, g.extent(x, axis)) : index;
  return view(g, x, at, no_axes);
}

/// The numbers are the axis, and the unit axes of each operand.
constexpr NodeId expand_take_along(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId x = replay.operand(entry, 0);
  const NodeId ids = replay.operand(entry, 1);
  const int axis = replay.small_number(entry, 0);
  Shape shape = g.shape_of(ids);
  for (int a = 0; a < shape.rank; ++a)
    if (a != axis && ((replay.number(entry, 1) >> a) & 1) == 0) shape.extents[a] = g.extent(x, a);
  const NodeId stretched = stretch(g, ids, replay.number(entry, 2), shape);
  // An empty loop would check nothing.
  const NodeId guard = stretched != ids ? map_of(g, stretched).guard : no_node;
  return guarded(g, taken_along(g, x, stretched, axis, true), guard);
}

}  // namespace detail

/// NumPy's `take_along_axis`: along `Axis`, element `k` of each line is element `ids[k]` of that line of `x`.
template <int Axis = -1, Traceable V, Traceable Ids>
constexpr auto take_along(const detail::GivingWay<V>& x, Ids ids, detail::Caller caller = detail::Caller::here()) {
  constexpr int axis = detail::checked_axis<Axis, detail::rank_in<V>>();
  constexpr auto shape = detail::broadcast_shapes(detail::shape_in<V>.replacing(axis, 1), detail::shape_in<Ids>);
  static_assert(detail::Integer<detail::ElementIn<Ids>>,
                "loopgrad: ids must be integers; convert them with cast<std::int64_t>(x)");
  static_assert(detail::rank_in<Ids> == detail::rank_in<V> && shape.valid,
                "loopgrad: take_along needs ids of the tensor's rank, whose other axes broadcast with its; add an "
                "axis with expand_dims, or use gather");
  return detail::record_call<detail::ExprOf<detail::ElementIn<V>, shape>>(
      detail::expand_take_along, caller.in("take_along"),
      {axis, detail::shape_in<V>.unit_axes(), detail::shape_in<Ids>.unit_axes()}, detail::as_expr(x), ids);
}

}  // namespace loopgrad
