// y'[0] = x[0] and y'[i] = x[i] y[i - 1], from y = 0 to the time 2 by the classical Runge-Kutta method.
#pragma once

#include <loopgrad/loopgrad.hpp>

namespace gradbench::ode {

namespace lg = loopgrad;

inline constexpr auto solution = [](auto x, auto steps) {
  auto h = 2.0 / steps;
  auto slope = [&](auto y) { return x * concat(lg::ones<double, 1>(), slice(y, 0, x.size() - 1)); };
  auto step = [&](auto /*index*/, auto y) {
    auto k1 = slope(y);
    auto k2 = slope(y + h / 2 * k1);
    auto k3 = slope(y + h / 2 * k2);
    auto k4 = slope(y + h * k3);
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
  };
  return lg::for_loop(0, steps, step, zeros_like(x));
};

inline constexpr auto last_element = [](auto x, auto steps) { return solution(x, steps)[x.size() - 1]; };

}  // namespace gradbench::ode
