// Finds what feeds a side of a `where` on a scalar test. The gradient of such a node carries a gate: one bool that
// says whether anything chose it. A gate passes through every operation, which a mask of elements cannot.
#pragma once

#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/ir/graph.hpp>

namespace loopgrad::detail {

/// Marks the tests that one bool can make false everywhere.
constexpr Vector<bool> tests_with_scalar_part(const Graph& g, int size) {
  Vector<bool> marks(size);
  for (Id node = 1; node < size; ++node) {
    const Vertex& v = g.nodes.items[node];
    if (v.type != Type::boolean || v.op == code<op::Constant>) continue;
    if (v.shape == 0 || v.op == code<op::State> || has_trait(v.op, trait::projection)) {
      marks[node] = true;
    } else if (v.op == code<op::And> || v.op == code<op::View> || v.op == code<op::Identity>) {
      marks[node] = marks[v.first] || marks[v.second];
    } else if (v.op == code<op::Or>) {
      marks[node] = marks[v.first] && marks[v.second];
    }
  }
  return marks;
}

/// Empty if there is no such `where`.
constexpr Vector<bool> gated_nodes(const Graph& g, const Vector<bool>& active) {
  Id first = 1;
  while (first < active.size && !(g.nodes.items[first].op == code<op::Where> && active.items[first])) ++first;
  if (first == active.size) return {};

  const Vector<bool> has_scalar_part = tests_with_scalar_part(g, active.size);
  Vector<bool> gated(active.size);
  Vector<Id> pending;
  for (Id node = first; node < active.size; ++node)
    if (const Vertex& v = g.nodes.items[node];
        v.op == code<op::Where> && active[node] && v.attribute != ungated_where && has_scalar_part[v.first])
      pending.push(node);
  while (pending.size > 0) {
    const Vertex& v = g.nodes.items[pending.items[--pending.size]];
    for (const Id operand : {v.first, v.second, v.third})
      if (active.items[operand] && !gated.items[operand]) {
        gated.items[operand] = true;
        pending.push(operand);
      }
  }
  return gated;
}

}  // namespace loopgrad::detail
