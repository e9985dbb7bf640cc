// Finds what feeds a side of a `where` on a scalar test. The gradient of such a node carries a gate: one bool that
// says whether anything chose it. A gate passes through every operation, which a mask of elements cannot.
#pragma once

#include <loopgrad/ir/elementwise.hpp>

namespace loopgrad::detail {

/// Marks the tests that one bool can make false everywhere.
constexpr ByNode<bool> tests_with_scalar_part(const Graph& g, int size) {
  ByNode<bool> marks(size);
  for (NodeId node{1}; node < size; ++node) {
    const Vertex& v = g.nodes.items[node];
    if (v.type != Type::boolean || v.op == code<op::Constant>) continue;
    if (v.shape == no_axes || v.op == code<op::State> || g.has(node, trait::projection))
      marks[node] = true;
    else if (v.op == code<op::And> || v.op == code<op::View> || v.op == code<op::Identity>)
      marks[node] = marks[v.in[0]] || marks[v.in[1]];
    else if (v.op == code<op::Or>)
      marks[node] = marks[v.in[0]] && marks[v.in[1]];
  }
  return marks;
}

/// Empty if there is no such `where`.
constexpr ByNode<bool> gated_nodes(const Graph& g, const ByNode<bool>& active) {
  int first = 1;
  while (first < active.size && !(g.nodes.items[first].op == code<op::Where> && active.items[first])) ++first;
  if (first == active.size) return {};

  const ByNode<bool> has_scalar_part = tests_with_scalar_part(g, active.size);
  ByNode<bool> gated(active.size);
  Nodes pending;
  for (NodeId node{first}; node < active.size; ++node)
    if (const Vertex& v = g.nodes.items[node]; v.op == code<op::Where> && active[node] &&
                                               v.attribute != ungated_where && has_scalar_part[v.in[op::Where::test]])
      pending.push(node);
  while (pending.size > 0) {
    const Vertex& v = g.nodes.items[pending.items[--pending.size]];
    for (const NodeId operand : v.in)
      if (active.items[operand] && !gated.items[operand]) {
        gated.items[operand] = true;
        pending.push(operand);
      }
  }
  return gated;
}

}  // namespace loopgrad::detail
