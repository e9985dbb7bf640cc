// Lets the rules of linear algebra be written as formulas.
#pragma once

#include <limits>
#include <loopgrad/ops/call_operands.hpp>
#include <loopgrad/ops/linear_algebra/square.hpp>

namespace loopgrad::detail {

/// A node with its builder. The operators work element by element.
struct Symbol {
  Builder& g;
  NodeId node;

  constexpr operator NodeId() const { return node; }

  [[nodiscard]] constexpr Symbol of(NodeId other) const { return {g, other}; }
  [[nodiscard]] constexpr Symbol number(double value) const { return {g, g.number(g[node].type, value)}; }
  [[nodiscard]] constexpr NodeId extent(int axis) const { return g.extent(node, axis); }

  /// The transpose.
  [[nodiscard]] constexpr Symbol t() const { return {g, transposed(g, node)}; }
  /// The matrix product.
  [[nodiscard]] constexpr Symbol times(NodeId other) const { return {g, matrix_product(g, node, other)}; }
  [[nodiscard]] constexpr Symbol symmetric_part() const { return (*this + t()) * number(0.5); }
  [[nodiscard]] constexpr Symbol magnitude() const { return {g, compute<op::Abs>(g, node)}; }

  /// The largest magnitude, over everything or along an axis.
  [[nodiscard]] constexpr Symbol largest(int axis = every_axis) const {
    return {g, reduce(g, code<op::MaxInto>, magnitude(), axis, number(0))};
  }

  /// A matrix of `rows` rows, each of which is this vector.
  [[nodiscard]] constexpr Symbol in_rows(NodeId rows) const {
    return {g, unreduce(g, node, g.list({rows, extent(0)}), 0)};
  }

  /// `value` where `test` holds, and this elsewhere.
  [[nodiscard]] constexpr Symbol unless(NodeId test, double value) const {
    return {g, select_ungated(g, fitted(test), number(value), node)};
  }

  /// NaN in place of each element that rounding errors in numbers as large as `scale` could have made.
  [[nodiscard]] constexpr Symbol unless_lost_in(NodeId scale) const {
    return unless(is_lost_in(scale), std::numeric_limits<double>::quiet_NaN());
  }

  /// Three quarters of the digits must have gone, since what divides by such an element has errors of its own.
  [[nodiscard]] constexpr NodeId is_lost_in(NodeId scale) const {
    const Symbol noise = of(scale) * number(g[node].type == Type::float32 ? 0x1p-17 : 0x1p-39);
    return compute<op::LessEqual>(g, magnitude(), fitted(noise));
  }

  /// Whether each element of a matrix is on its diagonal.
  [[nodiscard]] constexpr NodeId on_diagonal() const {
    return compute<op::Equal>(g, positions(g, g[node].shape, 0), positions(g, g[node].shape, 1));
  }

  constexpr Symbol operator+(Symbol other) const { return with(code<op::Add>, other); }
  constexpr Symbol operator-(Symbol other) const { return with(code<op::Sub>, other); }
  constexpr Symbol operator*(Symbol other) const { return with(code<op::Mul>, other); }
  constexpr Symbol operator/(Symbol other) const { return with(code<op::Div>, other); }

 private:
  /// Extents that are equal may have different names.
  [[nodiscard]] constexpr NodeId fitted(NodeId other) const {
    return g[node].shape == no_axes || g[other].shape == no_axes ? other : relabel(g, other, g[node].shape);
  }

  [[nodiscard]] constexpr Symbol with(Opcode operation, NodeId other) const {
    return {g, elementwise(g, operation, g[node].type, node, fitted(other))};
  }
};

/// A result of a call, as a rule sees it.
template <class Mode>
constexpr Symbol primal_result(Mode& mode, NodeId call, int position) {
  return {mode.g, mode.primal(result_of_call(mode.g, call, position))};
}

/// What a result of a call is to overwrite, if it is a new vector or matrix.
constexpr NodeId blank(Builder& g, Type type, NodeId rows, NodeId columns = no_node) {
  return new_result(g, type, columns == no_node ? Shape{}.add(rows) : Shape{}.add(rows).add(columns));
}

/// Hands an entry the first `count` results of a call.
constexpr NodeId give_results(Replay& replay, const Entry& entry, NodeId call, int count) {
  Nodes results = results_of_call(replay.g, call);
  results.size = count;
  return replay.give(entry, results);
}

}  // namespace loopgrad::detail
