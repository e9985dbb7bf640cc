// Builds elementwise nodes. Integers are always folded, so that equal extents are equal nodes.
#pragma once

#include <cstdint>
#include <loopgrad/ir/graph.hpp>
#include <loopgrad/ir/index_map.hpp>

namespace loopgrad::detail {

constexpr Id elementwise(Graph& g, int operation, Type type, Id a, Id b = 0, Id c = 0, Int attribute = 0);

/// A scalar in every element of `shape`; a tensor as it is.
constexpr Id broadcast(Graph& g, Id value, Id shape) {
  if (shape == 0 || g[value].shape != 0) return value;
  return g.make(code<op::View>, g[value].type, shape, value, g.list({g.zero}));
}

constexpr bool is_natural(const Graph& g, Id node, int depth = 4) {
  const Vertex& v = g[node];
  switch (v.op) {
    case code<op::Constant>:
      return v.attribute >= 0;
    case code<op::Input>:
      return v.first != 0;  // an extent
    case code<op::Counter>:
    case code<op::Trips>:
    case code<op::CheckIndex>:
    case code<op::CheckProduct>:
      return true;
    case code<op::Max>:
      return depth > 0 && (is_natural(g, v.second, depth - 1) || is_natural(g, v.first, depth - 1));
    case code<op::Min>:
      return depth > 0 && is_natural(g, v.second, depth - 1) && is_natural(g, v.first, depth - 1);
    default:
      return false;
  }
}

/// 0 if the operation is not one that folds.
constexpr Id fold_integers(Graph& g, int operation, Type type, Int a, Int b) {
  const auto left = static_cast<std::uint64_t>(a);
  const auto right = static_cast<std::uint64_t>(b);
  std::uint64_t value = 0;
  switch (operation) {
    case code<op::Add>:
      value = left + right;
      break;
    case code<op::Sub>:
      value = left - right;
      break;
    case code<op::Mul>:
      value = left * right;
      break;
    case code<op::Neg>:
      value = 0 - left;
      break;
    case code<op::Div>:
      return b > 0 ? g.constant(type, a / b) : 0;
    case code<op::Mod>:
      return b > 0 ? g.constant(type, a % b) : 0;
    case code<op::Max>:
      value = a > b ? left : right;
      break;
    case code<op::Min>:
      value = a < b ? left : right;
      break;
    case code<op::Less>:
      return g.boolean(a < b);
    case code<op::LessEqual>:
      return g.boolean(a <= b);
    case code<op::Equal>:
      return g.boolean(a == b);
    case code<op::NotEqual>:
      return g.boolean(a != b);
    case code<op::Not>:
      return g.boolean(a == 0);
    case code<op::Cast>:
      if (is_real(type)) return g.number(type, type == Type::float32 ? static_cast<float>(a) : static_cast<double>(a));
      if (type == Type::boolean) return g.boolean(a != 0);
      return g.constant(type, type == Type::int32 ? saturated_int32(a) : a);
    case code<op::CheckIndex>:
      return a >= 0 && a < b ? g.integer(a) : 0;
    case code<op::CheckSize>:
    case code<op::CheckNotEmpty>:
      return a > 0 ? g.zero : 0;
    case code<op::CheckCheckpoints>:
      return a > 0 ? g.integer(a) : 0;
    case code<op::CheckDivisor>:
      return a == 0 ? g.zero : 0;
    case code<op::CheckProduct>:
      return a >= 0 && b >= 0 && a < INT32_MAX && b < INT32_MAX ? g.integer(a * b) : 0;
    default:
      return 0;
  }
  return g.constant(type, type == Type::int32 ? static_cast<std::int32_t>(value) : static_cast<Int>(value));
}

/// `(x + y) - x` is `y`, and `(x + 1) * n - x * n` is `n`, which makes the length of most slices invariant.
constexpr Id cancel_difference(Graph& g, Type type, Id a, Id b) {
  const Vertex left = g[a];
  const Vertex right = g[b];
  if (a == b) return g.constant(type, 0);
  if (left.op == code<op::Add> && left.first == b) return left.second;
  if (left.op == code<op::Add> && left.second == b) return left.first;
  if (right.op == code<op::Sub> && right.first == a) return right.second;
  if (left.op != right.op || (left.op != code<op::Add> && left.op != code<op::Mul>)) return 0;
  const bool share_first = left.first == right.first;
  if (!share_first && left.second != right.second) return 0;
  const Id rest = share_first ? elementwise(g, code<op::Sub>, type, left.second, right.second)
                              : elementwise(g, code<op::Sub>, type, left.first, right.first);
  if (left.op == code<op::Add>) return rest;
  return elementwise(g, code<op::Mul>, type, rest, share_first ? left.first : left.second);
}

constexpr bool is_within_counted_loop(const Graph& g, Id index, Id bound) {
  return g.is<op::Counter>(index) && g[g.regions[g[index].region].owner].first == bound;
}

/// A simpler node for an operation on integer or bool scalars, or 0.
constexpr Id simplify_integers(Graph& g, int operation, Type type, Id a, Id b, Id c) {
  if (g.is<op::Constant>(a) && (b == 0 || g.is<op::Constant>(b)) && c == 0)
    if (const Id folded = fold_integers(g, operation, type, g[a].attribute, g[b].attribute)) return folded;
  switch (operation) {
    case code<op::Add>:
      return g.is_number(b, 0) ? a : g.is_number(a, 0) ? b : 0;
    case code<op::Sub>:
      return g.is_number(b, 0) ? a : cancel_difference(g, type, a, b);
    case code<op::Mul>:
    case code<op::CheckProduct>:
      return g.is_number(b, 1) ? a : g.is_number(a, 1) ? b : 0;
    case code<op::Max>:
      return a == b || (g.is_number(b, 0) && is_natural(g, a)) ? a : 0;
    case code<op::Min>:
      return a == b ? a : 0;
    case code<op::CheckSame>:
      return a == b ? g.zero : 0;
    case code<op::CheckSize>:
      return is_natural(g, a) ? g.zero : 0;
    case code<op::CheckIndex>:
      return is_within_counted_loop(g, a, b) ? a : 0;
    case code<op::CheckSlice>:
      return g.is<op::Constant>(a) && g.is<op::Constant>(b) && g.is<op::Constant>(c) && g[a].attribute >= 0 &&
                     g[a].attribute <= g[b].attribute && g[b].attribute <= g[c].attribute
                 ? a
                 : 0;
    default:
      return 0;
  }
}

/// Only numbers of ordinary size fold, for a constant expression may not overflow.
constexpr Id fold_reals(Graph& g, int operation, Type type, double a, double b) {
  constexpr double large = 1e15;
  if (!(a < large && a > -large && b < large && b > -large)) return 0;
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
      return 0;
  }
}

