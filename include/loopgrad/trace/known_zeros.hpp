// Inside a Jacobian's function, arithmetic on the constants 0, 1 and -1 is left out. Code that is written for general
// matrices is full of it for particular ones, and every row or column would repeat it.
#pragma once

#include <cstdint>
#include <loopgrad/ir/elementwise.hpp>

namespace loopgrad::detail {

/// Whether all operands are scalars, and one is a constant. `b` may be none.
constexpr bool is_on_a_constant(const Graph& g, NodeId a, NodeId b) {
  const Vertex* const nodes = g.nodes.items;
  return (nodes[a].op == code<op::Constant> && nodes[b].shape == no_axes) ||
         (nodes[b].op == code<op::Constant> && nodes[a].shape == no_axes);
}

/// What is left of such an operation on floating numbers, or none if it stays.
constexpr NodeId with_known_zeros(Builder& g, Opcode operation, NodeId a, NodeId b) {
  const auto is_zero = [&](NodeId node) { return g.is_number(node, 0) || g.is_number(node, -0.0); };
  switch (operation) {
    case code<op::Mul>:
      if (is_zero(a) || is_zero(b)) return is_zero(a) ? a : b;
      if (g.is_number(a, -1) || g.is_number(b, -1)) return compute<op::Neg>(g, g.is_number(a, -1) ? b : a);
      return g.is_number(b, 1) ? a : g.is_number(a, 1) ? b : no_node;
    case code<op::Add>:
      return is_zero(a) ? b : is_zero(b) ? a : no_node;
    // The sign of a zero chooses the side of a branch cut, so `0 - b` is not `-b`.
    case code<op::Sub>:
      return g.is_number(b, 0) ? a : no_node;
    case code<op::Neg>:
      return is_zero(a) ? g.constant(g[a].type, g[a].attribute ^ INT64_MIN) : no_node;
    default:
      return no_node;
  }
}

}  // namespace loopgrad::detail
