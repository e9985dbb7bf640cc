// The run-time steps that the kernels are built from, alike on a scalar and on a batch.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <loopgrad/runtime/math/value.hpp>

// One instruction on the widest registers. On AVX-512 it is the masked form, as g++ 12 warns inside the plain one.
#if defined(__AVX512F__)
#define LOOPGRAD_X86_FLOAT(name, ...) _mm512_maskz_##name##_ps(0xffff, __VA_ARGS__)
#define LOOPGRAD_X86_DOUBLE(name, ...) _mm512_maskz_##name##_pd(0xff, __VA_ARGS__)
#elif defined(__AVX__)
#define LOOPGRAD_X86_FLOAT(name, ...) _mm256_##name##_ps(__VA_ARGS__)
#define LOOPGRAD_X86_DOUBLE(name, ...) _mm256_##name##_pd(__VA_ARGS__)
#else
#define LOOPGRAD_X86_FLOAT(name, ...) _mm_##name##_ps(__VA_ARGS__)
#define LOOPGRAD_X86_DOUBLE(name, ...) _mm_##name##_pd(__VA_ARGS__)
#endif

namespace loopgrad::detail::math::fast {

template <Value V>
inline constexpr int fraction_bits = std::numeric_limits<Element<V>>::digits - 1;

template <Value V>
inline constexpr int exponent_bias = std::numeric_limits<Element<V>>::max_exponent - 1;

/// Adding this rounds a small number to an integer, and leaves that integer in the low bits of the sum.
template <Value V>
inline constexpr Element<V> rounder = Element<V>{1.5} / std::numeric_limits<Element<V>>::epsilon();

template <Value V>
using Word = std::conditional_t<is_single<V>, std::uint32_t, std::uint64_t>;

/// A scalar's bits, or a batch's as one of the compiler's vectors, whose operators work on every architecture.
template <Real T>
[[gnu::always_inline]] inline Word<T> to_bits(T x) {
  return __builtin_bit_cast(Word<T>, x);
}

template <RealBatch V>
[[gnu::always_inline]] inline auto to_bits(V x) {
  using Words [[gnu::vector_size(sizeof(V))]] = Word<V>;
  return __builtin_bit_cast(Words, x.data);
}

template <class Bits, class V>
concept BitsOf = sizeof(Bits) == sizeof(V);

template <Value V, BitsOf<V> Bits>
[[gnu::always_inline]] inline V from_bits(Bits bits) {
  if constexpr (Real<V>)
    return __builtin_bit_cast(V, bits);
  else
    return V(__builtin_bit_cast(typename V::register_type, bits));
}

/// The smaller of x and limit, and NaN if x is.
template <Real T>
[[gnu::always_inline]] inline T at_most(T x, T limit) {
  return limit < x ? limit : x;
}

template <Real T>
[[gnu::always_inline]] inline T at_least(T x, T limit) {
  return limit > x ? limit : x;
}

[[gnu::always_inline]] inline float sqrt(float x) { return __builtin_sqrtf(x); }
[[gnu::always_inline]] inline double sqrt(double x) { return __builtin_sqrt(x); }

#if LOOPGRAD_HAS_XSIMD
using Floats = simd::Batch<float>;
using Doubles = simd::Batch<double>;
#ifdef __aarch64__
[[gnu::always_inline]] inline Floats at_most(Floats x, Floats limit) { return vminq_f32(limit, x); }
[[gnu::always_inline]] inline Doubles at_most(Doubles x, Doubles limit) { return vminq_f64(limit, x); }
[[gnu::always_inline]] inline Floats at_least(Floats x, Floats limit) { return vmaxq_f32(limit, x); }
[[gnu::always_inline]] inline Doubles at_least(Doubles x, Doubles limit) { return vmaxq_f64(limit, x); }
[[gnu::always_inline]] inline Floats sqrt(Floats x) { return vsqrtq_f32(x); }
[[gnu::always_inline]] inline Doubles sqrt(Doubles x) { return vsqrtq_f64(x); }
#else
// Given a NaN, x86's min and max return their second operand.
[[gnu::always_inline]] inline Floats at_most(Floats x, Floats limit) { return LOOPGRAD_X86_FLOAT(min, limit, x); }
[[gnu::always_inline]] inline Doubles at_most(Doubles x, Doubles limit) { return LOOPGRAD_X86_DOUBLE(min, limit, x); }
[[gnu::always_inline]] inline Floats at_least(Floats x, Floats limit) { return LOOPGRAD_X86_FLOAT(max, limit, x); }
[[gnu::always_inline]] inline Doubles at_least(Doubles x, Doubles limit) { return LOOPGRAD_X86_DOUBLE(max, limit, x); }
[[gnu::always_inline]] inline Floats sqrt(Floats x) { return LOOPGRAD_X86_FLOAT(sqrt, x); }
[[gnu::always_inline]] inline Doubles sqrt(Doubles x) { return LOOPGRAD_X86_DOUBLE(sqrt, x); }
#endif
#endif

/// x * 2^n for x near 1 or 0, and a whole n up to twice the exponent's range, rounded once.
template <Value V>
LOOPGRAD_MATH_INLINE inline V scale(V x, V n) {
  // Two factors, because 2^n itself may be out of range. The shifts drop the rounder's own bits.
  const auto both_fields = fast::to_bits(n + V(rounder<V> + 2 * exponent_bias<V>));
  const auto first_field = both_fields >> 1;
  return x * from_bits<V>(first_field << fraction_bits<V>) *
         from_bits<V>((both_fields - first_field) << fraction_bits<V>);
}

/// x^Power, for a power of two.
template <std::size_t Power, Value V>
LOOPGRAD_MATH_INLINE inline V repeated_square(V x) {
  if constexpr (Power == 1)
    return x;
  else
    return fast::repeated_square<Power / 2>(x * x);
}

template <std::size_t Terms, Value V>
LOOPGRAD_MATH_INLINE inline V estrin(V x, const Element<V>* coefficients) {
  if constexpr (Terms == 1) {
    return V(*coefficients);
  } else {
    constexpr std::size_t lower = std::bit_floor(Terms - 1);
    return simd::fma(fast::estrin<Terms - lower>(x, coefficients + lower), fast::repeated_square<lower>(x),
                     fast::estrin<lower>(x, coefficients));
  }
}

/// By Estrin's scheme, whose latency grows with the logarithm of the degree: a loop's next step waits for the result.
template <Value V, std::size_t Terms>
LOOPGRAD_MATH_INLINE inline V polynomial(V x, const std::array<Element<V>, Terms>& coefficients) {
  return fast::estrin<Terms>(x, coefficients.data());
}

/// The same, with the first two terms put in last by Horner's rule, which rounds the large partial sums fewer times.
template <Value V, std::size_t Terms>
LOOPGRAD_MATH_INLINE inline V fine_polynomial(V x, const std::array<Element<V>, Terms>& coefficients) {
  const V higher = simd::fma(fast::estrin<Terms - 2>(x, coefficients.data() + 2), x, V(coefficients[1]));
  return simd::fma(higher, x, V(coefficients[0]));
}

}  // namespace loopgrad::detail::math::fast

#undef LOOPGRAD_X86_FLOAT
#undef LOOPGRAD_X86_DOUBLE
