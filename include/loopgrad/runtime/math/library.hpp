// Functions of <cmath> that others compute for us: a scalar by the standard library, and a batch by xsimd, wherever
// that is within 4 ulp. The arguments where xsimd 8.1 is not go to the standard library, one lane after another.
#pragma once

#include <cmath>
#include <limits>
#include <loopgrad/runtime/math/constant.hpp>
#include <loopgrad/runtime/math/logarithm.hpp>
#include <loopgrad/runtime/math/precision.hpp>
#include <loopgrad/runtime/math/value.hpp>

namespace loopgrad::detail::math {

template <Real T>
constexpr T asin(T x) {
  return __builtin_is_constant_evaluated() ? constant::asin(x) : std::asin(x);
}

template <Real T>
constexpr T acos(T x) {
  return __builtin_is_constant_evaluated() ? constant::acos(x) : std::acos(x);
}

template <Real T>
constexpr T atan(T x) {
  return __builtin_is_constant_evaluated() ? constant::atan(x) : std::atan(x);
}

template <Real T>
constexpr T sinh(T x) {
  return __builtin_is_constant_evaluated() ? constant::sinh(x) : std::sinh(x);
}

template <Real T>
constexpr T cosh(T x) {
  return __builtin_is_constant_evaluated() ? constant::cosh(x) : std::cosh(x);
}

template <Real T>
constexpr T asinh(T x) {
  return __builtin_is_constant_evaluated() ? constant::asinh(x) : std::asinh(x);
}

template <Real T>
constexpr T acosh(T x) {
  return __builtin_is_constant_evaluated() ? constant::acosh(x) : std::acosh(x);
}

template <Real T>
constexpr T atanh(T x) {
  return __builtin_is_constant_evaluated() ? constant::atanh(x) : std::atanh(x);
}

template <Real T>
constexpr T exp2(T x) {
  return __builtin_is_constant_evaluated() ? constant::exp2(x) : std::exp2(x);
}

template <Real T>
constexpr T log2(T x) {
  return __builtin_is_constant_evaluated() ? constant::log2(x) : std::log2(x);
}

template <Real T>
constexpr T log10(T x) {
  return __builtin_is_constant_evaluated() ? constant::log10(x) : std::log10(x);
}

template <Real T>
constexpr T atan2(T y, T x) {
  return __builtin_is_constant_evaluated() ? constant::atan2(y, x) : std::atan2(y, x);
}

template <Real T>
constexpr T hypot(T x, T y) {
  return __builtin_is_constant_evaluated() ? constant::hypot(x, y) : std::hypot(x, y);
}

/// glibc's cube root of a double can be 3 ulp off, so it gets one step of Newton's method.
template <Real T>
constexpr T cbrt(T x) {
  if (__builtin_is_constant_evaluated() || x == 0 || !math::isfinite(x)) return constant::cbrt(x);
  const wide::WideFor<T> root = std::cbrt(x);
  return static_cast<T>(root + (x / (root * root) - root) / 3);
}

/// Whether a sum of squares has neither overflowed nor lost digits to underflow.
template <Value V>
[[gnu::always_inline]] inline auto is_whole_square(V squares) {
  using Limits = std::numeric_limits<Element<V>>;
  return simd::both(squares > V(Limits::min() / Limits::epsilon()), squares <= V(Limits::max()));
}

/// Scales the point so that its squares are in range.
template <Real T>
constexpr T atan2_slope_of_extreme(T y, T x) {
  constexpr auto limit = static_cast<T>(is_single<T> ? 0x1p50 : 0x1p480);
  constexpr auto shift = static_cast<T>(is_single<T> ? 0x1p88 : 0x1p704);
  if (!math::isfinite(x) || math::isnan(y)) return not_a_number<T>;
  if (math::abs(y) == infinity<T>) return math::copysign(T{0}, x);
  const T largest = math::max(math::abs(x), math::abs(y));
  const T scale = largest > limit ? 1 / shift : largest < 1 / limit ? shift : 1;
  const T squares = (x * scale) * (x * scale) + (y * scale) * (y * scale);
  return scale > 1 ? math::divide(x * scale * scale, squares) : x * scale / squares * scale;
}

/// x / (x^2 + y^2), the slope of atan2(y, x) by y.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V atan2_slope(V y, V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return math::atan2_slope_of_extreme(y, x);
  const V squares = simd::fma(x, x, y * y);
  return math::or_else<math::atan2_slope_of_extreme<Element<V>>>(math::is_whole_square(squares),
                                                                 math::divide(x, squares), y, x);
}

