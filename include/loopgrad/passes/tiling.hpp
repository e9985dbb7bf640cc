// Finds a tensor that is built from parts which cover it exactly, as by `concat`. It needs no zeros to start from.
#pragma once

#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/passes/fusion.hpp>

namespace loopgrad::detail {

/// How far an update reaches along `axis` if it spans all the other axes, and otherwise 0.
constexpr Id part_length(const Graph& g, Id node, int axis) {
  const IndexMap map = map_of(g, node);
  const Shape whole = g.shape_of(node);
  const Shape part = g.shape_of(g[node].third);
  int driven = 0;
  for (int a = 0; a < map.rank; ++a) {
    const bool is_fixed = map.driver[a] == IndexMap::fixed;
    driven += is_fixed ? 0 : 1;
    if (map.reversed[a] || (a != axis && (is_fixed || map.start[a] != g.zero || part[map.driver[a]] != whole[a])))
      return 0;
  }
  if (driven != part.rank || map.stretches(part.rank)) return 0;
  return map.driver[axis] == IndexMap::fixed ? g.one : part[map.driver[axis]];
}

constexpr bool tile_along(Graph& g, const Vector<Id>& parts, int axis) {
  Vector<bool> placed(parts.size);
  Id reached = g.zero;
  for (int count = 0; count < parts.size; ++count) {
    // A chain is listed last part first, and is most often in order.
    int k = parts.size - 1;
    while (k >= 0 && (placed.items[k] || g.element(g[parts.items[k]].second, 1 + axis) != reached)) --k;
    const Id length = k < 0 ? 0 : part_length(g, parts[k], axis);
    if (length == 0) return false;
    placed[k] = true;
    reached = compute<op::Add>(g, reached, length);
  }
  const Id extent = g.extent(parts[0], axis);
  return reached == extent;
}

/// Looks at the chain of additions that ends in `last`.
constexpr void find_tiling(Graph& g, Vector<Use>& uses, Id last) {
  Vector<Id> parts;
  Id base = last;
  for (; g.is<op::AddInto>(base) && (base == last || uses[base].reads == 1) && g[base].region == g[last].region;
       base = g[base].first)
    parts.push(base), uses[base].in_chain = true;
  if (uses[last].by_rows || !g.is_number(without_broadcast(g, base), 0)) return;
  for (int axis = 0; axis < g.shape_of(last).rank; ++axis) {
    if (!tile_along(g, parts, axis)) continue;
    for (const Id part : parts) uses[part].is_tile = true;
    uses[parts[parts.size - 1]].starts_blank = true;
    return;
  }
}

}  // namespace loopgrad::detail
