// pow and fmod. xsimd 8.1's pow is exp(y log x), which magnifies the logarithm's rounding by hundreds, and its fmod is
// not exact, so batches have kernels of their own.
#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <loopgrad/runtime/math/logarithm.hpp>
#include <loopgrad/runtime/math/precision.hpp>
#include <loopgrad/runtime/math/special_coefficients.hpp>
#include <loopgrad/runtime/math/twofold.hpp>

namespace loopgrad::detail::math {
namespace fast {

/// The logarithm of a positive normal x, with ten more digits than its type.
template <Value V>
LOOPGRAD_MATH_INLINE inline Twofold<V> fine_log(V x) {
  using T = Element<V>;
  const auto [significand, doublings] = fast::split_log(x);
  const Twofold<V> above = fast::ordered_sum(V(1), significand);
  const Twofold<V> ratio = fast::quotient({significand - V(1), V(0)}, above, math::divide(V(1), above.high));
  // 2 atanh(ratio) = 2 ratio + ratio^3 (2 / 3 + small terms).
  const Twofold<V> square = fast::product(ratio, ratio);
  const Twofold<V> two_thirds = fast::twofold<V>(2.0L / 3);
  const V small_terms =
      simd::fma(square.high, fast::polynomial(square.high, coefficients::fine_log<T>), two_thirds.low);
  const Twofold<V> rest = fast::product(fast::product(square, ratio), fast::ordered_sum(two_thirds.high, small_terms));
  const Twofold<V> leading = fast::ordered_sum(doublings * V(coefficients::ln_two<T>[0]), ratio.high + ratio.high);
  const Twofold<V> sum = fast::ordered_sum(leading.high, rest.high);
  const V lost = (leading.low + sum.low) + simd::fma(ratio.low, V(2), rest.low);
  return fast::ordered_sum(sum.high, simd::fma(doublings, V(coefficients::ln_two<T>[1]), lost));
}

/// For |x| up to `exp_normal_limit`. It is exact wherever the true value has no more digits than the type.
template <Value V>
LOOPGRAD_MATH_INLINE inline V fine_exp(Twofold<V> x) {
  using T = Element<V>;
  const Exponential<V> parts = fast::split_exp(x.high);
  const auto [rest, lost] = fast::ordered_sum(simd::fma(parts.doublings, V(-coefficients::ln_two<T>[0]), x.high),
                                              simd::fma(parts.doublings, V(-coefficients::ln_two<T>[1]), x.low));
  const Twofold<V> leading = fast::ordered_sum(V(1), rest);
  const V small_terms = simd::fma(rest * rest, fast::polynomial(rest, coefficients::exp<T>), leading.low + lost);
  return (leading.high + small_terms) * parts.power;
}

/// x^n for n > 0, from the leading bit of n down. It unrolls where n is a constant.
template <class Number, Value V, class Multiply>
LOOPGRAD_MATH_INLINE inline Number by_squaring(Number power, V x, unsigned n, Multiply multiply) {
#pragma GCC unroll 8
  for (int bit = static_cast<int>(std::bit_width(n)) - 2; bit >= 0; --bit) {
    power = multiply(power, power);
    if ((n >> bit & 1U) != 0) power = multiply(power, x);
  }
  return power;
}

}  // namespace fast

template <Real T>
constexpr T pow(T x, T y) {
  return __builtin_is_constant_evaluated() ? constant::pow(x, y) : std::pow(x, y);
}

template <RealBatch V>
V pow(V x, V y) {
  const fast::Twofold<V> exponent = fast::product(fast::fine_log(math::abs(x)), y);
  const auto vanishes = simd::both(x == V(0), y > V(0));
  const auto is_normal =
      simd::both(fast::is_positive_normal(math::abs(x)), math::abs(exponent.high) < V(fast::exp_normal_limit<V>));
  V result = simd::select(vanishes, V(0), fast::fine_exp(exponent));
  if (simd::any(x <= V(0))) {
    const V half = y * V(0.5F);
    const V of_whole = simd::select(math::floor(half) == half, result, math::with_sign(result, x));
    const V of_fraction = simd::select(x < V(0), V(not_a_number<Element<V>>), result);
    result = simd::select(math::floor(y) == y, of_whole, of_fraction);
  }
  return math::or_else<math::pow<Element<V>>>(simd::either(is_normal, vanishes), result, x, y);
}

/// x^n for a whole n other than 0, the same in every lane. Plain products would lose up to |n| ulp.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V whole_power(V x, V n) {
  Element<V> exponent{};
  if constexpr (Real<V>) {
    if (__builtin_is_constant_evaluated()) return constant::pow(x, n);
    exponent = n;
  } else {
    exponent = n.data[0];
  }
  const auto count = static_cast<unsigned>(math::abs(exponent));
  if constexpr (is_single<V>) {
    const auto of_doubles = [=]<class Doubles>(Doubles base) {
      const Doubles power = fast::by_squaring(base, base, count, [](Doubles a, Doubles b) { return a * b; });
      return exponent > 0 ? power : math::divide(Doubles(1), power);
    };
    return math::in_doubles(of_doubles, x);
  } else {
    const auto multiply = [](fast::Twofold<V> a, auto b) { return fast::product(a, b); };
    const V power = fast::rounded(fast::by_squaring(fast::Twofold<V>{x, V(0)}, x, count, multiply));
    const auto is_normal = simd::both(math::abs(power) > V(0x1p-960), math::abs(power) < V(0x1p1020));
    // The sum of the parts loses the sign of a zero.
    const V signed_power = count % 2 == 0 ? power : math::copysign(power, x);
    const V result = exponent > 0 ? signed_power : math::divide(V(1), signed_power);
    return math::or_else<math::pow<double>>(simd::either(is_normal, x == V(0)), result, x, n);
  }
}

template <Real T>
constexpr T fmod(T x, T y) {
  return __builtin_is_constant_evaluated() ? constant::fmod(x, y) : std::fmod(x, y);
}

template <RealBatch V>
V fmod(V x, V y) {
  constexpr Element<V> most_wholes =
      simd::has_fma ? (is_single<V> ? 0x1p22 : 0x1p51) : (is_single<V> ? 0x1p22 : 0x1p26);
  // The quotient may have rounded up to the next whole number, and then the rest is negative.
  const V wholes = math::floor(math::divide(math::abs(x), math::abs(y)));
  const fast::Twofold<V> multiple = fast::exact_product(wholes, math::abs(y));
  const V rest = (math::abs(x) - multiple.high) - multiple.low;
  const V result = math::copysign(simd::select(rest < V(0), rest + math::abs(y), rest), x);
  return math::or_else<math::fmod<Element<V>>>(simd::both(wholes < V(most_wholes), math::isfinite(rest)), result, x, y);
}

}  // namespace loopgrad::detail::math
