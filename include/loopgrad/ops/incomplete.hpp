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
  template <math::Real T>
  static constexpr T value(T a, T x) {
    return math::incomplete::widened([](auto... wide) { return math::incomplete::gamma<ByA, ByX>(wide..., IsUpper); },
                                     x, a);
  }

  template <math::RealBatch V>
  static V value(V a, V x) {
    using T = math::Element<V>;
    return math::incomplete::widened_lanes<static_cast<T (*)(T, T)>(value)>(
        [](auto... wide) { return math::incomplete::gamma_inside<ByA, ByX>(wide..., IsUpper); }, 0x1p100F, x, a);
  }
};

template <int ByA = 0, int ByB = 0, int ByX = 0>
struct IncompleteBeta {
  template <math::Real T>
  static constexpr T value(T a, T b, T x) {
    return math::incomplete::widened([](auto... wide) { return math::incomplete::beta<ByA, ByB, ByX>(wide...); }, x, a,
                                     b);
  }

  template <math::RealBatch V>
  static V value(V a, V b, V x) {
    using T = math::Element<V>;
    return math::incomplete::widened_lanes<static_cast<T (*)(T, T, T)>(value)>(
        [](auto... wide) { return math::incomplete::beta_inside<ByA, ByB, ByX>(wide...); }, 1, x, a, b);
  }
};

// Higher derivatives are rare, and each form would be compiled by every program that calls the function.
template <bool IsUpper, int ByA, int ByX>
inline constexpr bool takes_batches<IncompleteGamma<IsUpper, ByA, ByX>> = ByA + ByX <= 1;
template <int ByA, int ByB, int ByX>
inline constexpr bool takes_batches<IncompleteBeta<ByA, ByB, ByX>> = ByA + ByB + ByX <= 1;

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

constexpr double operand_from(PlainNumber number) { return number.value; }

template <class E>
constexpr const E& operand_from(const Operators<E>& traced) {
  return detail::as_expr(traced);
}

template <Untraced V>
constexpr const V& operand_from(const V& constant) {
  return constant;
}

}  // namespace detail

/// P(a, x): the probability that a gamma variable of shape a and rate 1 is below x.
LOOPGRAD_YIELDING_BINARY(gamma_p, detail::map_applied<detail::IncompleteGamma<false>>)

/// Q(a, x) = 1 - P(a, x), accurate in the upper tail.
LOOPGRAD_YIELDING_BINARY(gamma_q, detail::map_applied<detail::IncompleteGamma<true>>)

/// I(a, b, x): the probability that a beta variable of shapes a and b is below x.
LOOPGRAD_YIELDING_UNTRACED(beta_inc, detail::map_applied<detail::IncompleteBeta<>>, 3)

// One overload for each way in which numbers stand among other operands, as in `LOOPGRAD_YIELDING_BINARY`.
#define LOOPGRAD_BETA_INC(A, B, X, ...)                                                                         \
  template <__VA_ARGS__>                                                                                        \
  constexpr auto beta_inc(const A& a, const B& b, const X& x, detail::Caller caller = detail::Caller::here()) { \
    return detail::map_applied<detail::IncompleteBeta<>>(caller.in("beta_inc"), detail::operand_from(a),        \
                                                         detail::operand_from(b), detail::operand_from(x));     \
  }
LOOPGRAD_BETA_INC(detail::Operators<E>, B, X, class E, detail::NoNumber B, detail::NoNumber X)
LOOPGRAD_BETA_INC(detail::Operators<E>, B, detail::PlainNumber, class E, detail::NoNumber B)
LOOPGRAD_BETA_INC(detail::Operators<E>, detail::PlainNumber, X, class E, detail::NoNumber X)
LOOPGRAD_BETA_INC(detail::Operators<E>, detail::PlainNumber, detail::PlainNumber, class E)
LOOPGRAD_BETA_INC(detail::PlainNumber, detail::Operators<E>, X, class E, detail::NoNumber X)
LOOPGRAD_BETA_INC(detail::PlainNumber, detail::Operators<E>, detail::PlainNumber, class E)
LOOPGRAD_BETA_INC(detail::PlainNumber, detail::PlainNumber, detail::Operators<E>, class E)
LOOPGRAD_BETA_INC(detail::PlainNumber, B, detail::Operators<E>, detail::ConstantTensor B, class E)
LOOPGRAD_BETA_INC(A, detail::Operators<E>, X, detail::ConstantTensor A, class E, Traceable X)
LOOPGRAD_BETA_INC(A, B, detail::Operators<E>, detail::ConstantTensor A, detail::Untraced B, class E)
#undef LOOPGRAD_BETA_INC

template <std::floating_point T = double>
constexpr auto beta_inc(detail::PlainNumber a, detail::PlainNumber b, detail::PlainNumber x) {
  return detail::map_applied<detail::IncompleteBeta<>>({"beta_inc", nullptr, 0}, static_cast<T>(a.value),
                                                       static_cast<T>(b.value), static_cast<T>(x.value));
}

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
