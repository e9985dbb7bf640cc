// Operations whose result is exact or rounded once. A constant expression may not divide by zero, overflow or make a
// NaN, so there the four operators look for those cases first.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <loopgrad/runtime/math/value.hpp>
#include <type_traits>

namespace loopgrad::detail::math {

template <Value V>
[[gnu::always_inline]] constexpr V abs(V x) {
  if constexpr (std::same_as<V, float>) {
    return __builtin_fabsf(x);
  } else if constexpr (std::same_as<V, double>) {
    return __builtin_fabs(x);
  } else {
    using Bits = std::conditional_t<is_single<V>, std::int32_t, std::int64_t>;
    return x & V(__builtin_bit_cast(Element<V>, std::numeric_limits<Bits>::max()));
  }
}

template <std::integral T>
[[gnu::always_inline]] constexpr T abs(T x) {
  return x > T{0} ? x : static_cast<T>(T{0} - x);
}

template <Value V>
[[gnu::always_inline]] constexpr V copysign(V magnitude, V sign) {
  if constexpr (std::same_as<V, float>)
    return __builtin_copysignf(magnitude, sign);
  else if constexpr (std::same_as<V, double>)
    return __builtin_copysign(magnitude, sign);
  else
    return math::abs(magnitude) | (sign & V(Element<V>{-0.0}));
}

/// `copysign`, for a magnitude whose own sign is known to be clear.
template <Value V>
[[gnu::always_inline]] constexpr V with_sign(V magnitude, V sign) {
  if constexpr (Real<V>)
    return math::copysign(magnitude, sign);
  else
    return magnitude | (sign & V(Element<V>{-0.0}));
}

/// -x, even for a zero: xsimd 8.1's operator subtracts from 0 on some architectures.
template <Value V>
[[gnu::always_inline]] constexpr V negated(V x) {
  if constexpr (Real<V>)
    return -x;
  else
    return x ^ V(Element<V>{-0.0});
}

template <Number V>
[[gnu::always_inline]] constexpr auto isnan(V x) {
  return simd::not_equal(x, x);
}

template <Value V>
[[gnu::always_inline]] constexpr auto isfinite(V x) {
  return math::abs(x) < V(infinity<Element<V>>);
}

/// -1 or 1; a zero or a NaN is returned as it came.
template <Number V>
[[gnu::always_inline]] constexpr V sign(V x) {
  return simd::select(x > V(0), V(1), simd::select(x < V(0), V(-1), x));
}

/// NaN if either argument is.
template <Number V>
[[gnu::always_inline]] constexpr V max(V a, V b) {
  return simd::select(simd::either(a > b, math::isnan(a)), a, b);
}

template <Number V>
[[gnu::always_inline]] constexpr V min(V a, V b) {
  return simd::select(simd::either(a < b, math::isnan(a)), a, b);
}

namespace constant {

/// The square root of the first power of two that overflows.
template <Real T>
inline constexpr T root_of_overflow = static_cast<T>(is_single<T> ? 0x1p64 : 0x1p512);

/// Two numbers between 1 / safe and safe in magnitude can be added, multiplied and divided without overflow.
template <Real T>
inline constexpr T safe = root_of_overflow<T> / 2;

template <Real T>
constexpr T checked_sum(T a, T b) {
  if (__builtin_isnan(a) || __builtin_isnan(b) || (a == -b && !math::isfinite(a))) return not_a_number<T>;
  if (!math::isfinite(a) || !math::isfinite(b)) return math::isfinite(a) ? b : a;
  const T half = a / 2 + b / 2;
  return math::abs(half) > std::numeric_limits<T>::max() / 2 ? math::copysign(infinity<T>, half) : a + b;
}

template <Real T>
constexpr T with_sign_of_product(T magnitude, T a, T b) {
  return math::copysign(magnitude, math::copysign(T{1}, a) * math::copysign(T{1}, b));
}

template <Real T>
constexpr T checked_product(T a, T b) {
  const bool infinite = !math::isfinite(a) || !math::isfinite(b);
  if (__builtin_isnan(a) || __builtin_isnan(b) || (infinite && (a == 0 || b == 0))) return not_a_number<T>;
  const bool overflows = infinite || math::abs((a / root_of_overflow<T>)*(b / root_of_overflow<T>)) >= 1;
  return overflows ? with_sign_of_product(infinity<T>, a, b) : a * b;
}

template <Real T>
constexpr T checked_quotient(T a, T b) {
  if (__builtin_isnan(a) || __builtin_isnan(b) || (a == 0 && b == 0) || (!math::isfinite(a) && !math::isfinite(b)))
    return not_a_number<T>;
  if (!math::isfinite(b)) return with_sign_of_product(T{0}, a, b);
  const bool overflows = !math::isfinite(a) ||
                         (math::abs(b) < 1 && math::abs(a) >= math::abs(b) * root_of_overflow<T> * root_of_overflow<T>);
  return overflows ? with_sign_of_product(infinity<T>, a, b) : a / b;
}

}  // namespace constant

// Each scalar operator is one statement with no call in the ordinary case: clang limits the statements it evaluates.

template <Real T>
[[gnu::always_inline]] constexpr T add(T a, T b) {
  return __builtin_is_constant_evaluated() &&
                 !(__builtin_fabs(a) < constant::safe<T> && __builtin_fabs(b) < constant::safe<T>)
             ? constant::checked_sum(a, b)
             : a + b;
}

template <Real T>
[[gnu::always_inline]] constexpr T subtract(T a, T b) {
  return __builtin_is_constant_evaluated() &&
                 !(__builtin_fabs(a) < constant::safe<T> && __builtin_fabs(b) < constant::safe<T>)
             ? constant::checked_sum(a, -b)
             : a - b;
}

template <Real T>
[[gnu::always_inline]] constexpr T multiply(T a, T b) {
  return __builtin_is_constant_evaluated() &&
                 !(__builtin_fabs(a) < constant::safe<T> && __builtin_fabs(b) < constant::safe<T>)
             ? constant::checked_product(a, b)
             : a * b;
}

template <Real T>
[[gnu::always_inline]] constexpr T divide(T a, T b) {
  return __builtin_is_constant_evaluated() &&
                 !(__builtin_fabs(a) < constant::safe<T> && __builtin_fabs(b) < constant::safe<T> &&
                   __builtin_fabs(b) > 1 / constant::safe<T>)
             ? constant::checked_quotient(a, b)
             : a / b;
}

template <class V>
concept NeedsNoCheck = std::integral<V> || RealBatch<V>;

template <NeedsNoCheck V>
[[gnu::always_inline]] constexpr V add(V a, V b) {
  return a + b;
}

template <NeedsNoCheck V>
[[gnu::always_inline]] constexpr V subtract(V a, V b) {
  return a - b;
}

template <NeedsNoCheck V>
[[gnu::always_inline]] constexpr V multiply(V a, V b) {
  return a * b;
}

/// Use this, never `a / b`, on batches: for floats on NEON, xsimd's operator multiplies by an approximate reciprocal.
template <NeedsNoCheck V>
[[gnu::always_inline]] constexpr V divide(V a, V b) {
  if constexpr (RealBatch<V>)
    return V(a.data / b.data);
  else
    return a / b;
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V floor(V x) {
  // From here on every number is an integer, so adding it rounds the fraction away.
  constexpr Element<V> integers = 1 / std::numeric_limits<Element<V>>::epsilon();
  const auto has_fraction = math::abs(x) < V(integers);
  const V small = simd::select(has_fraction, x, V(0));
  const V nearest = math::copysign((math::abs(small) + V(integers)) - V(integers), small);
  return simd::select(has_fraction, simd::select(nearest > small, nearest - V(1), nearest), x);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V ceil(V x) {
  return math::negated(math::floor(math::negated(x)));
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V trunc(V x) {
  return math::with_sign(math::floor(math::abs(x)), x);
}

/// Halves go away from 0.
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V round(V x) {
  const V below = math::floor(math::abs(x));
  const V step = simd::select(math::subtract(math::abs(x), below) >= V(0.5F), V(1), V(0));
  return math::with_sign(math::add(below, step), x);
}

}  // namespace loopgrad::detail::math
