// Both files instantiate the gradient of `Power`, and each has a function of its own under one name.
#pragma once

#include <loopgrad/io/npy.hpp>
#include <loopgrad/io/safetensors.hpp>
#include <loopgrad/loopgrad.hpp>
#include <loopgrad/optim/optim.hpp>

namespace lg = loopgrad;

struct Power {
  constexpr auto operator()(auto x, auto exponent) const {
    return lg::for_loop(0, exponent, [&](auto, auto product) { return product * x; }, 1.0);
  }
};

double power_slope_elsewhere(double x, int exponent);
double own_slope_elsewhere(double x);
