// Finds the checks of extents that can run before the loop over a group's rows, and so vouch for a walk's count.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/passes/row_walks.hpp>

namespace loopgrad::detail {

/// Those that `cloner` has copied, and those of `run` that need no tensor of it; none if `run` has no walk.
constexpr Nodes early_checks(const Cloner& cloner, const Nodes& run, const RowWalks& walks) {
  Nodes found;
  bool has_walk = false;
  for (const NodeId node : run) has_walk = has_walk || walks.includes(node);
  if (!has_walk) return found;

  const Graph& g = cloner.from;
  ByNode<bool> is_in_time(g.nodes.size);
  const auto is_early = [&](NodeId node) {
    return node == no_node || is_in_time[node] || cloner.copies[node] != no_node || g.is<op::Constant>(node);
  };
  for (const NodeId node : run)
    if (const Vertex& v = g[node]; v.shape == no_axes && (v.op == code<op::Input> || g.has(node, trait::elementwise)))
      is_in_time[node] = is_early(v.in[0]) && is_early(v.in[1]) && is_early(v.in[2]);
  for (NodeId node{1}; node < g.nodes.size; ++node)
    if (g.nodes.items[node].op == code<op::CheckSame> && is_early(node) && g.encloses(g[node].region, g[run[0]].region))
      found.push(node);
  return found;
}

}  // namespace loopgrad::detail
