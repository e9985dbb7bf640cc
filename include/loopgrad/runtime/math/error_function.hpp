// erf and its kin, most of them from one approximation of erfcx(x) = exp(x^2) erfc(x). xsimd 8.1 has only erf and erfc.
// Its erf of floats takes over twice the time of this one, and the others lose up to half of their digits in the tail.
#pragma once

#include <cmath>
#include <loopgrad/runtime/math/constant_special.hpp>
#include <loopgrad/runtime/math/logarithm.hpp>
#include <loopgrad/runtime/math/special_coefficients.hpp>
#include <loopgrad/runtime/math/twofold.hpp>

namespace loopgrad::detail::math {
namespace fast {

/// From here on, exp(-x^2 / 2) is 0.
inline constexpr float gaussian_limit = 40;

/// Maps x >= 0 to [-1, 1].
template <Value V>
LOOPGRAD_MATH_INLINE inline V fold_half_line(V x) {
  return simd::fma(math::divide(x, x + V(4)), V(2), V(-1));
}

/// (1 + excess) erfcx(x), for a finite x >= 0. Taking the factor in saves two roundings.
template <Value V>
LOOPGRAD_MATH_INLINE inline V erfcx_of_positive(Twofold<V> x, V excess) {
  const V reciprocal = math::divide(V(1), x.high + V(0.5F));
  const V half = reciprocal * V(0.5F);
  // What the reciprocal lost to two roundings, as a share of it.
  const Twofold<V> share = fast::product(x, reciprocal);
  const V lost = ((V(1) - share.high) - half) - share.low;
  const V shape = fast::polynomial(fast::fold_half_line(x.high), coefficients::erfcx<Element<V>>);
  const V own_excess = simd::fma(share.high, shape, lost);
  return simd::fma(simd::fma(own_excess, excess + V(1), excess), half, half);
}

/// exp(-rate x^2), for a rate of 1, 1/2 or -1. exp would magnify the square's rounding by the size of the square.
template <Value V>
LOOPGRAD_MATH_INLINE inline V gaussian(V x, V rate) {
  const V size = fast::at_most(math::abs(x), V(gaussian_limit));
  const Twofold<V> exponent = fast::exact_product(size, -rate * size);
  const V leading = fast::exp(exponent.high);
  return simd::fma(fast::at_most(leading, V(std::numeric_limits<Element<V>>::max())), exponent.low, leading);
}

/// |x| / sqrt(2).
template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> standardised(V x) {
  return fast::product(fast::twofold<V>(1 / wide::root_two), math::abs(x));
}

/// erfc(|x|), or with `IsNormal`, normal_cdf(-|x|).
template <bool IsNormal, Value V>
LOOPGRAD_MATH_INLINE inline V upper_tail(V x) {
  const V size = fast::at_most(math::abs(x), V(gaussian_limit));
  const Twofold<V> exponent = fast::exact_product(size, size * V(IsNormal ? -0.5F : -1));
  const Exponential<V> parts = fast::split_exp(fast::at_least(exponent.high, V(-exp_limit<V>)));
  const V excess = simd::fma(parts.excess + V(1), exponent.low, parts.excess);
  const V scaled = fast::erfcx_of_positive(IsNormal ? fast::standardised(size) : Twofold<V>{size, V(0)}, excess);
  if (!simd::any(exponent.high < V(-exp_normal_limit<V> + 1))) [[likely]]
    return scaled * (parts.power * V(IsNormal ? 0.5F : 1));
  return fast::scale(simd::select(exponent.high < V(-exp_limit<V>), V(0), scaled), parts.doublings - V(IsNormal));
}

template <Value V>
V erfcx(V x) {
  const V of_size = fast::erfcx_of_positive({math::abs(x), V(0)}, V(0));
  const V of_positive = simd::select(math::abs(x) == V(infinity<Element<V>>), V(0), of_size);
  if (!simd::any(x < V(0))) return of_positive;
  return simd::select(x < V(0), simd::fma(fast::gaussian(x, V(-1)), V(2), -of_positive), of_positive);
}

template <Value V>
V erfcx_rate(V x) {
  using T = Element<V>;
  const V size = fast::at_most(math::abs(x), V(std::numeric_limits<T>::max()));
  const V excess = fast::polynomial(fast::fold_half_line(size), coefficients::erfcx_rate<T>);
  const V of_positive = math::divide(simd::fma(excess, V(0.5F), V(0.5F)), math::abs(x) + V(0.875F));
  if (!simd::any(x < V(0))) return of_positive;
  return simd::select(x < V(0), math::divide(V(static_cast<T>(1 / wide::root_pi)), fast::erfcx(x)) - x, of_positive);
}

/// normal_cdf(-|x|) exp(x^2 / 2), for a finite x.
template <Value V>
LOOPGRAD_MATH_INLINE inline V scaled_normal_tail(V x) {
  return V(0.5F) * fast::erfcx_of_positive(fast::standardised(x), V(0));
}

template <Value V>
V log_normal_cdf(V x) {
  // Beyond this the square overflows, whatever is added to it.
  const V scaled = fast::scaled_normal_tail(fast::at_most(math::abs(x), V(2 * constant::root_of_overflow<Element<V>>)));
  const auto is_upper = x > V(0);
  const V tail = scaled * fast::gaussian(x, V(0.5F));
  // One logarithm serves both sides.
  const Twofold<V> below = fast::select(is_upper, fast::ordered_sum(V(1), -tail), {scaled, V(0)});
  const V logarithm = fast::log_of_normal(below.high, math::divide(below.low, below.high));
  return simd::select(is_upper, math::copysign(logarithm, V(-1)), simd::fma(x * V(-0.5F), x, logarithm));
}

template <Value V>
V log_normal_cdf_slope(V x) {
  using T = Element<V>;
  const V scaled = fast::scaled_normal_tail(fast::at_most(math::abs(x), V(T{0x1p40})));
  const auto is_upper = x > V(0);
  const V bell = simd::select(is_upper, fast::gaussian(x, V(0.5F)), V(1));
  const V below = simd::select(is_upper, simd::fma(-scaled, bell, V(1)), scaled);
  const V slope = fast::quotient(fast::twofold<V>(1 / (wide::root_two * wide::root_pi)), {below, V(0)}) * bell;
  return simd::select(x < V(T{-0x1p40}), -x, slope);
}

}  // namespace fast

template <Real T>
constexpr T erf(T x) {
  return __builtin_is_constant_evaluated() ? constant::erf(x) : std::erf(x);
}

/// As the sine of an angle, whose tangent one short polynomial gives for the whole line.
template <RealBatch V>
  requires is_single<V>
LOOPGRAD_MATH_INLINE inline V erf(V x) {
  const V bounded = fast::at_least(fast::at_most(x, V(4.5F)), V(-4.5F));
  const V tangent = simd::fma(bounded, fast::fine_polynomial(bounded * bounded, coefficients::erf_tangent), bounded);
  return math::divide(tangent, fast::sqrt(simd::fma(tangent, tangent, V(1))));
}

template <RealBatch V>
LOOPGRAD_MATH_INLINE inline V erf(V x) {
  // From here on, erf rounds to 1.
  const V size = fast::at_most(math::abs(x), V(6));
  const V near_zero = simd::fma(size, fast::fine_polynomial(x * x, coefficients::erf), size);
  // Subtracted from 1, the tail needs few digits, so it can do without an exponential.
  const V root = fast::repeated_square<4>(fast::fine_polynomial(size - V(1), coefficients::erfc_root));
  return math::copysign(simd::select(size < V(1), near_zero, simd::fma(-root, root, V(1))), x);
}

template <Real T>
constexpr T erfc(T x) {
  return __builtin_is_constant_evaluated() ? constant::erfc(x) : std::erfc(x);
}

template <RealBatch V>
LOOPGRAD_MATH_INLINE inline V erfc(V x) {
  const V tail = fast::upper_tail<false>(x);
  return simd::select(x < V(0), V(2) - tail, tail);
}

/// exp(-rate x^2), for a rate of 1 or 1/2.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V gaussian(V x, V rate) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::gaussian(x, rate);
  return fast::gaussian(x, rate);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V erfcx(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::erfcx(x);
  return fast::erfcx(x);
}

/// 1 / (sqrt(pi) erfcx(x)) - x, without the cancellation. The slope of erfcx is -2 erfcx(x) times this.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V erfcx_rate(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::erfcx_rate(x);
  return fast::erfcx_rate(x);
}

template <Value V>
constexpr V normal_cdf(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::normal_cdf(x);
  const V tail = fast::upper_tail<true>(x);
  return simd::select(x > V(0), V(1) - tail, tail);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V log_normal_cdf(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::log_normal_cdf(x);
  return fast::log_normal_cdf(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V log_normal_cdf_slope(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::log_normal_cdf_slope(x);
  return fast::log_normal_cdf_slope(x);
}

/// The slope of erfinv where its value is x, given tails = erfc(|x|). exp(x^2) would magnify the rounding of x.
template <Value V>
constexpr V erfinv_slope(V x, V tails) {
  const V scaled = math::multiply(math::erfcx(math::abs(x)), V(static_cast<Element<V>>(wide::root_pi / 2)));
  return simd::select(tails == V(0), V(infinity<Element<V>>), math::divide(scaled, tails));
}

}  // namespace loopgrad::detail::math