#if LOOPGRAD_HAS_XSIMD

/// One of xsimd's functions. On NEON its division of floats is approximate, so there they are computed as doubles.
template <RealBatch V, std::invocable<V> Function>
LOOPGRAD_MATH_INLINE inline V by_xsimd(Function function, V x) {
#ifdef __aarch64__
  return math::in_doubles(function, x);
#else
  return function(x);
#endif
}

/// xsimd converts the exponent to an integer, which is undefined if it is huge or NaN. Such lanes take `Scalar`.
template <auto Scalar, class Function, RealBatch V>
LOOPGRAD_MATH_INLINE inline V exponential_by_xsimd(Function function, V x) {
  const auto is_served = math::abs(x) < V(fast::exponent_bias<V> - 2);
  return math::or_else<Scalar>(is_served, math::by_xsimd(function, simd::select(is_served, x, V(0))), x);
}

template <RealBatch V>
V asin(V x) {
  return math::by_xsimd([](auto v) { return xsimd::asin(v); }, x);
}

template <RealBatch V>
V acos(V x) {
  return math::by_xsimd([](auto v) { return xsimd::acos(v); }, x);
}

template <RealBatch V>
V atan(V x) {
  return math::by_xsimd([](auto v) { return xsimd::atan(v); }, x);
}

template <RealBatch V>
V sinh(V x) {
  return math::exponential_by_xsimd<math::sinh<Element<V>>>([](auto v) { return xsimd::sinh(v); }, x);
}

template <RealBatch V>
V cosh(V x) {
  return math::exponential_by_xsimd<math::cosh<Element<V>>>([](auto v) { return xsimd::cosh(v); }, x);
}

template <RealBatch V>
V asinh(V x) {
  return math::by_xsimd([](auto v) { return xsimd::asinh(v); }, x);
}

template <RealBatch V>
V atanh(V x) {
  return math::by_xsimd([](auto v) { return xsimd::atanh(v); }, x);
}

template <RealBatch V>
V acosh(V x) {
  return simd::select(x >= V(1), math::by_xsimd([](auto v) { return xsimd::acosh(v); }, x),
                      V(not_a_number<Element<V>>));
}

/// xsimd's is slower.
template <RealBatch V>
LOOPGRAD_MATH_INLINE inline V exp2(V x) {
  return math::or_else<math::exp2<Element<V>>>(math::abs(x) < V(fast::exponent_bias<V> - 2), fast::exp2(x), x);
}

/// xsimd's log2 and log10 take twice the time.
template <RealBatch V>
LOOPGRAD_MATH_INLINE inline V log2(V x) {
  return math::or_else<math::log2<Element<V>>>(fast::is_positive_normal(x), fast::log_in_base<2>(x), x);
}

template <RealBatch V>
LOOPGRAD_MATH_INLINE inline V log10(V x) {
  return math::or_else<math::log10<Element<V>>>(fast::is_positive_normal(x), fast::log_in_base<10>(x), x);
}

template <RealBatch V>
V cbrt(V x) {
  const auto is_served = simd::either(fast::is_positive_normal(math::abs(x)), x == V(0));
  return math::or_else<math::cbrt<Element<V>>>(is_served, math::by_xsimd([](auto v) { return xsimd::cbrt(v); }, x), x);
}

/// xsimd's own is wrong where both arguments are infinite.
template <RealBatch V>
V atan2(V y, V x) {
  const V slope = math::divide(y, x);
  const V half_turn = math::with_sign(V(static_cast<Element<V>>(wide::pi)), y);
  const V angle = math::atan(slope);
  const V result = simd::select(math::with_sign(V(1), x) < V(0), angle + half_turn, angle);
  return math::or_else<math::atan2<Element<V>>>(slope == slope, result, y, x);
}

/// xsimd's own lets the squares overflow and underflow.
template <RealBatch V>
V hypot(V x, V y) {
  const V squares = simd::fma(x, x, y * y);
  const auto is_served = simd::either(math::is_whole_square(squares), (x | y) == V(0));
  return math::or_else<math::hypot<Element<V>>>(is_served, fast::sqrt(squares), x, y);
}

#endif

}  // namespace loopgrad::detail::math
