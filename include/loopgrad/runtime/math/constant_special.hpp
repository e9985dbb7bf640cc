// The error and gamma functions as constant expressions, in the manner of constant.hpp.
#pragma once

#include <cstdint>
#include <loopgrad/runtime/math/constant.hpp>
#include <loopgrad/runtime/math/wide_special.hpp>

namespace loopgrad::detail::math::constant {

template <Real T>
constexpr T erf(T x) {
  if (__builtin_isnan(x)) return x;
  const WideFor<T> magnitude = math::abs(x);
  return math::copysign(static_cast<T>(magnitude < 2 ? wide::erf_near_zero(magnitude) : 1 - wide::erfc_tail(magnitude)),
                        x);
}

template <Real T>
constexpr T erfc(T x) {
  if (__builtin_isnan(x)) return x;
  return static_cast<T>(x > 1.5F ? wide::erfc_tail(WideFor<T>{x})
                        : x < -2 ? 2 - wide::erfc_tail(WideFor<T>{-x})
                                 : 1 - wide::erf_near_zero(WideFor<T>{x}));
}

template <Real T>
constexpr T erfcx(T x) {
  if (!(x > -27 && x < infinity<T>)) return __builtin_isnan(x) ? x : x < 0 ? infinity<T> : 0;
  return narrow<T>(wide::scaled_erfc(WideFor<T>{x}));
}

template <Real T>
constexpr T erfcx_rate(T x) {
  if (!(x > -27 && x < infinity<T>)) return x > 0 ? 0 : -x;
  if (x >= 1.5F) return static_cast<T>(wide::erfc_fraction(WideFor<T>{x}) / x);
  return static_cast<T>(1 / (wide::root_pi * wide::scaled_erfc(WideFor<T>{x})) - x);
}

template <Real T>
constexpr T gaussian(T x, T rate) {
  return __builtin_isnan(x) ? x : static_cast<T>(wide::exp(-WideFor<T>{x} * x * rate));
}

/// normal_cdf(-|x|).
template <Real T>
constexpr Wide normal_tail(T x) {
  const WideFor<T> size = math::abs(x);
  return size > 40 ? 0 : wide::exp(-size * size / 2) * wide::scaled_erfc(size / wide::root_two) / 2;
}

template <Real T>
constexpr T normal_cdf(T x) {
  return __builtin_isnan(x) ? x : static_cast<T>(x > 0 ? 1 - constant::normal_tail(x) : constant::normal_tail(x));
}

template <Real T>
constexpr T log_normal_cdf(T x) {
  if (!(x > -infinity<T>)) return x;
  if (x > 0) return static_cast<T>(wide::log1p(-constant::normal_tail(x)));
  return narrow<T>(wide::log(wide::scaled_erfc(-x / wide::root_two) / 2) - WideFor<T>{x} * x / 2);
}

template <Real T>
constexpr T log_normal_cdf_slope(T x) {
  if (!(x > -infinity<T> && x < 40)) return x > 0 ? 0 : -x;
  if (x <= 0) return narrow<T>(wide::root_two / (wide::root_pi * wide::scaled_erfc(-x / wide::root_two)));
  const WideFor<T> density = wide::exp(-WideFor<T>{x} * x / 2) / (wide::root_two * wide::root_pi);
  return static_cast<T>(density / (1 - constant::normal_tail(x)));
}

template <Real T>
constexpr bool is_pole_of_gamma(T x) {
  return x <= 0 && math::floor(x) == x;
}

/// log |gamma(x)| for a finite x that is no pole.
template <Real T>
constexpr Wide log_gamma(T x) {
  if (x > -0.5F) return wide::lgamma(WideFor<T>{x});
  // Euler's reflection formula.
  const std::int64_t quarter_turns = wide::nearest(2 * WideFor<T>{x});
  const WideFor<T> sine = wide::sine(quarter_turns, (x - quarter_turns / WideFor<T>{2}) * wide::pi);
  return wide::log(wide::pi / wide::abs(sine * x)) - wide::lgamma(WideFor<T>{-x});
}

template <Real T>
constexpr T lgamma(T x) {
  if (!math::isfinite(x) || constant::is_pole_of_gamma(x)) return __builtin_isnan(x) ? x : infinity<T>;
  return narrow<T>(constant::log_gamma(x));
}

template <Real T>
constexpr T tgamma(T x) {
  if (x == 0 || x == infinity<T>) return math::copysign(infinity<T>, x);
  if (__builtin_isnan(x) || constant::is_pole_of_gamma(x)) return not_a_number<T>;
  const T size = narrow<T>(wide::exp(constant::log_gamma(x)));
  return x < 0 && wide::nearest(math::floor(x)) % 2 != 0 ? -size : size;
}

template <Real T>
constexpr T polygamma(int order, T x) {
  // The factorial of a larger order overflows a double.
  if (order < 0 || order > 170 || __builtin_isnan(x) || x == -infinity<T>) return not_a_number<T>;
  if (x == infinity<T>) return order == 0 ? x : 0;
  const int power = order + 1;
  const int parity = power % 2 == 0 ? 1 : -1;
  const WideFor<T> above_pole = x > 0 ? WideFor<T>{x} : WideFor<T>{x} - math::floor(x);
  if (above_pole == 0) return parity == 1 ? infinity<T> : x == 0 ? math::copysign(infinity<T>, -x) : not_a_number<T>;
  const WideFor<T> below_pole = x > 0 ? 1 : (WideFor<T>{math::floor(x)} + 1) - x;
  const WideFor<T> distance = above_pole < below_pole ? above_pole : below_pole;
  if ((wide::exponent(static_cast<double>(distance)) + 1) * power <= -1024)
    return parity == 1 || below_pole < above_pole ? infinity<T> : -infinity<T>;
  WideFor<T> sum = wide::hurwitz_zeta(power, above_pole);
  if (x < 0) {
    // The terms with x + k < 0 are the difference of two sums over positive numbers.
    sum =
        (sum + parity * wide::hurwitz_zeta(power, below_pole)) - parity * wide::hurwitz_zeta(power, 1 - WideFor<T>{x});
  }
  return narrow<T>(parity * wide::factorial(order) * sum);
}

template <Real T>
constexpr T digamma(T x) {
  // Next to the positive zero the sum cancels, so take the first terms of the Taylor series there.
  const WideFor<T> offset = math::abs(x) < 2 ? (x - WideFor<T>{0x1.762d86356be3fp+0}) - 0x1.b86a722197829p-54 : 1;
  if (wide::abs(offset) > 0x1p-9) return constant::polygamma(0, x);
  WideFor<T> sum = 0;
  for (int power = 7; power > 0; --power) sum = offset * (wide::hurwitz_zeta(power + 1, x - offset) - sum);
  return static_cast<T>(sum);
}

template <Real T>
constexpr T trigamma(T x) {
  return constant::polygamma(1, x);
}

}  // namespace loopgrad::detail::math::constant
