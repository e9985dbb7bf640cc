// expect: -ffast-math
// flags: -ffast-math
#include <loopgrad/loopgrad.hpp>
