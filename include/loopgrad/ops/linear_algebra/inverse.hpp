// The inverse of a matrix.
#pragma once

#include <loopgrad/ops/call_operands.hpp>
#include <loopgrad/ops/linear_algebra/solve.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_inverse(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId a = square_matrix(g, working_operand(replay, entry, 0));
  return general_system(g, a).solve(g, identity_matrix(g, entry.type, g.extent(a, 0)));
}

}  // namespace detail

/// The inverse. A singular matrix throws `DomainError`. To multiply by it, `solve` is faster and more accurate.
template <Traceable A>
constexpr auto inverse(const detail::GivingWay<A>& a, detail::Caller caller = detail::Caller::here()) {
  constexpr std::size_t n = detail::square_extent<A>();
  return detail::record_call<Expr<detail::RealFor<detail::ElementIn<A>>, n, n>>(
      detail::expand_inverse, caller.in("inverse"), {}, detail::as_expr(a));
}

}  // namespace loopgrad
