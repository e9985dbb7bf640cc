#pragma once

#include <array>
#include <cmath>
#include <span>
#include <tuple>

#include "models/cart_pole.hpp"

namespace by_hand {

/// The rates and their Jacobian, in closed form.
struct CartPole {
  std::tuple<std::array<double, 4>, std::array<double, 16>> operator()(std::span<const double> state) const {
    using namespace cart_pole;
    const double speed = state[2];
    const double spin = state[3];
    const double sine = std::sin(state[1]);
    const double cosine = std::cos(state[1]);
    const double pull = length * spin * spin + gravity * cosine;
    const double per_mass = 1 / (cart_mass + pole_mass * sine * sine);
    const double acceleration = (pole_mass * sine * pull - spring * state[0] - friction * speed) * per_mass;

    const double by_position = -spring * per_mass;
    const double by_angle =
        pole_mass * (cosine * pull - sine * (gravity * sine + 2 * acceleration * cosine)) * per_mass;
    const double by_speed = -friction * per_mass;
    const double by_spin = 2 * pole_mass * length * sine * spin * per_mass;
    const double lever = cosine * (-1 / length);
    const double tilt = (acceleration * sine - gravity * cosine) * (1 / length);
    return {{speed, spin, acceleration, lever * acceleration - gravity / length * sine},
            {0, 0, 1, 0,                                //
             0, 0, 0, 1,                                //
             by_position, by_angle, by_speed, by_spin,  //
             lever * by_position, lever * by_angle + tilt, lever * by_speed, lever * by_spin}};
  }
};

}  // namespace by_hand
