// Computes on floats in the precision of doubles.
#pragma once

#include <concepts>
#include <loopgrad/runtime/math/value.hpp>

// g++ 12 warns inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#if defined(__AVX512F__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace loopgrad::detail::math {

#if LOOPGRAD_HAS_XSIMD
/// A batch of floats as two of doubles.
struct Halves {
  simd::Batch<double> low;
  simd::Batch<double> high;
};

[[gnu::always_inline]] inline Halves halves_of(simd::Batch<float> x) {
#if defined(__AVX512F__)
  return {_mm512_cvtps_pd(_mm512_castps512_ps256(x)),
          _mm512_cvtps_pd(_mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(x), 1)))};
#elif defined(__AVX__)
  return {_mm256_cvtps_pd(_mm256_castps256_ps128(x)), _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1))};
#elif defined(__aarch64__)
  return {vcvt_f64_f32(vget_low_f32(x)), vcvt_high_f64_f32(x)};
#else
  return {_mm_cvtps_pd(x), _mm_cvtps_pd(_mm_movehl_ps(x, x))};
#endif
}

[[gnu::always_inline]] inline simd::Batch<float> joined(simd::Batch<double> low, simd::Batch<double> high) {
#if defined(__AVX512F__)
  return _mm512_castpd_ps(_mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_castps_pd(_mm512_cvtpd_ps(low))),
                                             _mm256_castps_pd(_mm512_cvtpd_ps(high)), 1));
#elif defined(__AVX__)
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif defined(__aarch64__)
  return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
#else
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
#endif
}
#endif

/// `function` of the operands as doubles, or of their two halves as batches of doubles, rounded to their type.
template <Value V, class Function, std::same_as<V>... Others>
LOOPGRAD_MATH_INLINE inline V in_doubles(Function function, V x, Others... others) {
  if constexpr (!is_single<V>) {
    return function(x, others...);
  } else if constexpr (Real<V>) {
    return static_cast<float>(function(double{x}, double{others}...));
  } else {
#if LOOPGRAD_HAS_XSIMD
    return math::joined(function(math::halves_of(x).low, math::halves_of(others).low...),
                        function(math::halves_of(x).high, math::halves_of(others).high...));
#endif
  }
}

}  // namespace loopgrad::detail::math

#pragma GCC diagnostic pop
