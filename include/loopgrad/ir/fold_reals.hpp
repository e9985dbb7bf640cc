// Folds floating operations, once all derivatives have been taken. Only the sign of a zero may change.
#pragma once

#include <loopgrad/ir/fold_integers.hpp>
#include <loopgrad/ir/index_map.hpp>

namespace loopgrad::detail {

/// Only numbers of ordinary size fold, for a constant expression may not overflow.
constexpr NodeId fold_real_constants(Builder& g, Opcode operation, Type type, double a, double b) {
  constexpr double large = 1e15;
  if (!(a < large && a > -large && b < large && b > -large)) return no_node;
  switch (operation) {
    case code<op::Add>:
      return g.number(type, a + b);
    case code<op::Sub>:
      return g.number(type, a - b);
    case code<op::Mul>:
      return g.number(type, a * b);
    case code<op::NotEqual>:
      return g.boolean(a != b);
    default:
      return no_node;
  }
}

constexpr NodeId fold_power(Builder& g, Type type, NodeId base, NodeId exponent) {
  if (g.is_number(exponent, 0)) return g.number(type, 1);
  if (g.is_number(exponent, 1)) return base;
  if (!g.is_number(exponent, 2) && !g.is_number(exponent, 3)) return no_node;
  const NodeId square = elementwise(g, code<op::Square>, type, base);
  return g.is_number(exponent, 2) ? square : elementwise(g, code<op::Mul>, type, square, base);
}

constexpr NodeId scaled_power(Builder& g, Type type, NodeId factor, NodeId base, NodeId exponent) {
  const NodeId zero = g.number(type, 0);
  const NodeId power = elementwise(g, code<op::Pow>, type, base, exponent);
  return elementwise(g, code<op::Where>, type, elementwise(g, code<op::NotEqual>, Type::boolean, factor, zero),
                     elementwise(g, code<op::Mul>, type, factor, power), zero);
}

/// `whole + part`, where `part` is zeros but for one piece, as an addition to that piece alone; or none.
constexpr NodeId add_in_part(Builder& g, NodeId whole, NodeId part) {
  const Vertex v = g[part];
  if (v.op != code<op::AddInto> || !g.is<op::Zeros>(v.in[op::AddInto::base]) || g[whole].shape != v.shape ||
      is_fresh(v))
    return no_node;
  return g.overwriting(
      whole, g.make(v.op, v.type, v.shape, whole, v.in[op::AddInto::starts], v.in[op::AddInto::value], v.attribute));
}

/// False only where `fold_reals` finds nothing for scalars. It costs a fraction of the steps.
constexpr bool may_fold_reals(const Vertex* nodes, NodeId a, NodeId b, NodeId c) {
  return a == b || c != no_node || nodes[a].op == code<op::Constant> || nodes[b].op == code<op::Constant> ||
         nodes[a].op == code<op::Neg> || nodes[b].op == code<op::Neg>;
}

/// A simpler node, or none.
constexpr NodeId fold_reals(Builder& g, Opcode operation, Type type, NodeId a, NodeId b, NodeId c) {
  if (operation == code<op::PowSlope>) return scaled_power(g, type, a, b, c);
  if (g.nodes.items[a].op == code<op::Constant> && g.is<op::Constant>(b))
    return fold_real_constants(g, operation, type, from_bits<double>(g[a].attribute),
                               from_bits<double>(g[b].attribute));
  switch (operation) {
    case code<op::Mul>:
      if (a == b) return elementwise(g, code<op::Square>, type, a);
      return g.is_number(b, 1) ? a : g.is_number(a, 1) ? b : no_node;
    case code<op::Add>:
      if (const NodeId sum = add_in_part(g, a, b)) return sum;
      if (const NodeId sum = add_in_part(g, b, a)) return sum;
      if (g.is<op::Neg>(b)) return elementwise(g, code<op::Sub>, type, a, g[b].in[op::Neg::x]);
      return g.is_number(b, 0) ? a : g.is_number(a, 0) ? b : no_node;
    case code<op::Sub>:
      return g.is_number(b, 0) ? a : no_node;
    case code<op::Div>:
      return g.is_number(b, 1) ? a : no_node;
    case code<op::Neg>:
      if (g.is<op::Constant>(a)) return g.constant(type, g[a].attribute ^ INT64_MIN);
      return g.is<op::Neg>(a) ? g[a].in[op::Neg::x] : no_node;
    case code<op::Pow>:
      return fold_power(g, type, a, b);
    default:
      return no_node;
  }
}

}  // namespace loopgrad::detail
