// The matrix exponential: halve the matrix until it is small, take Padé's approximation, and square that as often.
#pragma once

#include <loopgrad/ops/linear_algebra/notation.hpp>
#include <loopgrad/ops/linear_algebra/solve.hpp>
#include <loopgrad/runtime/matrix/halvings.hpp>

namespace loopgrad {
namespace detail {

/// Of degree 13, which in double is exact to rounding, and so is its derivative, while powers grow no faster than those
/// of 4.
constexpr NodeId pade_exponential(Symbol a) {
  constexpr int degree = 13;
  double coefficients[degree + 1]{1};
  for (int k = 1; k <= degree; ++k)
    coefficients[k] = coefficients[k - 1] * (degree + 1 - k) / (k * ((2 * degree) + 1 - k));

  Builder& g = a.g;
  const Symbol identity{g, identity_matrix(g, g[a].type, a.extent(0))};
  const Symbol second = a.times(a);
  const Symbol fourth = second.times(second);
  const Symbol sixth = fourth.times(second);
  const auto three_terms = [&](const double* c) {
    return (second * a.number(c[2])) + (fourth * a.number(c[4])) + (sixth * a.number(c[6]));
  };
  const auto every_other_term = [&](const double* c) {
    return sixth.times(three_terms(c + 6)) + three_terms(c) + (identity * a.number(c[0]));
  };
  const Symbol even = every_other_term(coefficients);
  const Symbol odd = a.times(every_other_term(coefficients + 1));
  return general_system(g, even - odd).solve(g, even + odd);
}

constexpr NodeId expand_expm(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const Symbol a{g, square_matrix(g, working_operand(replay, entry, 0))};
  const NodeId work = blank(g, entry.type, g.integer(2), a.extent(0));
  const NodeId node = call<op::Halvings>(g, {blank(g, Type::int64, g.one), blank(g, entry.type, g.one), work}, {a});
  const auto found = [&](int position) { return row(g, result_of_call(g, node, position), g.zero); };
  const NodeId start = pade_exponential(a * a.of(found(op::Halvings::scale)));
  const NodeId loop = open_loop(g, found(op::Halvings::count), RegionKind::internal_loop);
  const NodeId power = add_state(g, loop, start);
  set_next(g, power, matrix_product(g, power, power));
  close_loop(g, loop);
  return final_value(g, power);
}

}  // namespace detail

/// The matrix exponential.
template <Traceable A>
constexpr auto expm(const detail::GivingWay<A>& a, detail::Caller caller = detail::Caller::here()) {
  constexpr std::size_t n = detail::square_extent<A>();
  return detail::record_call<Expr<detail::RealFor<detail::ElementIn<A>>, n, n>>(detail::expand_expm, caller.in("expm"),
                                                                                {}, detail::as_expr(a));
}

template <>
struct Gradient<op::Halvings> : NoGradient {};

template <>
struct Kernel<op::Halvings> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto count,
                            detail::ArrayOperand auto scale, detail::ArrayOperand auto work,
                            detail::ArrayOperand auto a) {
    count.data[0] = detail::matrix::count_halvings(a.rows, a.data, work.data, scale.data[0]);
  }
};

}  // namespace loopgrad
