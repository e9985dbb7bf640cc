// The eigenvalues and eigenvectors of a symmetric matrix.
#pragma once

#include <loopgrad/ops/linear_algebra/spectrum.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_eigh(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId a = square_matrix(g, replay.operand(entry, 0));
  const NodeId n = g.extent(a, 0);
  const NodeId node = call<op::Eigh>(g, {blank(g, g[a].type, n), a, blank(g, g[a].type, g.integer(3), n)});
  return give_results(replay, entry, node, 2);
}

/// Only the vectors divide by the gaps between values, so a function of the values alone is spared that.
struct EighGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const Symbol v = primal_result(r, node, op::Eigh::vectors);
    const Symbol stretched =
        v * gradient_of_values(r, node, op::Eigh::values, Spectrum::eigenvalues).in_rows(v.extent(0));
    NodeId left = stretched;
    if (const NodeId vectors = result_of_call(g, node, op::Eigh::vectors); r.is_reached(vectors)) {
      const Symbol gaps = pairs_of<op::Sub>(primal_result(r, node, op::Eigh::values));
      left = stretched + v.times((v.t().times(r.cotangent(vectors)) / gaps).symmetric_part());
    }
    r.add(operand_of(g, node, op::Eigh::vectors), v.of(left).times(v.t()));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int position, int direction) {
    const Symbol values = primal_result(f, node, op::Eigh::values);
    const Symbol v = primal_result(f, node, op::Eigh::vectors);
    const Symbol change{f.g, f.dense_tangent(operand_of(f.g, node, op::Eigh::vectors), direction)};
    const Symbol within = v.t().times(change.times(v)).symmetric_part();
    if (position == op::Eigh::values) return tangent_of_values(values, within, Spectrum::eigenvalues);
    return v.times(within / pairs_of<op::Sub>(values));
  }
};

}  // namespace detail

/// `{values, vectors}` of the symmetric part of `a`. The values ascend, and the vectors are columns.
template <Traceable A>
constexpr auto eigh(const detail::GivingWay<A>& a, detail::Caller caller = detail::Caller::here()) {
  using T = detail::RealFor<detail::ElementIn<A>>;
  constexpr std::size_t n = detail::square_extent<A>();
  return detail::record_results<std::tuple<Expr<T, n>, Expr<T, n, n>>>(detail::expand_eigh, caller.in("eigh"),
                                                                       detail::lift_as<T>(detail::as_expr(a)));
}

template <>
struct Gradient<op::Eigh> : detail::EighGradient {};

template <>
struct Kernel<op::Eigh> {
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto values,
                            detail::ArrayOperand auto vectors, detail::ArrayOperand auto work) {
    detail::run_at_sizes([&](auto n) { detail::matrix::eigen_factor(n, vectors.data, values.data, work.data, site); },
                         values.rows);
  }
};

}  // namespace loopgrad
