// Builds products and running values along an axis. They are loops, so that no derivative divides by an input.
#pragma once

#include <limits>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/ops/shape.hpp>
#include <loopgrad/runtime/simd/totals.hpp>

namespace loopgrad::detail {

constexpr NodeId extreme_value(Builder& g, Type type, bool highest) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (is_real(type)) return g.constant(type, to_bits(highest ? infinity : -infinity));
  if (type == Type::boolean) return g.boolean(highest);
  if (type == Type::int32) return g.constant(type, highest ? INT32_MAX : INT32_MIN);
  return g.constant(type, highest ? INT64_MAX : INT64_MIN);
}

/// The part of `x` at `index` along `axis`.
constexpr NodeId part_along(Builder& g, NodeId x, int axis, NodeId index) {
  IndexMap map;
  for (int a = 0; a < g.rank_of(x); ++a)
    if (a == axis)
      map.add(IndexMap::fixed, index);
    else
      map.add(a < axis ? a : a - 1, g.zero);
  return view(g, x, map, reduced_shape(g, g.shape_of(x), axis));
}

/// Each trip's `value`, with the trips along `axis`.
constexpr NodeId stacked_along(Builder& g, NodeId loop, NodeId value, int axis) {
  int order[max_rank]{};
  for (int a = 0; a < max_rank; ++a) order[a] = a < axis ? a + 1 : a == axis ? 0 : a;
  return permuted(g, stack_of(g, loop, value), order);
}

/// Returns the state of the loop, which is of `type`.
template <class Op>
constexpr NodeId fold_along(Builder& g, NodeId x, int axis, Type type) {
  const NodeId neutral =
      std::same_as<Op, op::Max> ? extreme_value(g, type, false) : g.number(type, std::same_as<Op, op::Mul> ? 1 : 0);
  const NodeId start = broadcast(g, neutral, reduced_shape(g, g.shape_of(x), axis));
  const NodeId loop =
      open_loop(g, g.extent(x, axis), std::same_as<Op, op::Add> ? RegionKind::internal_loop : RegionKind::loop);
  const NodeId state = add_state(g, loop, start);
  set_next(g, state, compute<Op>(g, state, convert(g, part_along(g, x, axis, g.counter_of(loop)), type)));
  close_loop(g, loop);
  return state;
}

template <class Op>
constexpr NodeId running_in(Builder& g, NodeId x, int axis, Type type) {
  const NodeId state = fold_along<Op>(g, x, axis, type);
  const RegionId outside = g.enter(g[state].region);
  const NodeId running = convert(g, next_of(g, state), g[x].type);
  g.current = outside;
  return stacked_along(g, g.parent_of(state), running, axis);
}

template <class Op>
constexpr NodeId build_running(Builder& g, NodeId x, int axis) {
  return running_in<Op>(g, x, axis, g[x].type);
}

/// A running sum of rows of floats that does its work in floats, on twice as many lanes as doubles have. `recent` sums
/// the rows since the last spill, and `earlier` is the total of those before, rounded.
constexpr NodeId spilling_cumsum(Builder& g, NodeId x, int axis) {
  constexpr Int period = most_additions / 2;
  const NodeId shape = reduced_shape(g, g.shape_of(x), axis);
  const NodeId nothing = broadcast(g, g.number(Type::float32, 0), shape);
  const NodeId no_total = broadcast(g, g.number(Type::float64, 0), shape);
  const NodeId loop = open_loop(g, g.extent(x, axis), RegionKind::internal_loop);
  const NodeId recent = add_state(g, loop, nothing);
  const NodeId earlier = add_state(g, loop, nothing);
  const NodeId total = add_state(g, loop, no_total);
  const NodeId added = compute<op::Add>(g, recent, part_along(g, x, axis, g.counter_of(loop)));
  const NodeId running = compute<op::Add>(g, earlier, added);

  // Unlike a branch, a loop of no trips leaves the tensors where they are.
  const NodeId phase = compute<op::Mod>(g, g.counter_of(loop), g.integer(period));
  const NodeId is_due = compute<op::Equal>(g, phase, g.integer(period - 1));
  const NodeId spill = open_loop(g, convert(g, is_due, Type::int64), RegionKind::internal_loop);
  const NodeId spilled[] = {add_state(g, spill, added), add_state(g, spill, earlier), add_state(g, spill, total)};
  const NodeId new_total = compute<op::Add>(g, spilled[2], convert(g, spilled[0], Type::float64));
  set_next(g, spilled[0], nothing);
  set_next(g, spilled[1], convert(g, new_total, Type::float32));
  set_next(g, spilled[2], new_total);
  close_loop(g, spill);
  set_next(g, recent, final_value(g, spilled[0]));
  set_next(g, earlier, final_value(g, spilled[1]));
  set_next(g, total, final_value(g, spilled[2]));
  close_loop(g, loop);
  return stacked_along(g, loop, running, axis);
}

constexpr NodeId build_cumsum(Builder& g, NodeId x, int axis) {
  constexpr Int widest_short_row = 16;
  const auto exceeds = [&](int a, Int most) {
    return !g.is<op::Constant>(g.extent(x, a)) || g[g.extent(x, a)].attribute > most;
  };
  if (g[x].type != Type::float32 || !exceeds(axis, most_additions)) return build_running<op::Add>(g, x, axis);
  const int last = g.rank_of(x) - 1;
  return axis != last && exceeds(last, widest_short_row) ? spilling_cumsum(g, x, axis)
                                                         : running_in<op::Add>(g, x, axis, Type::float64);
}

}  // namespace loopgrad::detail
