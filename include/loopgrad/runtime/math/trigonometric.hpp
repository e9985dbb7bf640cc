// sin, cos and tan. They share their reduction and polynomials, so a kernel that needs both pays for little more than
// one.
#pragma once

#include <cmath>
#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/coefficients.hpp>
#include <loopgrad/runtime/math/constant.hpp>
#include <loopgrad/runtime/math/primitives.hpp>
#include <loopgrad/runtime/math/twofold.hpp>

namespace loopgrad::detail::math {
namespace fast {

/// The value is how many quarter turns the wave is ahead of the sine.
enum class Wave { sine = 0, cosine = 1 };

/// Beyond this, the parts of pi / 2 are too few or their products inexact.
template <Value V>
inline constexpr Element<V> angle_limit =
    simd::has_fma ? (is_single<V> ? 0x1p16 : 0x1p30) : (is_single<V> ? 0x1p12 : 0x1p20);

template <Value V>
LOOPGRAD_MATH_INLINE inline V subtract_quarter_turns(V x, V turns) {
  if constexpr (simd::has_fma) {
    constexpr auto parts = coefficients::half_pi_fused<Element<V>>;
    return simd::fma(turns, V(-parts[2]), simd::fma(turns, V(-parts[1]), simd::fma(turns, V(-parts[0]), x)));
  } else {
    constexpr auto parts = coefficients::half_pi_unfused<Element<V>>;
    return x - turns * V(parts[0]) - turns * V(parts[1]) - turns * V(parts[2]) - turns * V(parts[3]);
  }
}

template <Value V>
LOOPGRAD_MATH_INLINE inline V cos_near_zero(V x) {
  return simd::fma(x * x, fast::polynomial(x * x, coefficients::cos<Element<V>>), V(1));
}

template <Wave Which, Value V>
LOOPGRAD_MATH_INLINE inline V wave_of_moderate(V x) {
  using T = Element<V>;
  constexpr int sign_place = 8 * sizeof(T) - 1;
  constexpr Word<V> sign_bit = Word<V>{1} << sign_place;
  const V rounded = simd::fma(math::abs(x), V(static_cast<T>(2 / wide::pi)), V(rounder<V>));
  const V rest = fast::subtract_quarter_turns(math::abs(x), rounded - V(rounder<V>));
  const V sine = simd::fma(rest * (rest * rest), fast::polynomial(rest * rest, coefficients::sin<T>), rest);
  const V cosine = fast::cos_near_zero(rest);
  // The lowest bit of the count swaps sine and cosine, and the next one changes the sign.
  const auto turns = fast::to_bits(rounded) + static_cast<Word<V>>(Which);
  auto sign = turns << (sign_place - 1);
  if constexpr (Which == Wave::sine) sign ^= fast::to_bits(x);
  if constexpr (Real<V>) {
    return ((turns & 1) == 0 ? sine : cosine) * from_bits<V>((sign & sign_bit) | fast::to_bits(T{1}));
  } else {
    const auto swapped = -(turns & 1);
    return from_bits<V>(((fast::to_bits(cosine) & swapped) | (fast::to_bits(sine) & ~swapped)) ^ (sign & sign_bit));
  }
}

template <Wave Which, Real T>
[[gnu::cold, gnu::noinline, gnu::const]] T wave_of_large(T x) {
  return Which == Wave::sine ? std::sin(x) : std::cos(x);
}

/// Fills in the lanes of `result` where x is large.
template <Wave Which, RealBatch V>
[[gnu::cold, gnu::noinline, gnu::const]] V wave_of_large(V x, V result) {
  using T = Element<V>;
  return math::by_lane(
      [](T lane, T moderate) { return math::abs(lane) > angle_limit<T> ? fast::wave_of_large<Which>(lane) : moderate; },
      x, result);
}

template <Wave Which, RealBatch V>
LOOPGRAD_MATH_INLINE inline V wave(V x) {
  const V result = fast::wave_of_moderate<Which>(x);
  if (simd::any(math::abs(x) > V(angle_limit<V>))) [[unlikely]]
    return fast::wave_of_large<Which>(x, result);
  return result;
}

/// A small angle skips the reduction, which is half of the latency.
template <Wave Which, Real T>
LOOPGRAD_MATH_INLINE inline T wave(T x) {
  if constexpr (Which == Wave::sine) {
    if (math::abs(x) < T{1.5}) {
      // Adding 0 keeps sin(-0) negative, and runs beside the squaring.
      return simd::fma((x + 0) * (x * x), fast::polynomial(x * x, coefficients::unreduced_sin<T>), x);
    }
  } else if (math::abs(x) <= 1) {
    return fast::cos_near_zero(x);
  }
  if (math::abs(x) > angle_limit<T>) [[unlikely]]
    return fast::wave_of_large<Which>(x);
  return fast::wave_of_moderate<Which>(x);
}

/// For |x| up to `tan_limit`. The slope squares it, which doubles its error, so every step keeps a second part.
template <RealBatch V>
LOOPGRAD_MATH_INLINE inline V tan_of_moderate(V x) {
  using T = Element<V>;
  constexpr auto parts = coefficients::half_pi_unfused<T>;
  const V rounded = simd::fma(math::abs(x), V(static_cast<T>(2 / wide::pi)), V(rounder<V>));
  const V turns = rounded - V(rounder<V>);
  const Twofold<V> first = fast::exact_sum(math::abs(x) - turns * V(parts[0]), turns * V(-parts[1]));
  const Twofold<V> second = fast::exact_sum(first.high, turns * V(-parts[2]));
  const auto [rest, lost] = fast::ordered_sum(second.high, simd::fma(turns, V(-parts[3]), first.low + second.low));
  const V square = rest * rest;
  const Twofold<V> sine =
      fast::ordered_sum(rest, simd::fma(rest * square, fast::polynomial(square, coefficients::sin<T>), lost));
  const Twofold<V> cosine =
      fast::ordered_sum(V(1), simd::fma(square, fast::polynomial(square, coefficients::cos<T>), -rest * lost));
  // An odd count of quarter turns gives the negated cotangent.
  const V odd_sign = from_bits<V>(fast::to_bits(rounded) << (8 * sizeof(T) - 1));
  const auto is_odd = math::with_sign(V(1), odd_sign) < V(0);
  const V ratio = fast::quotient(fast::select(is_odd, cosine, sine), fast::select(is_odd, sine, cosine));
  return ratio ^ odd_sign ^ (x & V(T{-0.0}));
}

template <Value V>
inline constexpr Element<V> tan_limit = is_single<V> ? 0x1p12 : 0x1p20;

}  // namespace fast

template <Real T>
constexpr T tan(T x) {
  return __builtin_is_constant_evaluated() ? constant::tan(x) : std::tan(x);
}

/// xsimd 8.1's is thousands of ulp off next to multiples of pi / 2.
template <RealBatch V>
V tan(V x) {
  return math::or_else<math::tan<Element<V>>>(math::abs(x) <= V(fast::tan_limit<V>), fast::tan_of_moderate(x), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sin(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::sin(x);
  return fast::wave<fast::Wave::sine>(x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V cos(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::cos(x);
  return fast::wave<fast::Wave::cosine>(x);
}

}  // namespace loopgrad::detail::math
