// expect: -std=c++20
// flags: -std=c++17
#include <loopgrad/loopgrad.hpp>
