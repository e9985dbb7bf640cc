// Steers a charged particle to the origin by moving one of the two charges that repel it.
#pragma once

#include <loopgrad/loopgrad.hpp>
#include <tuple>

#include "descent.hpp"

namespace gradbench::particle {

/// The squared distance from the origin at which the particle meets the x axis, by Euler's method.
template <class Mode>
inline constexpr auto miss = [](auto control) {
  constexpr double time_step = 0.1;
  auto potential = [&](auto x) {
    auto from = [&](auto charge) { return 1 / sqrt(sum(square(x - charge))); };
    return from(lg::stack(10.0, 10 - control[0])) + from(lg::stack(10.0, 0.0));
  };
  auto stays_above = [&](auto x, auto velocity) { return x[1] + time_step * velocity[1] > 0; };
  auto step = [&](auto x, auto velocity) {
    return std::tuple{x + time_step * velocity, velocity - time_step * Mode::gradient(potential, x)};
  };
  auto [x, velocity] = lg::while_loop(stays_above, step, std::tuple{lg::stack(0.0, 8.0), lg::stack(0.75, 0.0)});
  return square(x[0] - x[1] / velocity[1] * velocity[0]);
};

template <class Outer, class Inner>
inline constexpr auto best_control = [](auto start) { return minimiser<Outer>(miss<Inner>, stack(start))[0]; };

}  // namespace gradbench::particle
