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

/// `function` of x as a double, or of its two halves as batches of doubles, rounded to the type of x.
template <Value V, class Function>
LOOPGRAD_MATH_INLINE inline V in_doubles(Function function, V x) {
  if constexpr (!is_single<V>) {
    return function(x);
  } else if constexpr (Real<V>) {
    return static_cast<float>(function(static_cast<double>(x)));
  } else {
#if LOOPGRAD_HAS_XSIMD
    using Doubles = xsimd::batch<double, typename V::arch_type>;
#if defined(__AVX512F__)
    const Doubles low = function(Doubles(_mm512_cvtps_pd(_mm512_castps512_ps256(x))));
    const Doubles high =
        function(Doubles(_mm512_cvtps_pd(_mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(x), 1)))));
    return _mm512_castpd_ps(_mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_castps_pd(_mm512_cvtpd_ps(low))),
                                               _mm256_castps_pd(_mm512_cvtpd_ps(high)), 1));
#elif defined(__AVX__)
    const Doubles low = function(Doubles(_mm256_cvtps_pd(_mm256_castps256_ps128(x))));
    const Doubles high = function(Doubles(_mm256_cvtps_pd(_mm256_extractf128_ps(x, 1))));
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif defined(__aarch64__)
    const Doubles low = function(Doubles(vcvt_f64_f32(vget_low_f32(x))));
    const Doubles high = function(Doubles(vcvt_high_f64_f32(x)));
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
#else
    const Doubles low = function(Doubles(_mm_cvtps_pd(x)));
    const Doubles high = function(Doubles(_mm_cvtps_pd(_mm_movehl_ps(x, x))));
    return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
#endif
#endif
  }
}

}  // namespace loopgrad::detail::math

#pragma GCC diagnostic pop
