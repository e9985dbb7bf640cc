// Finds extents that run-time checks have shown to be equal, so that loops and branches can keep a shape invariant.
#pragma once

#include <loopgrad/ir/builder.hpp>

namespace loopgrad::detail {

/// `extent`, and all that the checks made on the way to the current place have found equal to it.
constexpr Nodes equal_extents(const Builder& g, NodeId extent) {
  Nodes checks;
  for (NodeId node{1}; node < g.nodes.size; ++node)
    if (g.nodes.items[node].op == code<op::CheckSame> && g.encloses(g[node].region, g.current)) checks.push(node);
  Nodes found;
  found.push(extent);
  for (int k = 0; k < found.size; ++k)
    for (NodeId& check : checks)
      if (check != no_node &&
          (g[check].in[op::CheckSame::left] == found[k] || g[check].in[op::CheckSame::right] == found[k])) {
        found.push(g[check].in[op::CheckSame::left] == found[k] ? g[check].in[op::CheckSame::right]
                                                                : g[check].in[op::CheckSame::left]);
        check = no_node;
      }
  return found;
}

constexpr bool are_checked_equal(const Builder& g, NodeId a, NodeId b) {
  const Nodes extents = equal_extents(g, a);
  return extents.contains(b);
}

/// Whether the current region itself compares `extent` with another.
constexpr bool is_checked_here(const Builder& g, NodeId extent) {
  for (NodeId node = g.regions[g.current].last; node != no_node; node = g[node].previous)
    if (g.is<op::CheckSame>(node) &&
        (g[node].in[op::CheckSame::left] == extent || g[node].in[op::CheckSame::right] == extent))
      return true;
  return false;
}

}  // namespace loopgrad::detail
