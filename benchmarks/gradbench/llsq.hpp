// The squared error of a polynomial against the sign function, at n points of [-1, 1].
#pragma once

#include <loopgrad/loopgrad.hpp>

namespace gradbench::llsq {

namespace lg = loopgrad;

inline constexpr auto objective = [](auto x, auto n) {
  auto t = -1.0 + 2.0 * iota(n) / (n - 1);
  auto horner_step = [&](auto j, auto partial) { return partial * t + x[x.size() - 1 - j]; };
  auto polynomial = lg::for_loop(0, x.size(), horner_step, zeros_like(t));
  return 0.5 * sum(square(sign(t) - polynomial));
};

}  // namespace gradbench::llsq
