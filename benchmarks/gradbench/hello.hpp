// The smallest eval.
#pragma once

#include <loopgrad/loopgrad.hpp>

namespace gradbench::hello {

namespace lg = loopgrad;

inline constexpr auto square = [](auto x) { return x * x; };

}  // namespace gradbench::hello
