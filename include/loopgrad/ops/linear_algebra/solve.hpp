// Linear systems, general and triangular.
#pragma once

#include <loopgrad/ops/linear_algebra/lu.hpp>

namespace loopgrad {
namespace detail {

/// A matrix that can be solved with.
struct System {
  NodeId matrix;   // what the derivative is by
  NodeId factors;  // what the kernel reads
  NodeId pivots;   // none if it is triangular
  bool is_lower;
  bool is_transposed;

  [[nodiscard]] constexpr System flipped() const { return {matrix, factors, pivots, is_lower, !is_transposed}; }

  constexpr NodeId solve(Builder& g, NodeId b) const {
    const NodeId node =
        pivots != no_node
            ? call<op::Solve>(g, {b}, {factors, pivots, g.boolean(is_transposed)}, {matrix})
            : call<op::SolveTriangular>(g, {b}, {factors, g.boolean(is_lower), g.boolean(is_transposed)}, {matrix});
    return result_of_call(g, node, op::Solve::solution);
  }
};

constexpr System general_system(Builder& g, NodeId a) {
  const LuFactors lu = lu_factors(g, a);
  return {a, lu.factors, lu.pivots, false, false};
}

constexpr System triangular_system(Builder& g, NodeId a, bool is_lower) {
  return {triangle(g, a, is_lower), a, no_node, is_lower, false};
}

enum SystemForm : Int { general_form, lower_form, upper_form };

constexpr NodeId expand_solve(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  NodeId a = square_matrix(g, working_operand(replay, entry, 0));
  NodeId b = working_operand(replay, entry, 1);
  match_axes(g, a, 0, b, 0);
  a = square_matrix(g, a);
  const Int form = replay.number(entry, 0);
  return (form == general_form ? general_system(g, a) : triangular_system(g, a, form == lower_form)).solve(g, b);
}

template <Traceable A, Traceable B>
constexpr auto record_solve(const Site& site, SystemForm form, const A& a, const B& b) {
  require_one_precision<A, B>();
  constexpr std::size_t n = square_extent<A>();
  static_assert((rank_in<B> == 1 || rank_in<B> == 2) && may_match(n, shape_in<B>[0]),
                "loopgrad: the right side must be a vector or matrix with as many rows as the system");
  using Result = ExprOf<WorkingType<Domain::real, A, B>, shape_in<B>.replacing(0, n == dyn ? shape_in<B>[0] : n)>;
  return detail::record_call<Result>(expand_solve, site, {form}, a, b);
}

/// `Op` is `op::Solve` or `op::SolveTriangular`.
template <class Op>
struct SolveGradient {
  template <class Mode>
  static constexpr System system_of(Mode& mode, NodeId node) {
    const auto operand = [&](int position) { return mode.primal(operand_of(mode.g, node, position)); };
    const auto flag = [&](int position) { return mode.g.is_number(operand_of(mode.g, node, position), 1); };
    if constexpr (std::same_as<Op, op::Solve>)
      return {operand(Op::matrix), operand(Op::factors), operand(Op::pivots), false, flag(Op::is_transposed)};
    else
      return {operand(Op::matrix), operand(Op::factor), no_node, flag(Op::is_lower), flag(Op::is_transposed)};
  }

  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const System system = system_of(r, node);
    const NodeId solution = result_of_call(g, node, Op::solution);
    const NodeId by_right_side = system.flipped().solve(g, r.cotangent(solution));
    r.add(operand_of(g, node, Op::solution), by_right_side);

    const int columns = g.rank_of(solution) == 2 ? 1 : ProductSide::absent;
    const ProductSide left{compute<op::Neg>(g, by_right_side), 0, columns};
    const ProductSide right{r.primal(solution), 0, columns};
    r.add_product(operand_of(g, node, Op::matrix), system.is_transposed ? right : left,
                  system.is_transposed ? left : right);
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int position, int direction) {
    Builder& g = f.g;
    const System system = system_of(f, node);
    const NodeId solution = f.primal(result_of_call(g, node, position));
    NodeId right_side = f.tangent(operand_of(g, node, Op::solution), direction);
    if (const NodeId tangent = f.tangent(operand_of(g, node, Op::matrix), direction)) {
      const ProductSide matrix{tangent, 0, 1};
      const ProductSide columns{solution, g.rank_of(solution) == 2 ? 1 : ProductSide::absent, 0};
      const NodeId change = product(g, system.is_transposed ? matrix.flipped() : matrix, columns);
      right_side = f.plus(right_side, compute<op::Neg>(g, relabel(g, change, g[solution].shape)));
    }
    return right_side == no_node ? no_node : system.solve(g, right_side);
  }
};

}  // namespace detail

/// The `x` for which `matmul(a, x)` is `b`, by LU with pivoting. A singular matrix throws `DomainError`.
template <Traceable A, Traceable B>
constexpr auto solve(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_solve(caller.in("solve"), detail::general_form, a, b);
}

/// `solve` for a lower triangular `a`. It reads only that triangle.
template <Traceable A, Traceable B>
constexpr auto solve_lower(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_solve(caller.in("solve_lower"), detail::lower_form, a, b);
}

/// `solve` for an upper triangular `a`. It reads only that triangle.
template <Traceable A, Traceable B>
constexpr auto solve_upper(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_solve(caller.in("solve_upper"), detail::upper_form, a, b);
}

template <>
struct Gradient<op::Solve> : detail::SolveGradient<op::Solve> {};

template <>
struct Kernel<op::Solve> {
  template <class IsTransposed>
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto b,
                            detail::ArrayOperand auto factors, detail::ArrayOperand auto pivots,
                            IsTransposed /*is_transposed*/) {
    const auto solve = [&](auto n, auto columns) {
      detail::lu_solve(n, columns, factors.data, pivots.data, b.data, IsTransposed::value != 0);
    };
    detail::run_at_sizes(solve, b.rows, b.columns);
  }
};

template <>
struct Gradient<op::SolveTriangular> : detail::SolveGradient<op::SolveTriangular> {};

template <>
struct Kernel<op::SolveTriangular> {
  template <class IsLower, class IsTransposed>
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto b, detail::ArrayOperand auto a,
                            IsLower /*is_lower*/, IsTransposed /*is_transposed*/) {
    const auto solve = [&](auto n, auto columns) {
      detail::triangular_solve(n, columns, a.data, b.data, IsLower::value != 0, IsTransposed::value != 0, site);
    };
    detail::run_at_sizes(solve, b.rows, b.columns);
  }
};

}  // namespace loopgrad
