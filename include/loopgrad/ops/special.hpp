// The error and gamma functions.
#pragma once

#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/ops/exponential.hpp>
#include <loopgrad/runtime/math.hpp>
#include <numbers>

namespace loopgrad {

/// The error function.
LOOPGRAD_UNARY(erf, detail::map_reals<op::Erf>)

/// 1 - erf(x), accurate in the upper tail.
LOOPGRAD_UNARY(erfc, detail::map_reals<op::Erfc>)

/// The logarithm of the magnitude of the gamma function.
LOOPGRAD_UNARY(lgamma, detail::map_reals<op::Lgamma>)

/// exp(x^2) erfc(x), which does not underflow in the upper tail.
LOOPGRAD_YIELDING_UNARY(erfcx, detail::map_reals<op::Erfcx>)

/// The inverse of `erf`, for |x| <= 1.
LOOPGRAD_YIELDING_UNARY(erfinv, detail::map_reals<op::Erfinv>)

/// The gamma function.
LOOPGRAD_YIELDING_UNARY(tgamma, detail::map_reals<op::Tgamma>)

/// The derivative of `lgamma`.
LOOPGRAD_YIELDING_UNARY(digamma, detail::map_reals<op::Digamma>)

/// lgamma(a) + lgamma(b) - lgamma(a + b), accurate where those cancel.
LOOPGRAD_YIELDING_BINARY(lbeta, detail::map_reals<op::Lbeta>)

/// exp(-rate x^2). The rate is always a constant.
template <>
struct Gradient<op::Gaussian> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (-2 * arg<1> * arg<0> * result), 0.0);
};

template <>
struct Kernel<op::Gaussian> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x, V rate) {
    return detail::math::gaussian(x, rate);
  }
};

template <>
struct Gradient<op::Erf> {
  static constexpr auto rule =
      hana::make_basic_tuple(dy * (2 * std::numbers::inv_sqrtpi * detail::rule_node<op::Gaussian>(arg<0>, 1)));
};

template <>
struct Kernel<op::Erf> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::erf(x);
  }
};

template <>
struct Gradient<op::Erfc> {
  static constexpr auto rule =
      hana::make_basic_tuple(dy * (-2 * std::numbers::inv_sqrtpi * detail::rule_node<op::Gaussian>(arg<0>, 1)));
};

template <>
struct Kernel<op::Erfc> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::erfc(x);
  }
};

template <>
struct Gradient<op::Erfcx> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (-2 * detail::rule_node<op::ErfcxRate>(arg<0>) * result));
};

template <>
struct Kernel<op::Erfcx> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::erfcx(x);
  }
};

template <>
struct Gradient<op::ErfcxRate> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (2 * result * (arg<0> + result) - 1));
};

template <>
struct Kernel<op::ErfcxRate> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::erfcx_rate(x);
  }
};

template <>
struct Gradient<op::Erfinv> {
  static constexpr auto rule =
      hana::make_basic_tuple(dy * detail::rule_node<op::ErfinvSlope>(result, 1 - detail::rule_node<op::Abs>(arg<0>)));
};

template <>
struct Kernel<op::Erfinv> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::erfinv(x);
  }
};

/// It is a function of x alone. The second operand only makes it more accurate.
template <>
struct Gradient<op::ErfinvSlope> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (2 * arg<0> * result), 0.0);
};

template <>
struct Kernel<op::ErfinvSlope> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x, V tails) {
    return detail::math::erfinv_slope(x, tails);
  }
};

template <>
struct Gradient<op::Lgamma> {
  static constexpr auto rule = hana::make_basic_tuple(dy * detail::rule_node<op::Digamma>(arg<0>));
};

template <>
struct Kernel<op::Lgamma> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::lgamma(x);
  }
};

template <>
struct Gradient<op::Tgamma> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (result * detail::rule_node<op::Digamma>(arg<0>)));
};

template <>
struct Kernel<op::Tgamma> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::tgamma(x);
  }
};

template <>
struct Gradient<op::Digamma> {
  static constexpr auto rule = hana::make_basic_tuple(dy * detail::rule_node<op::Trigamma>(arg<0>));
};

template <>
struct Kernel<op::Digamma> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::digamma(x);
  }
};

template <>
struct Gradient<op::Trigamma> {
  static constexpr auto rule = hana::make_basic_tuple(dy * detail::rule_node<op::Polygamma>(2, arg<0>));
};

template <>
struct Kernel<op::Trigamma> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::trigamma(x);
  }
};

/// Its order is always a constant.
template <>
struct Gradient<op::Polygamma> {
  static constexpr auto rule = hana::make_basic_tuple(0.0, dy* detail::rule_node<op::Polygamma>(arg<0> + 1, arg<1>));
};

template <>
struct Kernel<op::Polygamma> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V order, V x) {
    return detail::math::polygamma(static_cast<int>(order), x);
  }
};

template <>
struct Gradient<op::Lbeta> {
  static constexpr auto rule = hana::make_basic_tuple(dy * detail::rule_node<op::LbetaSlope>(arg<0>, arg<1>),
                                                      dy* detail::rule_node<op::LbetaSlope>(arg<1>, arg<0>));
};

template <>
struct Kernel<op::Lbeta> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    return detail::math::lbeta(a, b);
  }
};

template <>
struct Gradient<op::LbetaSlope> {
  static constexpr auto rule = hana::make_basic_tuple(
      dy * (detail::rule_node<op::Trigamma>(arg<0>) - detail::rule_node<op::Trigamma>(arg<0> + arg<1>)),
      -(dy* detail::rule_node<op::Trigamma>(arg<0> + arg<1>)));
};

template <>
struct Kernel<op::LbetaSlope> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    return detail::math::lbeta_slope(a, b);
  }
};

}  // namespace loopgrad
