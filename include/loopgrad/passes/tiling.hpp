// Finds a tensor that is built from parts which cover it exactly, as by `concat`. It needs no zeros to start from.
#pragma once

#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/passes/uses.hpp>

namespace loopgrad::detail {

/// How far an update reaches along `axis` if it spans all the other axes, and otherwise none.
constexpr NodeId part_length(const Graph& g, NodeId node, int axis) {
  const IndexMap map = map_of(g, node);
  const Shape whole = g.shape_of(node);
  const Shape part = g.shape_of(g[node].in[AnyUpdate::value]);
  int driven = 0;
  for (int a = 0; a < map.rank; ++a) {
    const bool is_fixed = map.driver[a] == IndexMap::fixed;
    driven += is_fixed ? 0 : 1;
    if (map.reversed[a] || (a != axis && (is_fixed || map.start[a] != g.zero || part[map.driver[a]] != whole[a])))
      return no_node;
  }
  if (driven != part.rank || map.stretches(part.rank)) return no_node;
  return map.driver[axis] == IndexMap::fixed ? g.one : part[map.driver[axis]];
}

constexpr bool tile_along(Builder& g, const Nodes& parts, int axis) {
  Table<bool> placed(parts.size);
  NodeId reached = g.zero;
  for (int count = 0; count < parts.size; ++count) {
    // A chain is listed last part first, and is most often in order.
    int k = parts.size - 1;
    while (k >= 0 && (placed.items[k] || g.element(g[parts.items[k]].in[AnyUpdate::starts], 1 + axis) != reached)) --k;
    const NodeId length = k < 0 ? no_node : part_length(g, parts[k], axis);
    if (length == no_node) return false;
    placed[k] = true;
    reached = compute<op::Add>(g, reached, length);
  }
  const NodeId extent = g.extent(parts[0], axis);
  return reached == extent;
}

/// Parts that add only to zeros do not overlap, so they cover a tensor that is no larger than all of them.
constexpr bool fill_by_size(const Graph& g, const Nodes& parts) {
  Int left = g.static_size(g[parts[0]].shape);
  for (const NodeId part : parts) {
    const NodeId value = g[part].in[AnyUpdate::value];
    if (!is_fresh(g[part]) || !g.is_static(g[value].shape) || map_of(g, part).stretches(g.rank_of(value))) return false;
    left -= g.static_size(g[value].shape);
  }
  return left == 0 && g.is_static(g[parts[0]].shape);
}

/// Looks at the chain of additions that ends in `last`.
constexpr void find_tiling(Builder& g, ByNode<Use>& uses, NodeId last) {
  Nodes parts;
  NodeId base = last;
  for (; g.is<op::AddInto>(base) && (base == last || uses[base].reads == 1) && g[base].region == g[last].region;
       base = g[base].in[op::AddInto::base]) {
    parts.push(base);
    uses[base].is_in_chain = true;
  }
  if (uses[last].is_by_rows || !g.is_number(without_broadcast(g, base), 0)) return;
  bool covers = false;
  for (int axis = 0; axis < g.rank_of(last) && !covers; ++axis) covers = tile_along(g, parts, axis);
  if (!covers && !fill_by_size(g, parts)) return;
  for (const NodeId part : parts) uses[part].is_tile = true;
  uses[parts[parts.size - 1]].starts_blank = true;
}

constexpr void find_tilings(const Graph& graph, const Schedule& schedule, ByNode<Use>& uses) {
  Nodes additions;
  for (int k = graph.nodes.size - 1; k > 0; --k)
    if (graph.nodes.items[k].op == code<op::AddInto> && schedule.live.items[k] && graph.nodes.items[k].shape != no_axes)
      additions.push(NodeId{k});
  if (additions.size == 0) return;
  // Extents are compared by building their sums.
  Builder g(graph);
  for (const NodeId node : additions)
    if (!uses[node].is_in_chain) find_tiling(g, uses, node);
}

}  // namespace loopgrad::detail
