// The determinant. Its gradient is the matrix of cofactors, which a singular matrix has too.
#pragma once

#include <loopgrad/ops/linear_algebra/notation.hpp>
#include <loopgrad/runtime/matrix/cofactors.hpp>

namespace loopgrad {
namespace detail {

/// The polynomial itself, for a matrix of one, two or three rows.
constexpr NodeId small_determinant(Builder& g, NodeId a, Int n) {
  const auto at = [&](Int i, Int j) { return Symbol{g, row(g, row(g, a, g.integer(i)), g.integer(j))}; };
  const auto minor_of = [&](Int j, Int k) { return (at(0, j) * at(1, k)) - (at(0, k) * at(1, j)); };
  if (n == 1) return at(0, 0);
  if (n == 2) return minor_of(0, 1);
  return (at(2, 0) * minor_of(1, 2)) + (at(2, 1) * minor_of(2, 0)) + (at(2, 2) * minor_of(0, 1));
}

constexpr NodeId determinant_of(Builder& g, NodeId a) {
  const NodeId n = g.extent(a, 0);
  if (g.is<op::Constant>(n) && g[n].attribute >= 1 && g[n].attribute <= 3)
    return small_determinant(g, a, g[n].attribute);
  const NodeId node = call<op::Det>(g, {blank(g, g[a].type, g.one), a, blank(g, Type::int64, n)});
  return row(g, result_of_call(g, node, op::Det::value), g.zero);
}

constexpr NodeId expand_det(Replay& replay, const Entry& entry) {
  return determinant_of(replay.g, square_matrix(replay.g, working_operand(replay, entry, 0)));
}

constexpr Symbol cofactors_of(Builder& g, NodeId a) {
  const NodeId n = g.extent(a, 0);
  const NodeId node = call<op::Cofactors>(g, {blank(g, g[a].type, n, n), a, blank(g, Type::int64, g.integer(2), n)});
  return {g, result_of_call(g, node, op::Cofactors::cofactors)};
}

/// The Hessian of the determinant times `change`. It is symmetric, so it serves both modes.
constexpr Symbol cofactor_slope(Builder& g, NodeId a, NodeId change) {
  const NodeId n = g.extent(a, 0);
  const NodeId pivots = blank(g, Type::int64, g.integer(2), n);
  const NodeId node = call<op::CofactorSlope>(g, {change, a, pivots, blank(g, g[a].type, n)});
  return {g, result_of_call(g, node, op::CofactorSlope::slope)};
}

struct DetGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const NodeId matrix = operand_of(g, node, op::Det::matrix);
    const Symbol gradient{g, row(g, r.cotangent(result_of_call(g, node, op::Det::value)), g.zero)};
    r.add(matrix, cofactors_of(g, r.primal(matrix)) * gradient);
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int /*position*/, int direction) {
    const NodeId matrix = operand_of(f.g, node, op::Det::matrix);
    return total(f.g, cofactors_of(f.g, f.primal(matrix)) * Symbol{f.g, f.dense_tangent(matrix, direction)});
  }
};

struct CofactorsGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    const NodeId matrix = operand_of(r.g, node, op::Cofactors::matrix);
    const NodeId gradient = r.cotangent(result_of_call(r.g, node, op::Cofactors::cofactors));
    r.add(matrix, cofactor_slope(r.g, r.primal(matrix), gradient));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int /*position*/, int direction) {
    const NodeId matrix = operand_of(f.g, node, op::Cofactors::matrix);
    return cofactor_slope(f.g, f.primal(matrix), f.dense_tangent(matrix, direction));
  }
};

class CofactorSlopeGradient {
 public:
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const NodeId change = operand_of(g, node, op::CofactorSlope::slope);
    const NodeId matrix = operand_of(g, node, op::CofactorSlope::matrix);
    const Symbol gradient{g, r.cotangent(result_of_call(g, node, op::CofactorSlope::slope))};
    r.add(change, cofactor_slope(g, r.primal(matrix), gradient));
    r.add(matrix, third_derivative({g, r.primal(matrix)}, {g, r.primal(change)}, gradient));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int /*position*/, int direction) {
    Builder& g = f.g;
    const NodeId change = operand_of(g, node, op::CofactorSlope::slope);
    const NodeId matrix = operand_of(g, node, op::CofactorSlope::matrix);
    const Symbol linear = cofactor_slope(g, f.primal(matrix), f.dense_tangent(change, direction));
    const NodeId tangent = f.tangent(matrix, direction);
    if (tangent == no_node) return linear;
    return linear + third_derivative({g, f.primal(matrix)}, {g, f.primal(change)}, {g, tangent});
  }

 private:
  /// The derivative along y of the slope (c <c, x> - c xᵀ c) / det. It is NaN at a singular matrix.
  static constexpr Symbol third_derivative(Symbol a, Symbol x, Symbol y) {
    Builder& g = a.g;
    const auto inner = [&](Symbol left, Symbol right) { return a.of(total(g, left * right)); };
    const Symbol c = cofactors_of(g, a);
    const Symbol along_y = cofactor_slope(g, a, y);
    const Symbol scaled = (along_y * inner(c, x)) + (c * inner(along_y, x)) - (cofactor_slope(g, a, x) * inner(c, y));
    const Symbol divisor = a.of(determinant_of(g, a)).unless_lost_in(c.largest() * a.largest());
    return (scaled - along_y.times(x.t()).times(c) - c.times(x.t()).times(along_y)) / divisor;
  }
};

}  // namespace detail

/// The determinant, which is 0 for a singular matrix. For a large matrix `logdet` keeps in range.
template <Traceable A>
constexpr auto det(const detail::GivingWay<A>& a, detail::Caller caller = detail::Caller::here()) {
  static_cast<void>(detail::square_extent<A>());
  return detail::record_call<Expr<detail::RealFor<detail::ElementIn<A>>>>(detail::expand_det, caller.in("det"), {},
                                                                          detail::as_expr(a));
}

template <>
struct Gradient<op::Det> : detail::DetGradient {};

template <>
struct Kernel<op::Det> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto value, detail::ArrayOperand auto a,
                            detail::ArrayOperand auto pivots) {
    detail::run_at_sizes([&](auto n) { value.data[0] = detail::matrix::determinant(n, a.data, pivots.data); }, a.rows);
  }
};

template <>
struct Gradient<op::Cofactors> : detail::CofactorsGradient {};

template <>
struct Kernel<op::Cofactors> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto cofactors,
                            detail::ArrayOperand auto a, detail::ArrayOperand auto pivots) {
    detail::matrix::Cofactors(a.rows, a.data, pivots.data).write(cofactors.data);
  }
};

template <>
struct Gradient<op::CofactorSlope> : detail::CofactorSlopeGradient {};

template <>
struct Kernel<op::CofactorSlope> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto change, detail::ArrayOperand auto a,
                            detail::ArrayOperand auto pivots, detail::ArrayOperand auto spare) {
    detail::matrix::Cofactors(a.rows, a.data, pivots.data).write_slope(change.data, spare.data);
  }
};

}  // namespace loopgrad
