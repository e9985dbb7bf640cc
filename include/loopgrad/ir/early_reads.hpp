// A part of a tensor that is read after the tensor has been updated would force a copy of all of it. If the read's
// indices do not need the update, it runs first instead.
#pragma once

#include <loopgrad/ir/graph.hpp>

namespace loopgrad::detail {

/// Whether a scalar or a list can be computed before `update`. It gives up after `budget` nodes.
constexpr bool can_precede(const Graph& g, NodeId node, NodeId update, int& budget) {
  const Vertex& v = g[node];
  if (node < update || v.region != g[update].region || v.op == code<op::Constant>) return true;
  const bool is_movable = v.op == code<op::List> || v.op == code<op::View> || g.has(node, trait::elementwise);
  if (!is_movable || v.shape != no_axes || --budget <= 0) return false;
  for (const NodeId operand : v.in)
    if (!can_precede(g, operand, update, budget)) return false;
  return true;
}

/// Whether a read in `region`, at the indices that `starts` lists, can run before the update that `tensor` has had.
constexpr bool can_read_early(const Graph& g, NodeId tensor, NodeId starts, RegionId region) {
  const NodeId update = g[tensor].overwriter;
  int budget = 64;
  return g.has(update, trait::update) && g[update].region == region && can_precede(g, starts, update, budget);
}

}  // namespace loopgrad::detail
