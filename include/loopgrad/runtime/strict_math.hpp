// Refuses builds that would compute wrongly. The elementary functions round by adding and subtracting a constant, and
// derivatives test for infinities and NaN.
#pragma once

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
