// Builds elementwise nodes. Integers are always folded, so that equal extents are equal nodes.
#pragma once

#include <loopgrad/ir/builder.hpp>
#include <loopgrad/ir/fold_integers.hpp>
#include <loopgrad/ir/fold_reals.hpp>

namespace loopgrad::detail {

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
  const Vertex* const nodes = g.nodes.items;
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
