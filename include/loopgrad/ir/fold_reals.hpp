// Folds floating operations, once all derivatives have been taken. Only the sign of a zero may change.
#pragma once

#include <limits>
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

/// `base` to the power halves / 2. A chain of products or quotients serves while it rounds at most four times, and then
/// a power and its slope share their nodes. Each link lies between 1 and the result, so none overflows early.
constexpr NodeId half_power(Builder& g, Type type, NodeId base, int halves) {
  if (halves == 0) return g.number(type, 1);
  if (halves == 1) return elementwise(g, code<op::Sqrt>, type, base);
  const bool is_whole = halves % 2 == 0;
  const Opcode link = halves > 0 ? code<op::Mul> : code<op::Div>;
  const int step = halves > 0 ? 1 : -1;
  if (is_whole && (halves > 10 || halves < -8))
    return elementwise(g, code<op::WholePow>, type, base, g.number(type, halves / 2.0));
  if (!is_whole && (halves > 7 || halves < -5 || halves == -1))
    return elementwise(g, link, type, half_power(g, type, base, halves - step), half_power(g, type, base, 1));
  return elementwise(g, link, type, half_power(g, type, base, halves - 2 * step), base);
}

/// Writes out a constant exponent that is whole, or a whole and a half.
constexpr NodeId fold_power(Builder& g, Type type, NodeId base, NodeId exponent) {
  constexpr double most = 64;
  if (!g.is<op::Constant>(exponent)) return no_node;
  const auto value = from_bits<double>(g[exponent].attribute);
  if (!(value >= -most && value <= most) || 2 * value != static_cast<int>(2 * value)) return no_node;
  const int halves = static_cast<int>(2 * value);
  if (halves % 2 == 0) return half_power(g, type, base, halves);
  // Unlike a square root, pow takes -0 and -infinity for positive.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const NodeId is_lowest = elementwise(g, code<op::Equal>, Type::boolean, base, g.number(type, -infinity));
  const NodeId with_positive_zero = elementwise(g, code<op::Sub>, type, base, g.number(type, -0.0));
  const NodeId plain = elementwise(g, code<op::Where>, type, is_lowest, g.number(type, infinity), with_positive_zero);
  return half_power(g, type, plain, halves);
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
