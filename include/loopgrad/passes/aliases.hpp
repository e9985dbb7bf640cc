// Which nodes are only other names for a tensor's memory.
#pragma once

#include <loopgrad/ir/index_map.hpp>

namespace loopgrad::detail {

/// Whether a view's elements are consecutive in its base, if the base's own are.
constexpr bool is_consecutive_view(const Graph& g, NodeId view) {
  const IndexMap map = map_of(g, view);
  const Shape own = g.shape_of(view);
  const Shape base = g.shape_of(g[view].in[op::View::base]);
  int next = 0;
  bool has_started = false;
  for (int a = 0; a < map.rank; ++a) {
    const int axis = map.driver[a];
    if (map.reversed[a] || (axis != IndexMap::fixed && axis < next)) return false;
    if (has_started && !map.whole && base[a] != (axis == IndexMap::fixed ? g.one : own[axis])) return false;
    if (axis == IndexMap::fixed) continue;
    next = axis + 1;
    has_started = has_started || own[axis] != g.one;
  }
  for (int axis = 0; axis < own.rank; ++axis)
    if (!map.drives(axis) && own[axis] != g.one) return false;
  return map.rank > 0;
}

/// Whether a node has all of its base's elements, in the same order.
constexpr bool is_alias(const Graph& g, NodeId node) {
  const Vertex& v = g.nodes.items[node];
  return v.op == code<op::Reshape> ||
         (v.op == code<op::View> && v.shape != no_axes && is_whole(v) && is_consecutive_view(g, node));
}

/// The node whose memory `node` is.
constexpr NodeId owner_of(const Graph& g, NodeId node) {
  node = g.resolved(node);
  while (is_alias(g, node)) node = g.resolved(g[node].in[op::View::base]);
  return node;
}

}  // namespace loopgrad::detail
