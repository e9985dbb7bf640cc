// LogSumExp from its primitives.
#pragma once

#include <loopgrad/loopgrad.hpp>

namespace gradbench::lse {

namespace lg = loopgrad;

inline constexpr auto objective = [](auto x) {
  auto largest = max(x);
  return largest + log(sum(exp(x - largest)));
};

}  // namespace gradbench::lse
