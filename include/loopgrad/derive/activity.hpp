// Finds the nodes on a differentiable path from a requested input to a seeded output.
#pragma once

#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

/// Marks what changes with `inputs`. The state of a loop that is still open counts as independent.
constexpr ByNode<bool> varied_nodes(const Builder& g, const ByNode<bool>& live, const Nodes& inputs) {
  ByNode<bool> marks(live.size);
  TableItems<bool>& varied = marks.items;
  int start = live.size;
  for (const NodeId input : inputs) {
    varied[input] = is_real(g[input].type);
    start = input < start ? input : start;
  }
  const int oldest = start;
  while (start < live.size) {
    // A custom gradient varies only with its arguments.
    for (int k = start; k < live.size; ++k)
      if (const Vertex& v = g.nodes.items[k];
          live.items[k] && (varied[v.in[0]] || (v.op != code<op::Custom> && (varied[v.in[1]] || varied[v.in[2]]))) &&
          (v.type >= Type::float32 || v.op == code<op::List> || v.op == code<op::Custom> ||
           (v.traits & trait::call) != 0U) &&
          g.derivation.rules[v.op].form != Rule::Form::none &&
          (v.op != code<op::State> || v.in[op::State::next] != no_node))
        varied[k] = true;
    start = live.size;
    for (int k = g.regions.size == 1 ? 0 : live.size - 1; k > oldest; --k)
      if (const Vertex& v = g.nodes.items[k];
          v.op == code<op::State> && live.items[k] && !varied[k] && varied[v.in[op::State::next]]) {
        varied[k] = true;
        start = k;
      }
  }
  return marks;
}

constexpr ByNode<bool> active_nodes(Builder& g, const ByNode<bool>& live, const Nodes& inputs, const Nodes& outputs) {
  ByNode<bool> varied = varied_nodes(g, live, inputs);
  // Straight code needs no more: neither mode does anything at a node that no derivative reaches.
  if (g.regions.size == 1) return varied;

  ByNode<bool> active(live.size);
  Nodes pending;
  for (const NodeId input : inputs) active[input] = varied[input];
  for (const NodeId output : outputs)
    if (varied[output] && !active[output]) active[pending[pending.push(output)]] = true;
  while (pending.size > 0) {
    const Vertex& v = g.nodes.items[pending.items[--pending.size]];
    for (int k = 0; k < (v.op == code<op::Custom> ? 1 : 3); ++k)
      if (varied.items[v.in[k]] && !active.items[v.in[k]]) {
        active.items[v.in[k]] = true;
        pending.push(v.in[k]);
      }
    // Its rule knows nothing of a capture, so that derivative would be dropped in silence.
    if (v.op == code<op::CustomResult> && varied[v.in[op::CustomResult::output]])
      g.report(Diagnostic::custom_gradient_captures);
  }
  return active;
}

/// Fresh identities, which keep one derivative apart from any other by the same values.
constexpr Nodes watch(Builder& g, const Nodes& values) {
  Nodes watched;
  for (const NodeId value : values) watched.push(fresh_identity(g, value));
  return watched;
}

}  // namespace loopgrad::detail
