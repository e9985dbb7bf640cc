// Runs a node that has no rule for a whole strip in a loop over its lanes.
#pragma once

#include <loopgrad/passes/lane_values.hpp>

namespace loopgrad::detail {

/// Checking an index again where it is used costs less than a loop of its own.
constexpr bool is_checked_at_use(const Strip& s, NodeId value, NodeId user) {
  return s.from[value].region == s.from[user].region && s.from.is<op::CheckIndex>(value) &&
         s.analysis.spread(value) == Spread::any;
}

/// Adds `value`, or what it lists, if that is not the same in every lane. A check comes after its own operands.
constexpr void note_changing(const Strip& s, NodeId value, NodeId user, Nodes& found) {
  for (; value != no_node && s.from.is<op::List>(value); value = s.from.tail(value))
    note_changing(s, s.from.head(value), user, found);
  if ((!s.analysis.varies(value) && !s.analysis.is_sum(value)) || found.contains(value)) return;
  if (is_checked_at_use(s, value, user))
    for (const NodeId operand : s.from[value].in) note_changing(s, operand, user, found);
  found.push(value);
}

constexpr void copy_lane_by_lane(Strip& s, NodeId node) {
  Nodes operands;
  for (const NodeId operand : s.from[node].in) note_changing(s, operand, node, operands);
  Nodes before;
  for (const NodeId value : operands) {
    before.push(s.to(value));
    const NodeId line = is_lanes(s.g[s.to(value)].type) ? s.spread(value) : s.to(value);
    s.to.copies[value] = line;
  }
  // A stack of small tensors would have its lanes first.
  const bool fills_columns = s.analysis.has_lanes_last() && !s.analysis.is_in_registers() &&
                             s.from.is<op::View>(node) && s.from[node].shape != no_axes && !s.analysis.is_sum(node);
  const NodeId blank =
      fills_columns ? broadcast(s.g, s.g.constant(s.from[node].type, 0), s.shape_with_lanes(node)) : no_node;
  const NodeId loop = open_loop(s.g, s.count, RegionKind::internal_loop);
  NodeId sum = fills_columns ? add_state(s.g, loop, blank) : no_node;
  for (const NodeId value : operands) {
    if (s.analysis.is_sum(value)) sum = add_state(s.g, loop, s.to(value));
    const NodeId own = s.analysis.is_sum(value)            ? sum
                       : is_checked_at_use(s, value, node) ? s.to.copy(value)
                                                           : s.in_lane(value, s.g.counter_of(loop));
    s.to.copies[value] = own;
  }
  NodeId next = s.to.copy(node);
  if (fills_columns)
    next = update(s.g, code<op::Write>, sum, same_axes(s.from.rank_of(node)).add(IndexMap::fixed, s.g.counter_of(loop)),
                  next);
  if (sum != no_node) set_next(s.g, sum, next);
  close_loop(s.g, loop);
  for (int k = 0; k < operands.size; ++k) s.to.copies[operands[k]] = before[k];

  const auto collect = [&](NodeId value) {
    const NodeId lanes = s.moved(stack_of(s.g, loop, s.to(value)), 0, s.lane_axis_of(value));
    s.to.copies[value] = lanes;
  };
  if (sum != no_node)
    s.to.copies[node] = final_value(s.g, sum);
  else if (!s.from.has(node, trait::call))
    collect(node);
  else
    for (const Nodes results = results_of_call(s.from, node); const NodeId result : results) collect(result);
}

}  // namespace loopgrad::detail
