// Finds the tensors that a loop changes in place. A derivative keeps only the parts of them that were read.
#pragma once

#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

constexpr bool updates_itself(const Graph& g, NodeId state);

/// The state that `node` is an updated version of, or none.
constexpr NodeId buffer_behind(const Graph& g, NodeId node) {
  for (;;) {
    const Vertex& v = g[node];
    if (v.shape == no_axes) return no_node;
    if (v.op == code<op::State>) return node;
    if (v.op == code<op::Merge>) {
      const NodeId first = buffer_behind(g, v.in[op::Merge::if_true]);
      return first != no_node ? first : buffer_behind(g, v.in[op::Merge::if_false]);
    }
    if (v.op == code<op::Final>) {
      if (!updates_itself(g, v.in[op::Final::state])) return no_node;
      node = initial_of(g, v.in[op::Final::state]);
    } else if ((v.traits & trait::update) != 0U || v.op == code<op::Identity> || v.op == code<op::Reshape> ||
               (v.op == code<op::View> && is_whole(v))) {
      node = v.in[AnyUpdate::base];
    } else {
      return no_node;
    }
  }
}

/// Whether a state comes back as an updated version of itself, perhaps after changing places with others.
constexpr bool updates_itself(const Graph& g, NodeId state) {
  Nodes passed;
  for (NodeId at = buffer_behind(g, next_of(g, state)); at != state; at = buffer_behind(g, next_of(g, at))) {
    if (at == no_node || g[at].region != g[state].region || passed.contains(at)) return false;
    passed.push(at);
  }
  return true;
}

}  // namespace loopgrad::detail
