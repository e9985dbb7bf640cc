// Finds extents that run-time checks have shown to be equal, so that loops and branches can keep a shape invariant.
#pragma once

#include <loopgrad/ir/builder.hpp>
#include <utility>

namespace loopgrad::detail {

/// An extent, and all that some of `candidates` find equal to it.
struct EqualExtents {
  Nodes extents;
  Nodes checks;  // that show it

  constexpr EqualExtents(const Graph& g, Nodes candidates, NodeId extent) {
    extents.push(extent);
    for (int k = 0; k < extents.size; ++k)
      for (NodeId& check : candidates) {
        const NodeId left = g[check].in[op::CheckSame::left];
        const NodeId right = g[check].in[op::CheckSame::right];
        if (check == no_node || (left != extents[k] && right != extents[k])) continue;
        if (const NodeId other = left == extents[k] ? right : left; !extents.contains(other)) {
          extents.push(other);
          checks.push(check);
        }
        check = no_node;
      }
  }
};

/// By the checks made on the way to the current place.
constexpr bool are_checked_equal(const Builder& g, NodeId a, NodeId b) {
  Nodes checks;
  for (NodeId node{1}; node < g.nodes.size; ++node)
    if (g.nodes.items[node].op == code<op::CheckSame> && g.encloses(g[node].region, g.current)) checks.push(node);
  const EqualExtents equal(g, std::move(checks), a);
  return equal.extents.contains(b);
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
