// Finds extents that run-time checks have shown to be equal, so that loops and branches can keep a shape invariant.
#pragma once

#include <loopgrad/ir/graph.hpp>

namespace loopgrad::detail {

/// `extent`, and all that the checks made on the way to the current place have found equal to it.
constexpr Vector<Id> equal_extents(const Graph& g, Id extent) {
  Vector<Id> checks;
  for (Id node = 1; node < g.nodes.size; ++node)
    if (g.nodes.items[node].op == code<op::CheckSame> && g.encloses(g[node].region, g.current)) checks.push(node);
  Vector<Id> found;
  found.push(extent);
  for (int k = 0; k < found.size; ++k)
    for (Id& check : checks)
      if (check != 0 && (g[check].first == found[k] || g[check].second == found[k])) {
        found.push(g[check].first == found[k] ? g[check].second : g[check].first);
        check = 0;
      }
  return found;
}

constexpr bool are_checked_equal(const Graph& g, Id a, Id b) {
  bool equal = false;
  for (const Vector<Id> extents = equal_extents(g, a); const Id extent : extents) equal = equal || extent == b;
  return equal;
}

/// Whether the current region itself compares `extent` with another.
constexpr bool is_checked_here(const Graph& g, Id extent) {
  for (Id node = g.regions[g.current].last; node != 0; node = g[node].previous)
    if (g.is<op::CheckSame>(node) && (g[node].first == extent || g[node].second == extent)) return true;
  return false;
}

}  // namespace loopgrad::detail
