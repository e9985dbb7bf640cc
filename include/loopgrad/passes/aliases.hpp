// Which nodes are only other names for a tensor's memory.
#pragma once

#include <loopgrad/ir/graph.hpp>
#include <loopgrad/ir/index_map.hpp>

namespace loopgrad::detail {

constexpr Id resolved(const Graph& g, Id node) {
  while (g.nodes.items[node].op == code<op::Identity> || g.nodes.items[node].op == code<op::Sparse>)
    node = g.nodes.items[node].first;
  return node;
}

/// Whether a view's elements are consecutive in its base, if the base's own are.
constexpr bool is_consecutive_view(const Graph& g, Id view) {
  const IndexMap map = map_of(g, view);
  const Shape own = g.shape_of(view);
  const Shape base = g.shape_of(g[view].first);
  int next = 0;
  bool started = false;
  for (int a = 0; a < map.rank; ++a) {
    const int axis = map.driver[a];
    if (map.reversed[a] || (axis != IndexMap::fixed && axis < next)) return false;
    if (started && !map.whole && base[a] != (axis == IndexMap::fixed ? g.one : own[axis])) return false;
    if (axis != IndexMap::fixed) next = axis + 1, started = started || own[axis] != g.one;
  }
  for (int axis = 0; axis < own.rank; ++axis)
    if (!map.drives(axis) && own[axis] != g.one) return false;
  return map.rank > 0;
}

/// Whether a node has all of its operand's elements, in the same order.
constexpr bool is_alias(const Graph& g, Id node) {
  return g.is<op::Reshape>(node) || (g.is<op::View>(node) && g[node].shape != 0 &&
                                     (g[node].attribute & whole_bit) != 0 && is_consecutive_view(g, node));
}

constexpr Id owner_of(const Graph& g, Id node) {
  node = resolved(g, node);
  while (is_alias(g, node)) node = resolved(g, g[node].first);
  return node;
}

}  // namespace loopgrad::detail
