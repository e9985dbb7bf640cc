// The LU factorisation, which solves and determinants share.
#pragma once

#include <loopgrad/ops/linear_algebra/square.hpp>
#include <loopgrad/runtime/matrix/linear_algebra.hpp>

namespace loopgrad {
namespace detail {

struct LuFactors {
  NodeId factors;
  NodeId pivots;
};

constexpr LuFactors lu_factors(Builder& g, NodeId a) {
  const NodeId pivots = new_result(g, Type::int64, Shape{}.add(g.extent(a, 0)));
  const NodeId node = call<op::Factor>(g, {a, pivots});
  return {result_of_call(g, node, op::Factor::factors), result_of_call(g, node, op::Factor::pivots)};
}

}  // namespace detail

/// The rules of what reads the factors use the matrix itself.
template <>
struct Gradient<op::Factor> : NoGradient {};

template <>
struct Kernel<op::Factor> {
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto matrix,
                            detail::ArrayOperand auto pivots) {
    detail::run_at_sizes([&](auto n) { detail::lu_factor(n, matrix.data, pivots.data, site); }, matrix.rows);
  }
};

}  // namespace loopgrad
