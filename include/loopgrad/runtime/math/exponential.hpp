// exp and the functions made from it.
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

/// Splits exp(Factor * x). `Short` takes log 2 in one part, so its error grows with |x|.
template <int Factor = 1, bool Short = false, Value V>
LOOPGRAD_MATH_INLINE inline Exponential<V> split_exp(V x) {
  using T = Element<V>;
  const V biased_rounder(rounder<V> + exponent_bias<V>);
  const V rounded = simd::fma(x, V(static_cast<T>(Factor / wide::ln_two)), biased_rounder);
  const V doublings = rounded - biased_rounder;
  V rest = x * V(Factor);
  if constexpr (Short) {
    rest = simd::fma(doublings, V(static_cast<T>(-wide::ln_two)), rest);
  } else {
    rest = simd::fma(doublings, V(-coefficients::ln_two<T>[1]),
                     simd::fma(doublings, V(-coefficients::ln_two<T>[0]), rest));
  }
  return {doublings, simd::fma(rest * rest, fast::polynomial(rest, coefficients::exp<T>), rest),
          from_bits<V>(fast::to_bits(rounded) << fraction_bits<V>)};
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
  if (simd::any(math::abs(x) > V(exp_normal_limit<V>))) [[unlikely]] {
    return fast::exp_of_extreme(x);
  }
  const Exponential<V> parts = fast::split_exp(x);
  // Both forms round as exp_of_any does, so a lane's result does not depend on its neighbours.
  return simd::has_fma ? simd::fma(parts.excess, parts.power, parts.power) : (parts.excess + V(1)) * parts.power;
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
  if (simd::any(large)) [[unlikely]] {
    return simd::select(large, fast::exp(x), moderate);
  }
  return moderate;
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V tanh(V x) {
  // From 20 on the result rounds to 1. The slope falls faster than the short reduction's error grows.
  const Exponential<V> parts = fast::split_exp<2, true>(fast::at_most(math::abs(x), V(20)));
  const V growth = simd::fma(parts.excess, parts.power, parts.power - V(1));
  return math::copysign(math::divide(growth, simd::fma(parts.excess, parts.power, parts.power + V(1))), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V sigmoid(V x) {
  const V small = fast::decay(x);
  // The numerator is `small` for a negative x and otherwise 1, with no branch on the sign to mispredict.
  return math::divide(fast::at_least(small, math::copysign(V(1), x)), small + V(1));
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V sigmoid_slope(V x) {
  const V small = fast::decay(x);
  return math::divide(small, simd::fma(small, small + V(2), V(1)));
}

}  // namespace fast

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V exp(V x) {
  if constexpr (Real<V>) {
    if (__builtin_is_constant_evaluated()) {
      return constant::exp(x);
    }
  }
  return fast::exp(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V expm1(V x) {
  if constexpr (Real<V>) {
    if (__builtin_is_constant_evaluated()) {
      return constant::expm1(x);
    }
  }
  return fast::expm1(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V tanh(V x) {
  if constexpr (Real<V>) {
    if (__builtin_is_constant_evaluated()) {
      return constant::tanh(x);
    }
  }
  return fast::tanh(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sigmoid(V x) {
  if constexpr (Real<V>) {
    if (__builtin_is_constant_evaluated()) {
      return constant::sigmoid(x);
    }
  }
  return fast::sigmoid(x);
}

/// sigmoid(x) * (1 - sigmoid(x)), accurate where sigmoid(x) has rounded to 1.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sigmoid_slope(V x) {
  if constexpr (Real<V>) {
    if (__builtin_is_constant_evaluated()) {
      return constant::sigmoid_slope(x);
    }
  }
  return fast::sigmoid_slope(x);
}

/// 1 - tanh(x)^2, accurate where tanh(x) has rounded to 1.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V tanh_slope(V x) {
  if constexpr (Real<V>) {
    if (__builtin_is_constant_evaluated()) {
      return constant::tanh_slope(x);
    }
  }
  return V(4) * fast::sigmoid_slope(x + x);
}

}  // namespace loopgrad::detail::math
