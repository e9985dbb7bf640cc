// The error and gamma functions of finite arguments in long double.
#pragma once

#include <loopgrad/runtime/math/wide.hpp>

namespace loopgrad::detail::math::wide {

inline constexpr Wide root_pi = 1.77245385090551602729816748334114518L;
inline constexpr Wide root_two = 1.41421356237309504880168872420969808L;
inline constexpr Wide half_ln_two_pi = 0.918938533204672741780329736405617640L;

constexpr Wide erf_coefficient(int k) { return k == 0 ? 2 / root_pi : erf_coefficient(k - 1) * 2 / (2 * k + 1); }

/// For |x| <= 2. Every term is positive, so nothing cancels.
template <Extended W>
constexpr W erf_near_zero(W x) {
  return x * wide::exp(-x * x) * series<erf_coefficient, 34>(x * x);
}

/// x * erfcx_rate(x) for x >= 1.5, by the even part of Laplace's continued fraction.
template <Extended W>
constexpr W erfc_fraction(W x) {
  const W square = x * x;
  W tail = 0;
  for (int k = 6 + static_cast<int>(130 / square); k > 0; --k) tail = k * (k - 0.5L) / (square + 2 * k + 0.5L - tail);
  return 0.5L - tail;
}

/// erfc(x) * exp(x^2), for x >= -30.
template <Extended W>
constexpr W scaled_erfc(W x) {
  if (x >= 1.5L) return x / (root_pi * (x * x + erfc_fraction(x)));
  return x > -1.5L ? wide::exp(x * x) * (1 - erf_near_zero(x)) : 2 * wide::exp(x * x) - scaled_erfc(-x);
}

/// For x >= 1.5, infinity included.
template <Extended W>
constexpr W erfc_tail(W x) {
  return x > 30 ? 0 : wide::exp(-x * x) * scaled_erfc(x);
}

/// B(2), B(4), ...
inline constexpr Wide bernoulli[] = {1.0L / 6,       -1.0L / 30, 1.0L / 42,      -1.0L / 30,     5.0L / 66,
                                     -691.0L / 2730, 7.0L / 6,   -3617.0L / 510, 43867.0L / 798, -174611.0L / 330};

/// From here on the asymptotic series reach full precision with those ten numbers.
inline constexpr int asymptotic_from = 10;

/// The sum of (x + k)^-s over k >= 0, for x > 0, by the Euler-Maclaurin formula. For s = 1 it is -digamma(x).
template <Extended W>
constexpr W hurwitz_zeta(int s, W x) {
  W sum = 0;
  for (; x < asymptotic_from + s; x += 1) sum += integer_power(1 / x, s);
  const W inverse = 1 / x;
  const W power = integer_power(inverse, s);
  W factor = power * inverse * s / 2;
  W correction = power / 2;
  for (int k = 1; const W number : bernoulli) {
    correction += number * factor;
    factor *= inverse * inverse * (W{1} * (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2)));
    ++k;
  }
  return sum + correction + (s == 1 ? -wide::log(x) : power * x / (s - 1));
}

template <Extended W>
constexpr W lgamma_coefficient(int k) {
  return (k % 2 == 0 ? -1 : 1) * hurwitz_zeta(k + 1, W{2}) / (k + 1);
}

constexpr Wide stirling_coefficient(int k) { return bernoulli[k] / ((2 * k + 1) * (2 * k + 2)); }

/// lgamma(2 + x) for |x| <= 0.5, as a Taylor series: it keeps its relative accuracy at the zeros, 1 and 2.
template <Extended W>
constexpr W lgamma_near_two(W x) {
  return x * series<lgamma_coefficient<W>, 30>(x);
}

/// For x > -0.5 other than 0.
template <Extended W>
constexpr W lgamma(W x) {
  if (x < 1.5L)
    return x < 0.5L ? lgamma_near_two(x) - wide::log(abs(x)) - wide::log1p(x) : lgamma_near_two(x - 1) - wide::log(x);
  if (x >= asymptotic_from)
    return (x - 0.5L) * wide::log(x) - x + half_ln_two_pi + series<stirling_coefficient, 10>(1 / x / x) / x;
  W product = 1;
  for (; x > 2.5L; x -= 1) product *= x - 1;
  return lgamma_near_two(x - 2) + wide::log(product);
}

}  // namespace loopgrad::detail::math::wide
