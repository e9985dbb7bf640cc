// expect: -funsafe-math-optimizations
// only: clang
// found: late
// flags: -O1 -funsafe-math-optimizations
#include <loopgrad/runtime/math.hpp>
