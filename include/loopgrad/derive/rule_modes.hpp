// Finds how a function can be differentiated in forward mode, when a custom gradient's backward rule hands `dy` to an
// `external`. Nothing can transpose such a rule.
#pragma once

#include <loopgrad/ir/callee.hpp>

namespace loopgrad::detail {

constexpr bool has_forward_rule(const Graph& g, NodeId custom) {
  return g.elements(g[custom].in[op::Custom::gradients]).size > g.elements(g[custom].in[op::Custom::arguments]).size;
}

/// The custom gradient whose `dy` a parameter of a rule is, or none.
constexpr NodeId custom_of_gradient(const Graph& g, NodeId parameter) {
  const NodeId custom = g.parent_of(parameter);
  const int outputs = g.elements(g[custom].in[op::Custom::outputs]).size;
  return g[parameter].attribute >= outputs && g[parameter].attribute < Int{2} * outputs ? custom : no_node;
}

/// Of the nodes from `first` on.
constexpr ForwardMode forward_mode_of(const Graph& g, NodeId first) {
  ForwardMode found = ForwardMode::any;
  if (g.functions.size == 0) return found;
  ByNode<NodeId> customs(g.nodes.size);  // whose `dy` a node depends on
  for (NodeId node = first; node < g.nodes.size; ++node) {
    const Vertex& v = g.nodes.items[node];
    NodeId& custom = customs.items[node];
    if (v.op == code<op::Parameter>) custom = custom_of_gradient(g, node);
    for (const NodeId operand : v.in)
      if (customs.items[operand] != no_node && v.op != code<op::StopGradient> && v.op != code<op::Custom>)
        custom = customs.items[operand];
    ForwardMode own = v.op == code<op::Unit> ? callee_of(g, recipe_of(g, node)).forward_mode : ForwardMode::any;
    if (v.op == code<op::External> && custom != no_node)
      own = has_forward_rule(g, custom) ? ForwardMode::by_forward_rules : ForwardMode::none;
    found = own > found ? own : found;
  }
  return found;
}

}  // namespace loopgrad::detail
