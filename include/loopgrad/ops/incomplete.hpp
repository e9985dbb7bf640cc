// The regularised incomplete gamma and beta functions. Each derivative is an operation of its own, written as a user's
// is, so that only a program that calls one of them compiles its rules.
#pragma once

#include <loopgrad/ops/apply.hpp>
#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/runtime/math/incomplete.hpp>

namespace loopgrad {
namespace detail {

/// A derivative beyond this order has no rule, and does not compile.
inline constexpr int most_incomplete_order = 3;

template <bool IsUpper, int ByA = 0, int ByX = 0>
struct IncompleteGamma {
  template <class T>
  static constexpr T value(T a, T x) {
    return math::wide::narrow<T>(math::incomplete::gamma<ByA, ByX>(a, x, IsUpper));
  }
};

template <int ByA = 0, int ByB = 0, int ByX = 0>
struct IncompleteBeta {
  template <class T>
  static constexpr T value(T a, T b, T x) {
    return math::wide::narrow<T>(math::incomplete::beta<ByA, ByB, ByX>(a, b, x));
  }
};

/// `apply<Op>`, under the name of the site.
template <class Op, Elementwise... Vs>
constexpr auto map_applied(const Site& site, const Vs&... operands) {
  if constexpr ((is_rule_tree<Vs> || ...)) {
    return loopgrad::apply<Op>(operands...);
  } else {
    require_one_precision<Vs...>();
    using T = WorkingType<Domain::real, Vs...>;
    return detail::record_elementwise<op::Apply, T>(expand_apply<Op, T, sizeof...(Vs)>, site, operands...);
  }
}

}  // namespace detail

/// P(a, x): the probability that a gamma variable of shape a and rate 1 is below x.
LOOPGRAD_YIELDING_BINARY(gamma_p, detail::map_applied<detail::IncompleteGamma<false>>)

/// Q(a, x) = 1 - P(a, x), accurate in the upper tail.
LOOPGRAD_YIELDING_BINARY(gamma_q, detail::map_applied<detail::IncompleteGamma<true>>)

/// I(a, b, x): the probability that a beta variable of shapes a and b is below x.
LOOPGRAD_YIELDING_TERNARY(beta_inc, detail::map_applied<detail::IncompleteBeta<>>)

template <bool IsUpper, int ByA, int ByX>
  requires(ByA + ByX < detail::most_incomplete_order)
struct Gradient<detail::IncompleteGamma<IsUpper, ByA, ByX>> {
  template <int MoreByA, int MoreByX>
  static constexpr auto term =
      dy * apply<detail::IncompleteGamma<IsUpper, ByA + MoreByA, ByX + MoreByX>>(arg<0>, arg<1>);
  static constexpr auto rule = hana::make_basic_tuple(term<1, 0>, term<0, 1>);
};

template <int ByA, int ByB, int ByX>
  requires(ByA + ByB + ByX < detail::most_incomplete_order)
struct Gradient<detail::IncompleteBeta<ByA, ByB, ByX>> {
  template <int MoreByA, int MoreByB, int MoreByX>
  static constexpr auto term =
      dy * apply<detail::IncompleteBeta<ByA + MoreByA, ByB + MoreByB, ByX + MoreByX>>(arg<0>, arg<1>, arg<2>);
  static constexpr auto rule = hana::make_basic_tuple(term<1, 0, 0>, term<0, 1, 0>, term<0, 0, 1>);
};

}  // namespace loopgrad
