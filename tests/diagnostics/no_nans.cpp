// expect: -fno-honor-nans
// only: clang
// found: late
// flags: -O1 -fno-honor-nans
#include <loopgrad/runtime/math.hpp>
