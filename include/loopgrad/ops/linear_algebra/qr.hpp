// The QR factorisation.
#pragma once

#include <loopgrad/ops/linear_algebra/notation.hpp>
#include <loopgrad/ops/linear_algebra/solve.hpp>
#include <loopgrad/ops/shape.hpp>
#include <loopgrad/runtime/matrix/householder.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_qr(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId a = replay.operand(entry, 0);
  const Type type = g[a].type;
  const NodeId m = g.extent(a, 0);
  const NodeId n = g.extent(a, 1);
  const NodeId k = compute<op::Min>(g, m, n);
  const NodeId node =
      call<op::Qr>(g, {blank(g, type, m, k), blank(g, type, k, n), blank(g, type, n, m), blank(g, type, k)}, {a});
  return give_results(replay, entry, node, 2);
}

/// The first columns of the matrix decide q, with the square part of r. So one formula serves tall and wide matrices.
class QrGradient {
 public:
  static constexpr void reverse(Reverse& mode, NodeId node) {
    Builder& g = mode.g;
    const Symbol q = primal_result(mode, node, op::Qr::q);
    const Symbol r = primal_result(mode, node, op::Qr::r);
    const Symbol by_q{g, mode.cotangent(result_of_call(g, node, op::Qr::q))};
    const Symbol by_r{g, mode.cotangent(result_of_call(g, node, op::Qr::r))};
    const Symbol within = q.t().times(by_q);
    const Symbol turn = within - by_r.times(r.t());
    const Symbol by_scaled = by_q + q.times(q.of(triangle(g, turn - turn.t(), true)) - within);
    const NodeId by_first_columns = q.of(square_part(r).solve(g, by_scaled.t())).t();
    mode.add(operand_of(g, node, op::Qr::matrix),
             update(g, code<op::AddInto>, q.times(by_r), same_axes(2), by_first_columns));
  }

  static constexpr NodeId forward(Forward& mode, NodeId node, int position, int direction) {
    Builder& g = mode.g;
    const Symbol q = primal_result(mode, node, op::Qr::q);
    const Symbol r = primal_result(mode, node, op::Qr::r);
    const NodeId change = mode.dense_tangent(operand_of(g, node, op::Qr::matrix), direction);
    const NodeId first_columns = sliced(g, change, 1, g.zero, r.extent(0));
    const Symbol scaled = q.of(square_part(r).flipped().solve(g, transposed(g, first_columns))).t();
    const Symbol within = q.t().times(scaled);
    const Symbol lower{g, triangle(g, within, true)};
    const Symbol turn = lower - lower.t();
    if (position == op::Qr::q) return scaled + q.times(turn - within);
    return triangle(g, q.t().times(change) - turn.times(r), false);
  }

 private:
  /// A column that depends on those before it has no direction of its own, and gives NaN.
  static constexpr System square_part(Symbol r) {
    Builder& g = r.g;
    const Symbol square{g, sliced(g, r, 1, g.zero, r.extent(0))};
    const NodeId is_lost = square.is_lost_in(square.largest(0).in_rows(r.extent(0)));
    const NodeId is_dependent = compute<op::And>(g, square.on_diagonal(), is_lost);
    return triangular_system(g, square.unless(is_dependent, math::not_a_number<double>), false);
  }
};

}  // namespace detail

/// The thin factors `{q, r}` of a matrix: orthonormal columns, and an upper triangle. The signs are NumPy's.
template <Traceable A>
constexpr auto qr(const detail::GivingWay<A>& a, detail::Caller caller = detail::Caller::here()) {
  using T = detail::RealFor<detail::ElementIn<A>>;
  using Extents = detail::MatrixExtents<A>;
  using Results = std::tuple<Expr<T, Extents::rows, Extents::thin>, Expr<T, Extents::thin, Extents::columns>>;
  return detail::record_results<Results>(detail::expand_qr, caller.in("qr"), detail::lift_as<T>(detail::as_expr(a)));
}

template <>
struct Gradient<op::Qr> : detail::QrGradient {};

template <>
struct Kernel<op::Qr> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto q, detail::ArrayOperand auto r,
                            detail::ArrayOperand auto columns, detail::ArrayOperand auto scales,
                            detail::ArrayOperand auto a) {
    const auto factor = [&](auto m, auto n) {
      detail::matrix::qr_factor(m, n, a.data, q.data, r.data, columns.data, scales.data);
    };
    detail::run_at_sizes(factor, a.rows, a.columns);
  }
};

}  // namespace loopgrad
