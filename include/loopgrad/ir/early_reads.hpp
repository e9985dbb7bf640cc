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

/// The node of `region` that changes `tensor`: an update, or a branch or loop that holds one; or none.
constexpr NodeId changer_in(const Graph& g, NodeId tensor, RegionId region) {
  NodeId changer = g[tensor].overwriter;
  if (g.is<op::State>(changer) && region != root_region)
    changer = g.parent_of(changer);
  else if (!g.has(changer, trait::update))
    return no_node;
  while (g[changer].region > region) changer = g.parent_of(changer);
  return g[changer].region == region ? changer : no_node;
}

/// Whether a read in `region`, at the indices that `starts` lists, can run before the update that `tensor` has had.
constexpr bool can_read_early(const Graph& g, NodeId tensor, NodeId starts, RegionId region) {
  const NodeId changer = changer_in(g, tensor, region);
  int budget = 64;
  return changer != no_node && can_precede(g, starts, changer, budget);
}

}  // namespace loopgrad::detail
