// The singular value decomposition.
#pragma once

#include <loopgrad/ops/linear_algebra/spectrum.hpp>
#include <loopgrad/runtime/matrix/singular_values.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_svd(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId a = replay.operand(entry, 0);
  const Type type = g[a].type;
  const NodeId m = g.extent(a, 0);
  const NodeId n = g.extent(a, 1);
  const NodeId k = compute<op::Min>(g, m, n);
  const NodeId node = call<op::Svd>(g, {blank(g, type, m, k), blank(g, type, k), blank(g, type, k, n), a});
  return give_results(replay, entry, node, 3);
}

/// In the bases u and v, the symmetric part of a change turns both alike, and the skew part turns them apart.
class SvdGradient {
 public:
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const Symbol u = primal_result(r, node, op::Svd::u);
    const Symbol s = primal_result(r, node, op::Svd::values);
    const Symbol v = primal_result(r, node, op::Svd::vt).t();
    const NodeId matrix = operand_of(g, node, op::Svd::matrix);
    const Symbol by_values = gradient_of_values(r, node, op::Svd::values, Spectrum::singular_values);
    r.add(matrix, (u * by_values.in_rows(u.extent(0))).times(v.t()));
    if (const NodeId result = result_of_call(g, node, op::Svd::u); r.is_reached(result))
      r.add(matrix, pulled_back(u, s, u.of(r.cotangent(result))).times(v.t()));
    if (const NodeId result = result_of_call(g, node, op::Svd::vt); r.is_reached(result))
      r.add(matrix, u.times(pulled_back(v, s, v.of(r.cotangent(result)).t()).t()));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int position, int direction) {
    const Symbol u = primal_result(f, node, op::Svd::u);
    const Symbol s = primal_result(f, node, op::Svd::values);
    const Symbol v = primal_result(f, node, op::Svd::vt).t();
    const Symbol change{f.g, f.dense_tangent(operand_of(f.g, node, op::Svd::matrix), direction)};
    if (position == op::Svd::u) return pushed_forward(u, s, change.times(v));
    if (position == op::Svd::vt) return pushed_forward(v, s, change.t().times(u)).t();
    return tangent_of_values(s, u.t().times(change.times(v)), Spectrum::singular_values);
  }

 private:
  /// The tangent of one basis, from the change applied to the other.
  static constexpr Symbol pushed_forward(Symbol basis, Symbol s, Symbol image) {
    const Symbol within = basis.t().times(image);
    const Symbol alike = within.symmetric_part();
    const Symbol turn = (alike / pairs_of<op::Sub>(s)) + ((within - alike) / pairs_of<op::Add>(s));
    return with_outside(basis, s, turn, image, within);
  }

  /// The transpose of that map.
  static constexpr Symbol pulled_back(Symbol basis, Symbol s, Symbol gradient) {
    const Symbol within = basis.t().times(gradient);
    const Symbol apart = within / pairs_of<op::Add>(s);
    const Symbol turn = (within / pairs_of<op::Sub>(s)).symmetric_part() + (apart - apart.symmetric_part());
    return with_outside(basis, s, turn, gradient, within);
  }

  /// `turn` within the basis, and what `whole` has outside it, over the values. A square basis has no outside.
  static constexpr Symbol with_outside(Symbol basis, Symbol s, Symbol turn, Symbol whole, Symbol within) {
    Builder& g = basis.g;
    const NodeId is_square = compute<op::Equal>(g, basis.extent(0), basis.extent(1));
    if (is_square == g.boolean(true)) return basis.times(turn);
    const Symbol divisors = s.unless_lost_in(s.largest()).unless(is_square, math::infinity<double>);
    return basis.times(turn) + ((whole - basis.times(within)) / divisors.in_rows(basis.extent(0)));
  }
};

}  // namespace detail

/// The thin decomposition `{u, values, vt}` of a matrix. The values descend.
template <Traceable A>
constexpr auto svd(const detail::GivingWay<A>& a, detail::Caller caller = detail::Caller::here()) {
  using T = detail::RealFor<detail::ElementIn<A>>;
  using Extents = detail::MatrixExtents<A>;
  constexpr std::size_t k = Extents::thin;
  using Results = std::tuple<Expr<T, Extents::rows, k>, Expr<T, k>, Expr<T, k, Extents::columns>>;
  return detail::record_results<Results>(detail::expand_svd, caller.in("svd"), detail::lift_as<T>(detail::as_expr(a)));
}

template <>
struct Gradient<op::Svd> : detail::SvdGradient {};

template <>
struct Kernel<op::Svd> {
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto u, detail::ArrayOperand auto values,
                            detail::ArrayOperand auto vt, detail::ArrayOperand auto a) {
    const auto factor = [&](auto m, auto n) {
      detail::matrix::singular_factor(m, n, a.data, u.data, values.data, vt.data, site);
    };
    detail::run_at_sizes(factor, a.rows, a.columns);
  }
};

}  // namespace loopgrad
