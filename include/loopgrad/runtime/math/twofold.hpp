// Numbers of about twice the precision, for the steps whose rounding a later step would magnify.
#pragma once

#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/primitives.hpp>

namespace loopgrad::detail::math::fast {

/// high + low, where low is far the smaller.
template <Value V>
struct Twofold {
  V high;
  V low;
};

template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> twofold(long double x) {
  const auto high = static_cast<Element<V>>(x);
  return {V(high), V(static_cast<Element<V>>(x - high))};
}

template <Value V, class Mask>
LOOPGRAD_MATH_INLINE inline Twofold<V> select(Mask mask, Twofold<V> a, Twofold<V> b) {
  return {simd::select(mask, a.high, b.high), simd::select(mask, a.low, b.low)};
}

/// Exact if `larger` is 0, or has no smaller an exponent.
template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> ordered_sum(V larger, V smaller) {
  const V sum = larger + smaller;
  return {sum, smaller - (sum - larger)};
}

template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> exact_sum(V a, V b) {
  const V sum = a + b;
  const V part_of_b = sum - a;
  return {sum, (a - (sum - part_of_b)) + (b - part_of_b)};
}

/// The first half of the digits. Unlike the usual multiplication, a mask cannot overflow.
template <Value V>
LOOPGRAD_MATH_INLINE inline V leading_half(V x) {
  return from_bits<V>(fast::to_bits(x) & ~Word<V>{0} << (fraction_bits<V> / 2 + 1));
}

/// Exact but for underflow. Without a fused multiply-add, one double must have at most 26 digits for the last bit.
template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> exact_product(V a, V b) {
  const V product = a * b;
  if constexpr (simd::has_fma) {
    return {product, simd::fma(a, b, -product)};
  } else {
    const V head_of_a = fast::leading_half(a);
    const V head_of_b = fast::leading_half(b);
    const V tail_of_b = b - head_of_b;
    return {product, ((head_of_a * head_of_b - product) + head_of_a * tail_of_b) + (a - head_of_a) * head_of_b +
                         (a - head_of_a) * tail_of_b};
  }
}

template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> product(Twofold<V> a, V b) {
  const Twofold<V> leading = fast::exact_product(a.high, b);
  return {leading.high, simd::fma(a.low, b, leading.low)};
}

template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> product(Twofold<V> a, Twofold<V> b) {
  const Twofold<V> leading = fast::product(a, b.high);
  return {leading.high, simd::fma(a.high, b.low, leading.low)};
}

/// a / b, where `reciprocal` is 1 / b.high.
template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> quotient(Twofold<V> a, Twofold<V> b, V reciprocal) {
  const V estimate = a.high * reciprocal;
  const Twofold<V> back = fast::product(b, estimate);
  return {estimate, ((a.high - back.high) + (a.low - back.low)) * reciprocal};
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V rounded(Twofold<V> x) {
  return x.high + x.low;
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V quotient(Twofold<V> a, Twofold<V> b) {
  return fast::rounded(fast::quotient(a, b, math::divide(V(1), b.high)));
}

}  // namespace loopgrad::detail::math::fast
