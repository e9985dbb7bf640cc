// exp, exp2 and expm1.
#pragma once

#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/coefficients.hpp>
#include <loopgrad/runtime/math/constant.hpp>
#include <loopgrad/runtime/math/primitives.hpp>

namespace loopgrad::detail::math {
namespace fast {

/// exp(x) is 2^doublings * (1 + excess).
template <Value V>
struct Exponential {
  V doublings;
  V excess;
  /// 2^doublings, where that is a normal number.
  V power;
};

/// Up to here in magnitude, exp is a normal number.
template <Value V>
inline constexpr Element<V> exp_normal_limit = is_single<V> ? 87 : 708;

/// From here on in magnitude, exp is 0 or infinite.
template <Value V>
inline constexpr Element<V> exp_limit = is_single<V> ? 105 : 746;

/// Adding this rounds a small number to an integer n, and leaves the exponent field of 2^n in the low bits.
template <Value V>
inline constexpr Element<V> biased_rounder = rounder<V> + exponent_bias<V>;

/// 2^n exp(rest), where `rounded` is n and the biased rounder.
template <Value V>
LOOPGRAD_MATH_INLINE inline Exponential<V> exponential(V rounded, V rest) {
  return {rounded - V(biased_rounder<V>),
          simd::fma(rest * rest, fast::polynomial(rest, coefficients::exp<Element<V>>), rest),
          from_bits<V>(fast::to_bits(rounded) << fraction_bits<V>)};
}

/// Splits exp(Factor * x).
template <int Factor = 1, Value V>
LOOPGRAD_MATH_INLINE inline Exponential<V> split_exp(V x) {
  using T = Element<V>;
  const V rounded = simd::fma(x, V(static_cast<T>(Factor / wide::ln_two)), V(biased_rounder<V>));
  const V doublings = rounded - V(biased_rounder<V>);
  const V rest = simd::fma(doublings, V(-coefficients::ln_two<T>[1]),
                           simd::fma(doublings, V(-coefficients::ln_two<T>[0]), x * V(Factor)));
  return fast::exponential(rounded, rest);
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V exp_of_any(V x) {
  const Exponential<V> parts = fast::split_exp(fast::at_least(fast::at_most(x, V(exp_limit<V>)), V(-exp_limit<V>)));
  // Processors are slow to underflow, so a result of 0 is chosen, not computed.
  return fast::scale(simd::select(x < V(-exp_limit<V>), V(0), parts.excess + V(1)), parts.doublings);
}

template <Real T>
[[gnu::cold, gnu::noinline, gnu::const]] T exp_of_extreme(T x) {
  return fast::exp_of_any(x);
}

/// Stays inline, because batches often hold -infinity or a very negative logit.
template <RealBatch V>
LOOPGRAD_MATH_INLINE inline V exp_of_extreme(V x) {
  return fast::exp_of_any(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V exp(V x) {
  if (simd::any(math::abs(x) > V(exp_normal_limit<V>))) [[unlikely]]
    return fast::exp_of_extreme(x);
  const Exponential<V> parts = fast::split_exp(x);
  // Both forms round as exp_of_any does, so a lane's result does not depend on its neighbours.
  return simd::has_fma ? simd::fma(parts.excess, parts.power, parts.power) : (parts.excess + V(1)) * parts.power;
}

/// Where the result is a normal number.
template <Value V>
LOOPGRAD_MATH_INLINE inline V exp2(V x) {
  const V rounded = x + V(biased_rounder<V>);
  const V fraction = x - (rounded - V(biased_rounder<V>));
  const Exponential<V> parts = fast::exponential(rounded, fraction * V(static_cast<Element<V>>(wide::ln_two)));
  return (parts.excess + V(1)) * parts.power;
}

/// exp(-|x|).
template <Value V>
LOOPGRAD_MATH_INLINE inline V decay(V x) {
  return fast::exp(math::copysign(x, V(-1)));
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V expm1(V x) {
  const auto large = x > V(exp_normal_limit<V>);
  const Exponential<V> parts = fast::split_exp(fast::at_least(x, V(-40)));
  const V moderate = math::copysign(simd::fma(parts.excess, parts.power, parts.power - V(1)), x);
  if (simd::any(large)) [[unlikely]]
    return simd::select(large, fast::exp(x), moderate);
  return moderate;
}

}  // namespace fast

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V exp(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::exp(x);
  return fast::exp(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V expm1(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::expm1(x);
  return fast::expm1(x);
}

}  // namespace loopgrad::detail::math