constexpr Id simplify_power(Graph& g, Type type, Id base, Id exponent) {
  if (g.is_number(exponent, 0)) return g.number(type, 1);
  if (g.is_number(exponent, 1)) return base;
  if (!g.is_number(exponent, 2) && !g.is_number(exponent, 3)) return 0;
  const Id square = elementwise(g, code<op::Square>, type, base);
  return g.is_number(exponent, 2) ? square : elementwise(g, code<op::Mul>, type, square, base);
}

constexpr Id scaled_power(Graph& g, Type type, Id factor, Id base, Id exponent) {
  const Id zero = g.number(type, 0);
  const Id power = elementwise(g, code<op::Pow>, type, base, exponent);
  return elementwise(g, code<op::Where>, type, elementwise(g, code<op::NotEqual>, Type::boolean, factor, zero),
                     elementwise(g, code<op::Mul>, type, factor, power), zero);
}

/// `whole + part`, where `part` is zeros but for one piece, as an addition to that piece alone; or 0.
constexpr Id add_in_part(Graph& g, Id whole, Id part) {
  const Vertex v = g.nodes.items[part];
  if (v.op != code<op::AddInto> || !g.is<op::Zeros>(v.first) || g[whole].shape != v.shape ||
      (v.attribute & fresh_bit) != 0)
    return 0;
  return g.overwriting(whole, g.make(v.op, v.type, v.shape, whole, v.second, v.third, v.attribute));
}

/// A simpler node with the same value but for the sign of a zero, or 0.
constexpr Id simplify_reals(Graph& g, int operation, Type type, Id a, Id b) {
  if (g.nodes.items[a].op == code<op::Constant> && g.is<op::Constant>(b))
    return fold_reals(g, operation, type, from_bits<double>(g[a].attribute), from_bits<double>(g[b].attribute));
  switch (operation) {
    case code<op::Mul>:
      if (a == b) return elementwise(g, code<op::Square>, type, a);
      return g.is_number(b, 1) ? a : g.is_number(a, 1) ? b : 0;
    case code<op::Add>:
      if (const Id sum = add_in_part(g, a, b)) return sum;
      if (const Id sum = add_in_part(g, b, a)) return sum;
      if (g.is<op::Neg>(b)) return elementwise(g, code<op::Sub>, type, a, g[b].first);
      return g.is_number(b, 0) ? a : g.is_number(a, 0) ? b : 0;
    case code<op::Sub>:
      return g.is_number(b, 0) ? a : 0;
    case code<op::Div>:
      return g.is_number(b, 1) ? a : 0;
    case code<op::Neg>:
      if (g.is<op::Constant>(a)) return g.constant(type, g[a].attribute ^ INT64_MIN);
      return g.is<op::Neg>(a) ? g[a].first : 0;
    case code<op::Pow>:
      return simplify_power(g, type, a, b);
    default:
      return 0;
  }
}

