// The Cholesky factorisation.
#pragma once

#include <loopgrad/ops/linear_algebra/solve.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_cholesky(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId a = square_matrix(g, working_operand(replay, entry, 0));
  return result_of_call(g, call<op::Cholesky>(g, {a}), op::Cholesky::factor);
}

class CholeskyGradient {
 public:
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const NodeId result = result_of_call(g, node, op::Cholesky::factor);
    const NodeId factor = r.primal(result);
    const NodeId inner = half_lower(g, product(g, {factor, 1, 0}, {r.cotangent(result), 1, 0}));
    const NodeId gradient = symmetric(g, between(g, triangular_system(g, factor, true).flipped(), inner));
    r.add(operand_of(g, node, op::Cholesky::factor), gradient);
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int position, int direction) {
    Builder& g = f.g;
    const NodeId factor = f.primal(result_of_call(g, node, position));
    const NodeId change = symmetric(g, f.dense_tangent(operand_of(g, node, op::Cholesky::factor), direction));
    return matrix_product(g, factor, half_lower(g, between(g, triangular_system(g, factor, true), change)));
  }

 private:
  /// S⁻¹ mᵀ S⁻ᵀ.
  static constexpr NodeId between(Builder& g, const System& system, NodeId m) {
    return system.solve(g, transposed(g, system.solve(g, m)));
  }

  static constexpr NodeId halved(Builder& g, NodeId m) { return compute<op::Mul>(g, m, g.number(g[m].type, 0.5)); }

  static constexpr NodeId symmetric(Builder& g, NodeId m) {
    return halved(g, compute<op::Add>(g, m, transposed(g, m)));
  }

  /// The lower triangle, with its diagonal halved.
  static constexpr NodeId half_lower(Builder& g, NodeId m) {
    const NodeId on_diagonal = compute<op::Equal>(g, positions(g, g[m].shape, 0), positions(g, g[m].shape, 1));
    return triangle(g, select(g, on_diagonal, halved(g, m), m), true);
  }
};

}  // namespace detail

/// The lower factor of the symmetric part of `a`, which must be positive definite.
template <Traceable A>
constexpr auto cholesky(A a, detail::Caller caller = detail::Caller::here()) {
  constexpr std::size_t n = detail::square_extent<A>();
  return detail::record_call<Expr<detail::RealFor<detail::ElementIn<A>>, n, n>>(detail::expand_cholesky,
                                                                                caller.in("cholesky"), {}, a);
}

template <>
struct Gradient<op::Cholesky> : detail::CholeskyGradient {};

template <>
struct Kernel<op::Cholesky> {
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto matrix) {
    detail::run_at_sizes([&](auto n) { detail::cholesky_factor(n, matrix.data, site); }, matrix.rows);
  }
};

}  // namespace loopgrad
