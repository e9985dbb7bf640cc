// log and the functions made from it.
#pragma once

#include <limits>
#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/coefficients.hpp>
#include <loopgrad/runtime/math/constant.hpp>
#include <loopgrad/runtime/math/exponential.hpp>
#include <loopgrad/runtime/math/primitives.hpp>

namespace loopgrad::detail::math {
namespace fast {

/// significand * 2^doublings.
template <Value V>
struct Binary {
  V significand;
  V doublings;
};

/// Splits x / 2^prescaled, for a positive normal x.
template <Value V>
LOOPGRAD_MATH_INLINE inline Binary<V> split_log(V x, Element<V> prescaled = 0) {
  using T = Element<V>;
  constexpr T integers = 1 / std::numeric_limits<T>::epsilon();
  constexpr auto one = __builtin_bit_cast(Word<V>, T{1});
  constexpr auto root_half = __builtin_bit_cast(Word<V>, static_cast<T>(0.70710678));
  constexpr auto fraction_mask = (Word<V>{1} << fraction_bits<V>)-1;
  // The offset puts the significand in [sqrt(1/2), sqrt(2)), so nothing cancels for x near 1.
  const auto offset = fast::to_bits(x) + (one - root_half);
  const V significand = from_bits<V>((offset & fraction_mask) + root_half);
  const V doublings =
      from_bits<V>(offset >> fraction_bits<V> | fast::to_bits(integers)) - V(integers + exponent_bias<V> + prescaled);
  return {significand, doublings};
}

/// log(x) + correction, for x in [sqrt(1/2), sqrt(2)), less the leading term x - 1.
template <Value V>
LOOPGRAD_MATH_INLINE inline V log_rest(V x, V correction) {
  // log(x) = 2 atanh(ratio), and 2 ratio = (x - 1) - (x - 1) ratio keeps the leading term exact.
  const V ratio = math::divide(x - V(1), x + V(1));
  const V square = ratio * ratio;
  return simd::fma(ratio * square, fast::polynomial(square, coefficients::log<Element<V>>),
                   simd::fma(ratio, V(1) - x, correction));
}

/// log(x / 2^prescaled) + correction, for a positive normal x and a correction below one ulp of 1.
template <Value V>
LOOPGRAD_MATH_INLINE inline V log_of_normal(V x, V correction, Element<V> prescaled = 0) {
  using T = Element<V>;
  const auto [significand, doublings] = fast::split_log(x, prescaled);
  const V rest = fast::log_rest(significand, simd::fma(doublings, V(coefficients::ln_two<T>[1]), correction));
  return rest + simd::fma(doublings, V(coefficients::ln_two<T>[0]), significand - V(1));
}

/// The logarithm to the base 2 or 10, for a positive normal x. It is exact at the powers of the base.
template <int Base, Value V>
LOOPGRAD_MATH_INLINE inline V log_in_base(V x) {
  using T = Element<V>;
  constexpr wide::Wide of_e = 1 / (Base == 2 ? wide::ln_two : wide::ln_ten);
  constexpr wide::Wide of_two = Base == 2 ? 1 : wide::ln_two * of_e;
  // Few digits, so that its product with an exponent is exact.
  constexpr T head_of_two = static_cast<T>(wide::nearest(of_two * 1024)) / 1024;
  const auto [significand, doublings] = fast::split_log(x);
  const V excess = significand - V(1);
  V rest = simd::fma(fast::log_rest(significand, V(-0.0F)), V(static_cast<T>(of_e)),
                     excess * V(static_cast<T>(of_e - static_cast<T>(of_e))));
  if constexpr (Base != 2) rest = simd::fma(doublings, V(static_cast<T>(of_two - head_of_two)), rest);
  return simd::fma(doublings, V(head_of_two), simd::fma(excess, V(static_cast<T>(of_e)), rest));
}

template <Value V>
[[gnu::always_inline]] inline auto is_positive_normal(V x) {
  return simd::both(x >= V(std::numeric_limits<Element<V>>::min()), x < V(infinity<Element<V>>));
}

/// Fills in the lanes of `result` where x is not a positive normal number.
template <Value V>
[[gnu::cold, gnu::noinline, gnu::const]] V log_of_extreme(V x, V result) {
  using T = Element<V>;
  const V of_subnormal = fast::log_of_normal(x * V(T{0x1p60}), V(0), 60);
  const V of_positive = simd::select(x < V(infinity<T>), of_subnormal, x);
  const V of_other = simd::select(x == V(0), V(-infinity<T>), V(not_a_number<T>));
  return simd::select(fast::is_positive_normal(x), result, simd::select(x > V(0), of_positive, of_other));
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V log(V x) {
  const V result = fast::log_of_normal(x, V(0));
  if (!simd::all(fast::is_positive_normal(x))) [[unlikely]]
    return fast::log_of_extreme(x, result);
  return result;
}

/// For a finite x > -1, or NaN. The correction makes up for what rounding 1 + x lost.
template <Value V>
LOOPGRAD_MATH_INLINE inline V log1p_of_ordinary(V x) {
  const V sum = x + V(1);
  return fast::log_of_normal(sum, math::divide(x - (sum - V(1)), sum));
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V log1p(V x) {
  const V result = math::copysign(fast::log1p_of_ordinary(x), x);
  if (!simd::all(fast::is_positive_normal(x + V(1)))) [[unlikely]]
    return fast::log_of_extreme(x + V(1), result);
  return result;
}

}  // namespace fast

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V log(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::log(x);
  return fast::log(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V log1p(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::log1p(x);
  return fast::log1p(x);
}

/// log(exp(x) + exp(y)).
template <Value V>
constexpr V logaddexp(V x, V y) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::logaddexp(x, y);
  // A NaN in either argument reaches one of these two.
  const V larger = fast::at_least(x, y);
  const V smaller = fast::at_most(y, x);
  // Equal infinities have no difference.
  const V gap = simd::select(x == y, V(0), smaller - larger);
  // exp would magnify the gap's rounding error by the size of the gap.
  const V lost = simd::select(simd::both(gap<V(0), gap> V(-fast::exp_limit<V>)), (smaller - gap) - larger, V(0));
  const V ratio = fast::decay(gap);
  return larger + fast::log1p_of_ordinary(simd::fma(ratio, lost, ratio));
}

/// log(1 + exp(x)).
template <Value V>
constexpr V softplus(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::logaddexp(x, V{0});
  return fast::at_least(x, V(0)) + fast::log1p_of_ordinary(fast::decay(x));
}

/// log(1 - exp(x)).
template <Value V>
constexpr V log1mexp(V x) {
  const auto is_near_zero = x > V(-0.6875F);
  V result = x;
  if (simd::any(is_near_zero)) result = math::log(-math::expm1(x));
  if (simd::all(is_near_zero)) return result;
  const V decay = math::exp(simd::select(is_near_zero, V(-1), x));
  return simd::select(is_near_zero, result, math::log1p(math::negated(decay)));
}

/// x log(y), and 0 where x is 0 and y is a number.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V xlogy(V x, V y) {
  return math::multiply(x, math::log(simd::select(simd::both(x == V(0), y == y), V(1), y)));
}

}  // namespace loopgrad::detail::math
