// The gamma function, its logarithm and that one's derivatives. The kernels serve positive arguments. xsimd 8.1 has no
// digamma, and its lgamma is thousands of ulp off next to 1.
#pragma once

#include <cmath>
#include <loopgrad/runtime/math/constant_special.hpp>
#include <loopgrad/runtime/math/logarithm.hpp>
#include <loopgrad/runtime/math/power.hpp>
#include <loopgrad/runtime/math/special_coefficients.hpp>

namespace loopgrad::detail::math {
namespace fast {

/// The polynomials of lgamma and digamma serve from `near_from` to `near_to`, in powers of x - `near_centre`.
inline constexpr float near_from = 0.75F;
inline constexpr float near_centre = 1.625F;
inline constexpr float near_to = 2.5F;

/// Below this, the terms of Stirling's formula cancel.
inline constexpr int stirling_from = 8;

/// lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2.
template <Value V>
LOOPGRAD_MATH_INLINE inline V stirling_rest(V x) {
  const V inverse = math::divide(V(1), x);
  return inverse * fast::polynomial(inverse * inverse, coefficients::stirling<Element<V>>);
}

/// gamma(x) is exp(logarithm) times `factor`, or below `near_from`, over it.
template <Value V>
struct ShiftedGamma {
  V logarithm;
  V factor;
};

/// For x below `stirling_from`.
template <Value V>
LOOPGRAD_MATH_INLINE inline ShiftedGamma<V> shift_gamma(V x) {
  const auto is_low = x < V(near_from);
  V steps = simd::select(is_low, V(-1), V(0));
  V factor = simd::select(is_low, x, V(1));
#pragma GCC unroll 6
  for (int step = 1; step < stirling_from - 1; ++step) {
    const V count(static_cast<Element<V>>(step));
    const auto is_high = x > count + V(near_to - 1);
    steps = simd::select(is_high, count, steps);
    factor = simd::select(is_high, factor * (x - count), factor);
  }
  const V zeros = (x - (steps + V(1))) * (x - (steps + V(2)));
  return {zeros * fast::fine_polynomial(x - (steps + V(near_centre)), coefficients::lgamma<Element<V>>), factor};
}

template <Value V>
V lgamma_of_positive(V x) {
  const auto is_large = x >= V(stirling_from);
  ShiftedGamma<V> shifted{x, x};
  if (!simd::all(is_large)) shifted = fast::shift_gamma(x);
  const V logarithm = fast::log_of_normal(simd::select(is_large, x, shifted.factor), V(0));
  const V of_small = shifted.logarithm + simd::select(x < V(near_from), -logarithm, logarithm);
  if (!simd::any(is_large)) return of_small;
  const V rest = fast::stirling_rest(x) + V(static_cast<Element<V>>(wide::half_ln_two_pi - 0.5L));
  return simd::select(is_large, simd::fma(x - V(0.5F), logarithm - V(1), rest), of_small);
}

/// From here on, gamma is too close to overflow for `fine_exp`.
template <Value V>
inline constexpr Element<V> gamma_limit = is_single<V> ? 34 : 171;

template <Value V>
V gamma_of_positive(V x) {
  // Stirling's formula does not cancel in twice the precision, and nor does the shift up to where it serves.
  Twofold<V> shifted{x, V(0)};
  Twofold<V> divisor{V(1), V(0)};
  for (int step = 1; step <= stirling_from && simd::any(shifted.high < V(stirling_from)); ++step) {
    const auto is_small = shifted.high < V(stirling_from);
    divisor = fast::select(is_small, fast::product(divisor, shifted), divisor);
    shifted = fast::select(is_small, fast::exact_sum(x, V(static_cast<Element<V>>(step))), shifted);
  }
  const Twofold<V> logarithm = fast::fine_log(shifted.high);
  const Twofold<V> leading = fast::product({logarithm.high - V(1), logarithm.low}, shifted.high - V(0.5F));
  const Twofold<V> offset = fast::twofold<V>(wide::half_ln_two_pi - 0.5L);
  const Twofold<V> first = fast::ordered_sum(leading.high, offset.high);
  const V moved = shifted.low * (logarithm.high - V(0.0625F));
  const V rest = (first.low + leading.low) + (offset.low + moved) + fast::stirling_rest(shifted.high);
  return fast::quotient({fast::fine_exp(fast::ordered_sum(first.high, rest)), V(0)}, divisor);
}

/// log(x) - 1 / (2 x) - digamma(x), for x from `near_to` on.
template <Value V>
LOOPGRAD_MATH_INLINE inline V digamma_rest(V inverse) {
  return inverse * inverse * fast::polynomial(inverse * inverse, coefficients::digamma_tail<Element<V>>);
}

template <Value V>
V digamma_of_positive(V x) {
  using T = Element<V>;
  const V inverse = math::divide(V(1), x);
  const auto is_large = x > V(near_to);
  V result = x;
  if (simd::any(is_large))
    result = fast::log_of_normal(x, V(0)) - simd::fma(inverse, V(0.5F), fast::digamma_rest(inverse));
  if (simd::all(is_large)) return result;
  const auto is_low = x < V(near_from);
  const V step = simd::select(is_low, V(1), V(0));
  const V from_root = (x - (V(coefficients::digamma_root<T>[0]) - step)) - V(coefficients::digamma_root<T>[1]);
  const V ratio = fast::fine_polynomial(x - (V(near_centre) - step), coefficients::digamma<T>);
  return simd::select(is_large, result, simd::fma(from_root, ratio, simd::select(is_low, -inverse, V(0))));
}

template <Value V>
V trigamma_of_positive(V x) {
  const auto is_small = x < V(near_to);
  const V inverse = math::divide(V(1), simd::select(is_small, x + V(3), x));
  const V rest =
      simd::fma(inverse, fast::polynomial(inverse * inverse, coefficients::trigamma_tail<Element<V>>), V(0.5F));
  const V tail = simd::fma(inverse * inverse, rest, inverse);
  if (!simd::any(is_small)) return tail;
  const V further = math::divide(V(1), simd::fma(x, x + V(4), V(4))) + tail;
  const V nearer = math::divide(V(1), simd::fma(x, x + V(2), V(1))) + further;
  return simd::select(is_small, math::divide(math::divide(V(1), x), x) + nearer, tail);
}

}  // namespace fast

/// std::lgamma writes the global `signgam`, which would be a data race between threads.
template <Real T>
constexpr T lgamma(T x) {
#ifdef __GLIBC__
  if (!__builtin_is_constant_evaluated()) {
    int sign_of_gamma = 0;
    return static_cast<T>(::lgamma_r(x, &sign_of_gamma));
  }
#endif
  return constant::lgamma(x);
}

template <RealBatch V>
LOOPGRAD_MATH_INLINE inline V lgamma(V x) {
  return math::or_else<math::lgamma<Element<V>>>(fast::is_positive_normal(x), fast::lgamma_of_positive(x), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V tgamma(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::tgamma(x);
  const auto is_served = simd::both(x > V(0x1p-64F), x < V(fast::gamma_limit<V>));
  return math::or_else<constant::tgamma<Element<V>>>(is_served, fast::gamma_of_positive(x), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V digamma(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::digamma(x);
  return math::or_else<constant::digamma<Element<V>>>(fast::is_positive_normal(x), fast::digamma_of_positive(x), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V trigamma(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::trigamma(x);
  return math::or_else<constant::trigamma<Element<V>>>(x > V(0), fast::trigamma_of_positive(x), x);
}

/// The derivative of lgamma of order `order` + 1, for orders 0 to 170.
template <Real T>
constexpr T polygamma(int order, T x) {
  return constant::polygamma(order, x);
}

template <RealBatch V>
V polygamma(int order, V x) {
  return math::by_lane([order](Element<V> lane) { return constant::polygamma(order, lane); }, x);
}

}  // namespace loopgrad::detail::math
