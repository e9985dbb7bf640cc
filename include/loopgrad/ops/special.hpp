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
  static constexpr auto trees(auto x, auto rate, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (-2 * rate * x * out), 0.0);
  }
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * (2 * std::numbers::inv_sqrtpi * detail::rule_node<op::Gaussian>(x, 1)));
  }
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * (-2 * std::numbers::inv_sqrtpi * detail::rule_node<op::Gaussian>(x, 1)));
  }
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
  static constexpr auto trees(auto x, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (-2 * detail::rule_node<op::ErfcxRate>(x) * out));
  }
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
  static constexpr auto trees(auto x, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (2 * out * (x + out) - 1));
  }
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
  static constexpr auto trees(auto x, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::ErfinvSlope>(out, 1 - detail::rule_node<op::Abs>(x)));
  }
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
  static constexpr auto trees(auto x, auto /*tails*/, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (2 * x * out), 0.0);
  }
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::Digamma>(x));
  }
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
  static constexpr auto trees(auto x, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (out * detail::rule_node<op::Digamma>(x)));
  }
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::Trigamma>(x));
  }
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::Polygamma>(2, x));
  }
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
  static constexpr auto trees(auto order, auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(0.0, d_out * detail::rule_node<op::Polygamma>(order + 1, x));
  }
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
  static constexpr auto trees(auto a, auto b, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::LbetaSlope>(a, b),
                                  d_out * detail::rule_node<op::LbetaSlope>(b, a));
  }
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
  static constexpr auto trees(auto a, auto b, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * (detail::rule_node<op::Trigamma>(a) - detail::rule_node<op::Trigamma>(a + b)),
                                  -(d_out * detail::rule_node<op::Trigamma>(a + b)));
  }
};

template <>
struct Kernel<op::LbetaSlope> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    return detail::math::lbeta_slope(a, b);
  }
};

}  // namespace loopgrad
