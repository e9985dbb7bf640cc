// tanh and sigmoid. Their values round to 1 long before their slopes vanish, so a slope cannot come from the value.
// Both can come from one number, the core, which holds the costly exponential. The value has the same bits either way.
#pragma once

#include <limits>
#include <loopgrad/runtime/math/exponential.hpp>

namespace loopgrad::detail::math {
namespace fast {

/// exp(-|x|), with the sign of x.
template <Value V>
LOOPGRAD_MATH_INLINE inline V sigmoid_core(V x) {
  return math::with_sign(fast::decay(x), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V sigmoid_of_core(V core) {
  const V small = math::abs(core);
  // The numerator is `small` for a negative x and otherwise 1, with no branch on the sign to mispredict.
  return math::divide(fast::at_least(small, math::copysign(V(1), core)), small + V(1));
}

/// Takes the core's magnitude.
template <Value V>
LOOPGRAD_MATH_INLINE inline V sigmoid_slope_of_decay(V small) {
  return math::divide(small, simd::fma(small, small + V(2), V(1)));
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V tanh_slope(V x) {
  return V(4) * fast::sigmoid_slope_of_decay(fast::decay(x + x));
}

/// From here on, tanh rounds to 1.
inline constexpr float tanh_limit = 20;
/// The core of tanh is its growth, which stays below this.
inline constexpr float most_tanh_growth = 0x1p60F;
/// Beyond the limit the core is the excess of |x|, times this. Even one ulp of excess is then more than any growth.
template <Value V>
inline constexpr Element<V> tanh_excess_scale = most_tanh_growth / std::numeric_limits<Element<V>>::epsilon();

/// expm1(2 |x|), up to the limit.
template <Value V>
LOOPGRAD_MATH_INLINE inline V tanh_growth(V x) {
  const Exponential<V> parts = fast::split_exp<2>(fast::at_most(math::abs(x), V(tanh_limit)));
  return simd::fma(parts.excess, parts.power, parts.power - V(1));
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V tanh(V x) {
  const V growth = fast::tanh_growth(x);
  return math::with_sign(math::divide(growth, growth + V(2)), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V tanh_core(V x) {
  constexpr Element<V> scale = tanh_excess_scale<V>;
  const V excess = simd::fma(fast::at_most(math::abs(x), V(exp_limit<V>)), V(scale), V(-tanh_limit * scale));
  return math::with_sign(fast::at_least(fast::tanh_growth(x), excess), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V tanh_of_core(V core) {
  return math::divide(core, math::abs(core) + V(2));
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V tanh_slope_of_core(V core) {
  const V growth = math::abs(core);
  const V complement = math::divide(V(2), growth + V(2));
  const V slope = complement * (V(2) - complement);
  if (const auto beyond = growth > V(most_tanh_growth); simd::any(beyond)) [[unlikely]] {
    // Only the slope's numerator is left, since its denominator has rounded to 1.
    const V exponent = simd::fma(growth, V(-2 / tanh_excess_scale<V>), V(-2 * tanh_limit));
    return simd::select(beyond, V(4) * fast::exp_of_extreme(exponent), slope);
  }
  return slope;
}

}  // namespace fast

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V tanh(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::tanh(x);
  return fast::tanh(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sigmoid(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::sigmoid(x);
  return fast::sigmoid_of_core(fast::sigmoid_core(x));
}

/// sigmoid(x) * (1 - sigmoid(x)), accurate where sigmoid(x) has rounded to 1.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sigmoid_slope(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::sigmoid_slope(x);
  return fast::sigmoid_slope_of_decay(fast::decay(x));
}

/// 1 - tanh(x)^2, accurate where tanh(x) has rounded to 1.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V tanh_slope(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::tanh_slope(x);
  return fast::tanh_slope(x);
}

// In a constant expression a core is the argument itself, which keeps the accuracy of `constant`.

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V tanh_core(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return x;
  return fast::tanh_core(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V tanh_of_core(V core) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::tanh(core);
  return fast::tanh_of_core(core);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V tanh_slope_of_core(V core) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::tanh_slope(core);
  return fast::tanh_slope_of_core(core);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sigmoid_core(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return x;
  return fast::sigmoid_core(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sigmoid_of_core(V core) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::sigmoid(core);
  return fast::sigmoid_of_core(core);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sigmoid_slope_of_core(V core) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::sigmoid_slope(core);
  return fast::sigmoid_slope_of_decay(math::abs(core));
}

}  // namespace loopgrad::detail::math
