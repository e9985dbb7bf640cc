// Linear systems with three diagonals.
#pragma once

#include <loopgrad/ops/linear_algebra/notation.hpp>
#include <loopgrad/ops/shape.hpp>
#include <loopgrad/runtime/matrix/tridiagonal.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId tridiagonal_solution(Builder& g, NodeId b, NodeId below, NodeId main, NodeId above) {
  return result_of_call(g, call<op::SolveTridiagonal>(g, {b, below, main, above}), op::SolveTridiagonal::solution);
}

constexpr NodeId expand_solve_tridiagonal(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  NodeId main = working_operand(replay, entry, 1);
  NodeId b = working_operand(replay, entry, 3);
  match_axes(g, main, 0, b, 0);
  const NodeId n = g.extent(main, 0);
  const NodeId length = compute<op::Max>(g, compute<op::Sub>(g, n, g.one), g.zero);
  const auto inside = [&](int k, bool is_below) {
    const NodeId band = working_operand(replay, entry, k);
    const NodeId given = g.extent(band, 0);
    const NodeId nearest = compute<op::Min>(g, compute<op::Max>(g, given, length), n);
    const NodeId start = is_below ? compute<op::Sub>(g, nearest, length) : g.zero;
    return sliced(g, band, 0, start, length, compute<op::CheckSame>(g, nearest, given));
  };
  const NodeId below = inside(0, true);
  return tridiagonal_solution(g, b, below, main, inside(2, false));
}

class SolveTridiagonalGradient {
  using Op = op::SolveTridiagonal;

  /// A diagonal, with the row and the column of its first element.
  struct Band {
    int position;
    NodeId row;
    NodeId column;
  };

  static constexpr Band bands[] = {{Op::below, Graph::one, Graph::zero},
                                   {Op::diagonal, Graph::zero, Graph::zero},
                                   {Op::above, Graph::zero, Graph::one}};

 public:
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const auto operand = [&](int position) { return r.primal(operand_of(g, node, position)); };
    const Symbol x = primal_result(r, node, Op::solution);
    const NodeId gradient = r.cotangent(result_of_call(g, node, Op::solution));
    const NodeId by_b =
        tridiagonal_solution(g, gradient, operand(Op::above), operand(Op::diagonal), operand(Op::below));
    r.add(operand_of(g, node, Op::solution), by_b);
    for (const Band& band : bands) {
      const NodeId length = g.extent(operand(band.position), 0);
      const NodeId terms = x.of(sliced(g, by_b, 0, band.row, length)) * x.of(sliced(g, x, 0, band.column, length));
      r.add(operand_of(g, node, band.position), compute<op::Neg>(g, g.rank_of(x) == 2 ? total(g, terms, 1) : terms));
    }
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int /*position*/, int direction) {
    Builder& g = f.g;
    const auto operand = [&](int position) { return f.primal(operand_of(g, node, position)); };
    const Symbol x = primal_result(f, node, Op::solution);
    NodeId right_side = f.dense_tangent(operand_of(g, node, Op::solution), direction);
    for (const Band& band : bands) {
      const NodeId change = f.tangent(operand_of(g, node, band.position), direction);
      if (change == no_node) continue;
      const Symbol rows = x.of(sliced(g, x, 0, band.column, g.extent(change, 0)));
      IndexMap map = same_axes(g.rank_of(x));
      map.start[0] = band.row;
      const NodeId terms = rows * x.of(view(g, change, same_axes(1), g[rows].shape));
      right_side = update(g, code<op::AddInto>, right_side, map, compute<op::Neg>(g, terms));
    }
    return tridiagonal_solution(g, right_side, operand(Op::below), operand(Op::diagonal), operand(Op::above));
  }
};

constexpr bool may_be_band(const StaticShape& band, std::size_t n) {
  return band.rank == 1 && (may_match(band[0], n) || band[0] + 1 == n);
}

}  // namespace detail

/// Solves the system of n rows with those three diagonals, for a vector or matrix `b`. `below` and `above` have n - 1
/// elements, or one for each row, of which `below[0]` and `above[n - 1]` are ignored. If it is singular, `DomainError`.
template <Traceable Below, Traceable Diagonal, Traceable Above, Traceable B>
constexpr auto solve_tridiagonal(const detail::GivingWay<Below>& below, Diagonal diagonal, Above above, B b,
                                 detail::Caller caller = detail::Caller::here()) {
  using detail::shape_in;
  detail::require_one_precision<Below, Diagonal, Above, B>();
  constexpr std::size_t n = shape_in<Diagonal>[0] == dyn ? shape_in<B>[0] : shape_in<Diagonal>[0];
  static_assert(shape_in<Diagonal>.rank == 1 && detail::may_be_band(shape_in<Below>, n) &&
                    detail::may_be_band(shape_in<Above>, n),
                "loopgrad: solve_tridiagonal needs three vectors; beside a diagonal of n elements are n - 1, or n");
  static_assert((shape_in<B>.rank == 1 || shape_in<B>.rank == 2) && detail::may_match(n, shape_in<B>[0]),
                "loopgrad: the right side must be a vector or matrix with as many rows as the system");
  using T = detail::WorkingType<detail::Domain::real, Below, Diagonal, Above, B>;
  return detail::record_call<detail::ExprOf<T, shape_in<B>.replacing(0, n)>>(
      detail::expand_solve_tridiagonal, caller.in("solve_tridiagonal"), {}, detail::as_expr(below), diagonal, above, b);
}

template <>
struct Gradient<op::SolveTridiagonal> : detail::SolveTridiagonalGradient {};

template <>
struct Kernel<op::SolveTridiagonal> {
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto b, detail::ArrayOperand auto below,
                            detail::ArrayOperand auto diagonal, detail::ArrayOperand auto above) {
    detail::matrix::tridiagonal_solve(b.rows, b.columns, below.data, diagonal.data, above.data, b.data, site);
  }
};

}  // namespace loopgrad
