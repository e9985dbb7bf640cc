// The logarithm of a determinant.
#pragma once

#include <loopgrad/ops/linear_algebra/solve.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_logdet(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId a = square_matrix(g, working_operand(replay, entry, 0));
  const LuFactors lu = lu_factors(g, a);
  const NodeId value = total(g, compute<op::Log>(g, compute<op::Abs>(g, diagonal(g, lu.factors, g.extent(a, 0)))));
  return g.make(code<op::LogDet>, entry.type, no_axes, value, g.list({lu.factors, lu.pivots}), a);
}

/// The slope of a `LogDet`.
template <class Mode>
constexpr NodeId inverse_transpose(Mode& mode, NodeId node) {
  Builder& g = mode.g;
  const Vertex v = g[node];
  const NodeId lu = mode.primal(v.in[op::LogDet::factors]);
  const System system{mode.primal(v.in[op::LogDet::matrix]), g.element(lu, op::Factor::factors),
                      g.element(lu, op::Factor::pivots), false, true};
  return system.solve(g, identity_matrix(g, v.type, g.extent(system.matrix, 0)));
}

struct LogDetGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    const NodeId gradient = compute<op::Mul>(r.g, inverse_transpose(r, node), r.cotangent(node));
    r.add(r.g[node].in[op::LogDet::matrix], gradient);
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int direction) {
    const NodeId change = f.dense_tangent(f.g[node].in[op::LogDet::matrix], direction);
    return total(f.g, compute<op::Mul>(f.g, inverse_transpose(f, node), change));
  }
};

}  // namespace detail

/// The logarithm of the determinant's absolute value. A singular matrix throws `DomainError`.
template <Traceable A>
constexpr auto logdet(A a, detail::Caller caller = detail::Caller::here()) {
  static_cast<void>(detail::square_extent<A>());
  return detail::record_call<Expr<detail::RealFor<detail::ElementIn<A>>>>(detail::expand_logdet, caller.in("logdet"),
                                                                          {}, a);
}

template <>
struct Gradient<op::LogDet> : detail::LogDetGradient {};

}  // namespace loopgrad
