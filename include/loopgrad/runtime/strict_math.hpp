// Refuses builds that would compute wrongly. The elementary functions round by adding and subtracting a constant, and
// derivatives test for infinities and NaN.
#pragma once

#include <loopgrad/config.hpp>

#if defined(__FAST_MATH__)
#error "loopgrad: -ffast-math and -Ofast give wrong results; add -fno-fast-math after them, or use -O3"
#elif defined(__ASSOCIATIVE_MATH__)
#error \
    "loopgrad: -fassociative-math and -funsafe-math-optimizations, parts of -ffast-math, give wrong results; drop them"
#elif defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "loopgrad: -ffinite-math-only, a part of -ffast-math, gives wrong results; drop it"
#elif __FLT_EVAL_METHOD__ == 2 || __FLT_EVAL_METHOD__ == -1
#error "loopgrad: x87 arithmetic (-mfpmath=387, the default with -m32) gives wrong results; add -msse2 -mfpmath=sse"
#endif

// Otherwise a warning for each infinity would bury the error.
#if __FINITE_MATH_ONLY__ && __clang_major__ >= 18
#pragma clang diagnostic ignored "-Wnan-infinity-disabled"
#endif

static_assert(sizeof(0.5) == sizeof(double), "loopgrad: -fsingle-precision-constant gives wrong results; drop it");

// clang has no macro for some of these flags, but its optimiser shows them by what it takes for a constant.
#if defined(__clang__) && defined(__OPTIMIZE__) && !__FINITE_MATH_ONLY__ && !defined(__FAST_MATH__)
namespace loopgrad::detail {

[[gnu::error("loopgrad: -fassociative-math and -funsafe-math-optimizations give wrong results; drop them")]] void
refuse_reassociation();
[[gnu::error("loopgrad: -fno-honor-nans and -fno-honor-infinities give wrong results; drop them")]] void
refuse_finite_math();

[[gnu::used]] inline void check_arithmetic(float x) {
  const int changed_bits = __builtin_bit_cast(int, (x + 0x1p23F) - 0x1p23F) ^ __builtin_bit_cast(int, x);
  if (__builtin_constant_p(changed_bits))
    refuse_reassociation();
  else if (__builtin_constant_p(__builtin_isnan(x)) || __builtin_constant_p(__builtin_isinf(x)))
    refuse_finite_math();
}

}  // namespace loopgrad::detail
#endif
