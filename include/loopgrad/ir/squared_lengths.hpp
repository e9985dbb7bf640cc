// The square of `abs`, `hypot` or `norm` is smooth at 0, but the chain rule through the length does not show that.
#pragma once

#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

/// None unless `length` is one of those.
constexpr NodeId sum_of_squares(Builder& g, NodeId length) {
  const Vertex v = g[length];
  switch (v.op) {
    case code<op::Abs>:
      return compute<op::Square>(g, v.in[op::Abs::x]);
    case code<op::Hypot>:
      return compute<op::Add>(g, compute<op::Square>(g, v.in[op::Hypot::left]),
                              compute<op::Square>(g, v.in[op::Hypot::right]));
    case code<op::Norm>:
      return total(g, compute<op::Square>(g, v.in[op::Norm::vector]), static_cast<int>(v.attribute));
    default:
      return no_node;
  }
}

/// An elementwise operation that squares a length, also as `c * r * r`, without the root; otherwise none.
constexpr NodeId squared_length(Builder& g, Opcode operation, NodeId a, NodeId b) {
  if (operation == code<op::Square> || (operation == code<op::Pow> && g.is_number(b, 2)) ||
      (operation == code<op::Mul> && a == b))
    return sum_of_squares(g, a);
  if (operation != code<op::Mul> || !g.is<op::Mul>(a) || g[a].in[op::Mul::right] != b) return no_node;
  const NodeId square = sum_of_squares(g, b);
  return square == no_node ? no_node : compute<op::Mul>(g, g[a].in[op::Mul::left], square);
}

}  // namespace loopgrad::detail
