// Builds elementwise nodes. Integers are always folded, so that equal extents are equal nodes. Floating
// operations are folded once all derivatives have been taken, and then only the sign of a zero may change.
#pragma once

#include <limits>
#include <loopgrad/ir/builder.hpp>
#include <loopgrad/ir/fold_integers.hpp>
#include <loopgrad/ir/index_map.hpp>

namespace loopgrad::detail {

constexpr NodeId elementwise(Builder& g, Opcode operation, Type type, NodeId a, NodeId b = no_node, NodeId c = no_node,
                             Int attribute = 0);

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
constexpr bool may_fold_reals(const TableItems<Vertex>& nodes, NodeId a, NodeId b, NodeId c) {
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

/// A scalar in every element of `shape`; a tensor as it is.
constexpr NodeId broadcast(Builder& g, NodeId value, NodeId shape) {
  if (shape == no_axes || g[value].shape != no_axes) return value;
  return g.make(code<op::View>, g[value].type, shape, value, g.list({g.zero}));
}

/// The scalar that fills a tensor, if one does; otherwise the node itself.
constexpr NodeId without_broadcast(Builder& g, NodeId node) {
  const Vertex& v = g[node];
  if (v.op == code<op::Zeros>) return g.constant(v.type, 0);
  const NodeId base = v.in[op::View::base];
  return v.op == code<op::View> && g[base].shape == no_axes && g.is_static(v.in[op::View::starts]) ? base : node;
}

/// A simpler node with the same value, or none.
constexpr NodeId fold(Builder& g, Opcode operation, Type type, NodeId shape, NodeId a, NodeId b, NodeId c) {
  switch (operation) {
    case code<op::Where>:
      if (b == c) return b;
      return g.is<op::Constant>(a) ? (g[a].attribute != 0 ? b : c) : no_node;
    case code<op::After>:
      return g.is<op::Constant>(b) || a == b ? a : no_node;
    case code<op::And>:
    case code<op::Or>:
      return fold_logic(g, operation == code<op::And>, a, b);
    default:
      if (operation == code<op::Cast> && g[a].type == type) return a;
      if (is_real(g[a].type)) return g.is_optimising() ? fold_reals(g, operation, type, a, b, c) : no_node;
      return shape == no_axes ? fold_integers(g, operation, type, a, b, c) : no_node;
  }
}

constexpr NodeId folded_elementwise(Builder& g, Opcode operation, Type type, NodeId shape, NodeId a, NodeId b, NodeId c,
                                    Int attribute) {
  if (shape != no_axes && g.is_optimising() && (operations[operation].traits & trait::pinned) == 0U) {
    const NodeId plain[] = {without_broadcast(g, a), without_broadcast(g, b), without_broadcast(g, c)};
    if (plain[0] != a || plain[1] != b || plain[2] != c)
      return broadcast(g, elementwise(g, operation, type, plain[0], plain[1], plain[2], attribute), shape);
  }
  const NodeId simpler = fold(g, operation, type, shape, a, b, c);
  return simpler != no_node ? broadcast(g, simpler, shape) : g.make(operation, type, shape, a, b, c, attribute);
}

/// Operands are scalars, or tensors of one shape.
constexpr NodeId elementwise(Builder& g, Opcode operation, Type type, NodeId a, NodeId b, NodeId c, Int attribute) {
  const TableItems<Vertex>& nodes = g.nodes.items;
  const NodeId shape = nodes[a].shape != no_axes   ? nodes[a].shape
                       : nodes[b].shape != no_axes ? nodes[b].shape
                                                   : nodes[c].shape;
  // Most nodes are floating arithmetic that nothing folds.
  if (type >= Type::float32 && nodes[a].type == type && operation != code<op::After> && operation != code<op::Cast> &&
      (g.rewrites != Rewrites::optimising || (shape == no_axes && !may_fold_reals(nodes, a, b, c))))
    return g.make(operation, type, shape, a, b, c, attribute);
  return folded_elementwise(g, operation, type, shape, a, b, c, attribute);
}

template <class Op>
constexpr NodeId compute(Builder& g, NodeId a, NodeId b = no_node, NodeId c = no_node) {
  return elementwise(g, code<Op>, (Op::traits & trait::predicate) != 0U ? Type::boolean : g.nodes.items[a].type, a, b,
                     c);
}

constexpr NodeId convert(Builder& g, NodeId value, Type type) {
  return g[value].type == type ? value : elementwise(g, code<op::Cast>, type, value);
}

constexpr NodeId select(Builder& g, NodeId condition, NodeId a, NodeId b) {
  return elementwise(g, code<op::Where>, g[a].type, condition, a, b);
}

/// The attribute of a selection whose sides hide no singularity, so that a derivative need not gate them.
inline constexpr Int ungated_where = 1;

constexpr NodeId select_ungated(Builder& g, NodeId condition, NodeId a, NodeId b) {
  return elementwise(g, code<op::Where>, g[a].type, condition, a, b, ungated_where);
}

constexpr NodeId materialise(Builder& g, Term term) {
  return term.mask == no_node ? term.value : select(g, term.mask, term.value, g.constant(g[term.value].type, 0));
}

/// One guard that runs both; either may be missing.
constexpr NodeId both_guards(Builder& g, NodeId a, NodeId b) {
  if (a == no_node || g.is<op::Constant>(a)) return b;
  return b == no_node ? a : compute<op::After>(g, a, b);
}

/// The number of elements, for a shape that a tensor already has.
constexpr NodeId element_count(Builder& g, const Shape& shape, int begin = 0) {
  NodeId count = g.one;
  for (int axis = begin; axis < shape.rank; ++axis) count = compute<op::Mul>(g, count, shape[axis]);
  return count;
}

}  // namespace loopgrad::detail
