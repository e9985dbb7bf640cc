// The normal distribution, and arithmetic on the logarithms of probabilities.
#pragma once

#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/ops/special.hpp>
#include <loopgrad/runtime/math.hpp>
#include <numbers>

namespace loopgrad {

/// The probability that a standard normal variable is below x.
LOOPGRAD_YIELDING_UNARY(normal_cdf, detail::map_reals<op::NormalCdf>)

/// log(normal_cdf(x)), accurate with its slope in both tails.
LOOPGRAD_YIELDING_UNARY(log_normal_cdf, detail::map_reals<op::LogNormalCdf>)

/// The inverse of `normal_cdf`.
LOOPGRAD_YIELDING_UNARY(normal_quantile, detail::map_reals<op::NormalQuantile>)

/// log(1 - exp(x)), for x < 0.
LOOPGRAD_YIELDING_UNARY(log1mexp, detail::map_reals<op::Log1mExp>)

/// x log(y), and 0 where x is 0, unless y is NaN.
LOOPGRAD_YIELDING_BINARY(xlogy, detail::map_reals<op::XLogY>)

template <>
struct Gradient<op::NormalCdf> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(
        d_out * (std::numbers::inv_sqrtpi / std::numbers::sqrt2 * detail::rule_node<op::Gaussian>(x, 0.5)));
  }
};

template <>
struct Kernel<op::NormalCdf> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::normal_cdf(x);
  }
};

template <>
struct Gradient<op::LogNormalCdf> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::LogNormalCdfSlope>(x));
  }
};

template <>
struct Kernel<op::LogNormalCdf> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::log_normal_cdf(x);
  }
};

template <>
struct Gradient<op::LogNormalCdfSlope> {
  static constexpr auto trees(auto x, auto out, auto d_out) {
    return hana::make_basic_tuple(
        d_out * (-std::numbers::sqrt2 * detail::rule_node<op::ErfcxRate>(-std::numbers::sqrt2 / 2 * x) * out));
  }
};

template <>
struct Kernel<op::LogNormalCdfSlope> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::log_normal_cdf_slope(x);
  }
};

/// `ErfinvSlope` divides by the two tails, so given one it doubles.
template <>
struct Gradient<op::NormalQuantile> {
  static constexpr auto trees(auto x, auto out, auto d_out) {
    return hana::make_basic_tuple(
        d_out * (std::numbers::sqrt2 * detail::rule_node<op::ErfinvSlope>(std::numbers::sqrt2 / 2 * out,
                                                                          detail::rule_node<op::Min>(x, 1 - x))));
  }
};

template <>
struct Kernel<op::NormalQuantile> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V u) {
    return detail::math::normal_quantile(u);
  }
};

template <>
struct Gradient<op::Log1mExp> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(-(d_out * (exp(x) / detail::with_positive_zero(-expm1(x)))));
  }
};

template <>
struct Kernel<op::Log1mExp> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::log1mexp(x);
  }
};

template <>
struct Gradient<op::XLogY> {
  static constexpr auto trees(auto x, auto y, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * log(y),
                                  where(x != 0 || y != 0, d_out * (x / detail::with_positive_zero(y)), 0));
  }
};

template <>
struct Kernel<op::XLogY> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x, V y) {
    return detail::math::xlogy(x, y);
  }
};

}  // namespace loopgrad
