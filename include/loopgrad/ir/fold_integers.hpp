// Folds operations on integer and bool scalars.
#pragma once

#include <cstdint>
#include <loopgrad/ir/builder.hpp>

namespace loopgrad::detail {

constexpr NodeId fold_integers(Builder& g, Opcode operation, Type type, NodeId a, NodeId b, NodeId c);

constexpr NodeId integer_operation(Builder& g, Opcode operation, Type type, NodeId a, NodeId b) {
  const NodeId folded = fold_integers(g, operation, type, a, b, no_node);
  return folded != no_node ? folded : g.make(operation, type, no_axes, a, b);
}

constexpr bool is_argument_extent(const Vertex& v) {
  return v.op == code<op::Input> && v.in[op::Input::is_extent] != no_node;
}

/// Whether an integer is known not to be negative.
constexpr bool is_natural(const Graph& g, NodeId node, int depth = 4) {
  const Vertex& v = g[node];
  switch (v.op) {
    case code<op::Constant>:
      return v.attribute >= 0;
    case code<op::Counter>:
    case code<op::Trips>:
    case code<op::CheckIndex>:
    case code<op::CheckProduct>:
      return true;
    case code<op::Max>:
      return depth > 0 &&
             (is_natural(g, v.in[op::Max::right], depth - 1) || is_natural(g, v.in[op::Max::left], depth - 1));
    case code<op::Min>:
      return depth > 0 && is_natural(g, v.in[op::Min::right], depth - 1) &&
             is_natural(g, v.in[op::Min::left], depth - 1);
    default:
      return is_argument_extent(v);
  }
}

/// None if the operation is not one that folds.
constexpr NodeId fold_integer_constants(Builder& g, Opcode operation, Type type, Int a, Int b) {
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
      return b > 0 ? g.constant(type, a / b) : no_node;
    case code<op::Mod>:
      return b > 0 ? g.constant(type, a % b) : no_node;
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
      return a >= 0 && a < b ? g.integer(a) : no_node;
    case code<op::CheckSize>:
    case code<op::CheckNotEmpty>:
      return a > 0 ? g.zero : no_node;
    case code<op::CheckCheckpoints>:
      return a > 0 ? g.integer(a) : no_node;
    case code<op::CheckDivisor>:
      return a == 0 ? g.zero : no_node;
    case code<op::CheckProduct>:
      return a >= 0 && b >= 0 && a < INT32_MAX && b < INT32_MAX ? g.integer(a * b) : no_node;
    default:
      return no_node;
  }
  return g.constant(type, type == Type::int32 ? static_cast<std::int32_t>(value) : static_cast<Int>(value));
}

/// `(x + y) - x` is `y`, and `(x + 1) * n - x * n` is `n`, which makes the length of most slices invariant.
constexpr NodeId cancel_difference(Builder& g, Type type, NodeId a, NodeId b) {
  if (a == b) return g.constant(type, 0);
  const Opcode operation = g[a].op;
  const NodeId a_left = g[a].in[op::Add::left];
  const NodeId a_right = g[a].in[op::Add::right];
  const NodeId b_left = g[b].in[op::Add::left];
  const NodeId b_right = g[b].in[op::Add::right];
  if (operation == code<op::Add> && a_left == b) return a_right;
  if (operation == code<op::Add> && a_right == b) return a_left;
  if (g.is<op::Sub>(b) && b_left == a) return b_right;
  if (operation != g[b].op || (operation != code<op::Add> && operation != code<op::Mul>)) return no_node;
  const bool share_left = a_left == b_left;
  if (!share_left && a_right != b_right) return no_node;
  const NodeId rest =
      integer_operation(g, code<op::Sub>, type, share_left ? a_right : a_left, share_left ? b_right : b_left);
  if (operation == code<op::Add>) return rest;
  return integer_operation(g, code<op::Mul>, type, rest, share_left ? a_left : a_right);
}

constexpr bool is_within_counted_loop(const Graph& g, NodeId index, NodeId bound) {
  return g.is<op::Counter>(index) && g[g.parent_of(index)].in[op::While::count] == bound;
}

/// `a && b`, or else `a || b`, if one of them is all of it; otherwise none. They may be tensors.
constexpr NodeId fold_logic(const Graph& g, bool is_and, NodeId a, NodeId b) {
  const Int neutral = is_and ? 1 : 0;
  if (g.is<op::Constant>(a)) return g[a].attribute == neutral ? b : a;
  if (g.is<op::Constant>(b)) return g[b].attribute == neutral ? a : b;
  return a == b ? a : no_node;
}

/// A simpler node for an operation on integer or bool scalars, or none.
constexpr NodeId fold_integers(Builder& g, Opcode operation, Type type, NodeId a, NodeId b, NodeId c) {
  if (g.is<op::Constant>(a) && (b == no_node || g.is<op::Constant>(b)) && c == no_node)
    if (const NodeId folded = fold_integer_constants(g, operation, type, g[a].attribute, g[b].attribute)) return folded;
  switch (operation) {
    case code<op::Add>:
      return g.is_number(b, 0) ? a : g.is_number(a, 0) ? b : no_node;
    case code<op::Sub>:
      return g.is_number(b, 0) ? a : cancel_difference(g, type, a, b);
    case code<op::Mul>:
    case code<op::CheckProduct>:
      return g.is_number(b, 1) ? a : g.is_number(a, 1) ? b : no_node;
    case code<op::Max>:
      return a == b || (g.is_number(b, 0) && is_natural(g, a)) ? a : no_node;
    case code<op::Min>:
      return a == b ? a : no_node;
    case code<op::CheckSame>:
      return a == b ? g.zero : no_node;
    case code<op::CheckSize>:
      return is_natural(g, a) ? g.zero : no_node;
    case code<op::CheckIndex>:
      return is_within_counted_loop(g, a, b) ? a : no_node;
    case code<op::CheckSlice>:
      return g.is<op::Constant>(a) && g.is<op::Constant>(b) && g.is<op::Constant>(c) && g[a].attribute >= 0 &&
                     g[a].attribute <= g[b].attribute && g[b].attribute <= g[c].attribute
                 ? a
                 : no_node;
    default:
      return no_node;
  }
}

}  // namespace loopgrad::detail
