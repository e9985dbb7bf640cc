// Finds the nodes on a differentiable path from a requested input to a seeded output.
#pragma once

#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/ir/graph.hpp>

namespace loopgrad::detail {

constexpr bool passes_derivative(const Graph& g, const Vertex& v) {
  if (v.op == code<op::List> || v.op == code<op::Custom>) return true;
  return is_real(v.type) && (g.rules[v.op].form != Rule::Form::none || v.op == code<op::Identity> ||
                             v.op == code<op::State> || has_trait(v.op, trait::projection));
}

/// Marks what changes with `inputs`. The state of a loop that is still open counts as independent.
constexpr Vector<bool> varied_nodes(Graph& g, const Vector<bool>& live, const Vector<Id>& inputs) {
  Vector<bool> marks(live.size);
  bool* const varied = marks.items;
  Id start = live.size;
  for (const Id input : inputs) varied[input] = is_real(g[input].type), start = input < start ? input : start;
  const Id oldest = start;
  while (start < live.size) {
    for (Id node = start; node < live.size; ++node)
      if (const Vertex& v = g.nodes.items[node];
          live.items[node] &&
          (varied[v.first] || (v.op != code<op::Custom> && (varied[v.second] || varied[v.third]))) &&
          ((v.op > code<op::After> && v.type >= Type::float32 && g.rules[v.op].form != Rule::Form::none) ||
           passes_derivative(g, v)))
        varied[node] = v.op != code<op::State> || v.second != 0 || varied[node];
    start = live.size;
    for (Id node = g.regions.size == 1 ? 0 : live.size - 1; node > oldest; --node)
      if (const Vertex& v = g.nodes.items[node];
          v.op == code<op::State> && live.items[node] && !varied[node] && varied[v.second])
        varied[node] = true, start = node;
  }
  return marks;
}

constexpr Vector<bool> active_nodes(Graph& g, const Vector<bool>& live, const Vector<Id>& inputs,
                                    const Vector<Id>& outputs) {
  Vector<bool> varied = varied_nodes(g, live, inputs);
  // Straight code needs no more: a sweep does nothing at a node that no derivative reaches.
  if (g.regions.size == 1) return varied;
  Vector<bool> active(live.size);
  Vector<Id> pending;
  const auto reach = [&](Id node) {
    if (varied.items[node] && !active.items[node]) active.items[node] = true, pending.push(node);
  };
  for (const Id input : inputs) active[input] = varied[input];
  for (const Id output : outputs) reach(output);
  while (pending.size > 0) {
    const Vertex& v = g.nodes.items[pending.items[--pending.size]];
    reach(v.first);
    if (v.op != code<op::Custom>) reach(v.second), reach(v.third);
    // Its rule knows nothing of a capture, so that derivative would be dropped in silence.
    if (v.op == code<op::CustomResult> && varied[v.second]) g.fail(Fault::custom_gradient_captures);
  }
  return active;
}

}  // namespace loopgrad::detail
