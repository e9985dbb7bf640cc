// The Cholesky factorisation.
#pragma once

#include <loopgrad/ops/linear_algebra/notation.hpp>
#include <loopgrad/ops/linear_algebra/solve.hpp>
#include <loopgrad/runtime/matrix/cholesky_adjoint.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_cholesky(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId a = square_matrix(g, working_operand(replay, entry, 0));
  return result_of_call(g, call<op::Cholesky>(g, {a}), op::Cholesky::factor);
}

/// The call itself fails with the identity, so that its rule turns a gradient of zeros into zeros and not into NaN.
constexpr NodeId expand_try_cholesky(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId a = square_matrix(g, replay.operand(entry, 0));
  const NodeId node = call<op::TryCholesky>(g, {a, blank(g, Type::boolean, g.one)});
  const NodeId ok = row(g, result_of_call(g, node, op::TryCholesky::ok), g.zero);
  const Symbol factor{g, result_of_call(g, node, op::TryCholesky::factor)};
  Nodes results;
  results.push(factor.unless(compute<op::Not>(g, ok), math::not_a_number<double>));
  results.push(ok);
  return replay.give(entry, results);
}

/// The matrix's gradient, from that of its factor.
constexpr Symbol cholesky_adjoint_of(Symbol factor, NodeId gradient) {
  const NodeId node = call<op::CholeskyAdjoint>(factor.g, {gradient}, {factor});
  return factor.of(result_of_call(factor.g, node, op::CholeskyAdjoint::gradient));
}

/// L times the lower triangle of L⁻¹ change L⁻ᵀ, with that diagonal halved.
constexpr Symbol factor_tangent(Symbol factor, NodeId change) {
  Builder& g = factor.g;
  const System system = triangular_system(g, factor, true);
  const Symbol m{g, system.solve(g, transposed(g, system.solve(g, factor.of(change).symmetric_part())))};
  return factor.times(triangle(g, select(g, m.on_diagonal(), m * m.number(0.5), m), true));
}

template <class Op>
struct CholeskyGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    const NodeId gradient = r.cotangent(result_of_call(r.g, node, Op::factor));
    r.add(operand_of(r.g, node, Op::factor), cholesky_adjoint_of(primal_result(r, node, Op::factor), gradient));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int position, int direction) {
    const Symbol factor = primal_result(f, node, position);
    return factor_tangent(factor, f.dense_tangent(operand_of(f.g, node, Op::factor), direction));
  }
};

/// The call's result G is the symmetric matrix for which 2 G L and x have the same lower triangle.
struct CholeskyAdjointGradient {
  using Op = op::CholeskyAdjoint;

  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const Symbol factor{g, r.primal(operand_of(g, node, Op::factor))};
    const Symbol by_x = factor_tangent(factor, r.cotangent(result_of_call(g, node, Op::gradient)));
    r.add(operand_of(g, node, Op::gradient), by_x);
    const Symbol by_factor = primal_result(r, node, Op::gradient).times(by_x) * factor.number(-2);
    r.add(operand_of(g, node, Op::factor), triangle(g, by_factor, true));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int position, int direction) {
    Builder& g = f.g;
    const Symbol factor{g, f.primal(operand_of(g, node, Op::factor))};
    const Symbol by_x{g, f.dense_tangent(operand_of(g, node, Op::gradient), direction)};
    const NodeId change = f.tangent(operand_of(g, node, Op::factor), direction);
    if (change == no_node) return cholesky_adjoint_of(factor, by_x);
    const Symbol moved = primal_result(f, node, position).times(change);
    return cholesky_adjoint_of(factor, by_x - (moved + moved));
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

/// `{cholesky(a), true}`, or else `{NaN in every element, false}`, which passes no gradient back.
template <Traceable A>
constexpr auto try_cholesky(const detail::GivingWay<A>& a, detail::Caller caller = detail::Caller::here()) {
  using T = detail::RealFor<detail::ElementIn<A>>;
  constexpr std::size_t n = detail::square_extent<A>();
  return detail::record_results<std::tuple<Expr<T, n, n>, Expr<bool>>>(
      detail::expand_try_cholesky, caller.in("try_cholesky"), detail::lift_as<T>(detail::as_expr(a)));
}

template <>
struct Gradient<op::Cholesky> : detail::CholeskyGradient<op::Cholesky> {};

template <>
struct Kernel<op::Cholesky> {
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto matrix) {
    detail::run_at_sizes([&](auto n) { detail::cholesky_factor(n, matrix.data, site); }, matrix.rows);
  }
};

template <>
struct Gradient<op::TryCholesky> : detail::CholeskyGradient<op::TryCholesky> {};

template <>
struct Kernel<op::TryCholesky> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto a, detail::ArrayOperand auto ok) {
    const auto factor = [&](auto n) {
      ok.data[0] = detail::try_cholesky_factor(n, a.data) == n && detail::matrix::all_finite(n * n, a.data);
      if (!ok.data[0]) detail::matrix::set_identity(n, a.data);
    };
    detail::run_at_sizes(factor, a.rows);
  }
};

template <>
struct Gradient<op::CholeskyAdjoint> : detail::CholeskyAdjointGradient {};

template <>
struct Kernel<op::CholeskyAdjoint> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto gradient,
                            detail::ArrayOperand auto factor) {
    detail::run_at_sizes([&](auto n) { detail::matrix::cholesky_adjoint(n, factor.data, gradient.data); }, factor.rows);
  }
};

}  // namespace loopgrad