/// The scalar that fills a tensor, if one does; otherwise the node itself.
constexpr Id without_broadcast(Graph& g, Id node) {
  const Vertex& v = g[node];
  if (v.op == code<op::Zeros>) return g.constant(v.type, 0);
  return v.op == code<op::View> && g[v.first].shape == 0 && g[v.second].attribute == 0 ? v.first : node;
}

constexpr Id simplify(Graph& g, int operation, Type type, Id shape, Id a, Id b, Id c) {
  if (operation == code<op::Where>) return b == c ? b : g.is<op::Constant>(a) ? (g[a].attribute != 0 ? b : c) : 0;
  if (operation == code<op::After>) return g.is<op::Constant>(b) || a == b ? a : 0;
  if (operation == code<op::And> || operation == code<op::Or>) {
    const Int neutral = operation == code<op::And> ? 1 : 0;
    if (g.is<op::Constant>(a)) return g[a].attribute == neutral ? b : a;
    return g.is<op::Constant>(b) ? (g[b].attribute == neutral ? a : b) : a == b ? a : 0;
  }
  if (operation == code<op::Cast> && g[a].type == type) return a;
  if (operation == code<op::PowSlope> && g.optimising) return scaled_power(g, type, a, b, c);
  if (is_real(g[a].type)) return g.optimising ? simplify_reals(g, operation, type, a, b) : 0;
  return shape == 0 ? simplify_integers(g, operation, type, a, b, c) : 0;
}

/// Operands are scalars, or tensors of one shape.
constexpr Id elementwise(Graph& g, int operation, Type type, Id a, Id b, Id c, Int attribute) {
  const Vertex* const nodes = g.nodes.items;
  const Id shape = nodes[a].shape != 0 ? nodes[a].shape : nodes[b].shape != 0 ? nodes[b].shape : nodes[c].shape;
  // Most nodes are plain floating arithmetic, and every statement here counts against clang's limit on steps.
  if (!g.optimising && nodes[a].type == type && type >= Type::float32 && operation > code<op::After> &&
      operation != code<op::Cast>)
    return g.make(operation, type, shape, a, b, c, attribute);
  if (shape != 0 && g.optimising && operation != code<op::Apply>) {
    const Id plain[] = {without_broadcast(g, a), without_broadcast(g, b), without_broadcast(g, c)};
    if (plain[0] != a || plain[1] != b || plain[2] != c)
      return broadcast(g, elementwise(g, operation, type, plain[0], plain[1], plain[2], attribute), shape);
  }
  const Id simpler = simplify(g, operation, type, shape, a, b, c);
  return simpler != 0 ? broadcast(g, simpler, shape) : g.make(operation, type, shape, a, b, c, attribute);
}

template <class Op>
constexpr Id compute(Graph& g, Id a, Id b = 0, Id c = 0) {
  return elementwise(g, code<Op>, (Op::traits & trait::predicate) != 0U ? Type::boolean : g.nodes.items[a].type, a, b,
                     c);
}

constexpr Id convert(Graph& g, Id value, Type type) {
  return g[value].type == type ? value : elementwise(g, code<op::Cast>, type, value);
}

constexpr Id select(Graph& g, Id condition, Id a, Id b) {
  return elementwise(g, code<op::Where>, g[a].type, condition, a, b);
}

/// The attribute of a selection whose sides hide no singularity, so that a derivative need not gate them.
inline constexpr Int ungated_where = 1;

constexpr Id select_ungated(Graph& g, Id condition, Id a, Id b) {
  return elementwise(g, code<op::Where>, g[a].type, condition, a, b, ungated_where);
}

constexpr Id materialise(Graph& g, Term term) {
  return term.mask == 0 ? term.value : select(g, term.mask, term.value, g.constant(g[term.value].type, 0));
}

/// One guard that runs both; either may be missing.
constexpr Id both_guards(Graph& g, Id a, Id b) {
  if (a == 0 || g.is<op::Constant>(a)) return b;
  return b == 0 ? a : compute<op::After>(g, a, b);
}

/// The number of elements, for a shape that a tensor already has.
constexpr Id element_count(Graph& g, const Shape& shape, int begin = 0) {
  Id count = g.one;
  for (int axis = begin; axis < shape.rank; ++axis) count = compute<op::Mul>(g, count, shape[axis]);
  return count;
}

}  // namespace loopgrad::detail
