#pragma once

#include <ceres/jet.h>

#include <array>
#include <span>
#include <tuple>

#include "models/cart_pole.hpp"

namespace peers {

struct CartPoleByJet {
  std::tuple<std::array<double, 4>, std::array<double, 16>> operator()(std::span<const double> state) const {
    using Jet = ceres::Jet<double, 4>;
    const auto jets = cart_pole::rates(Jet(state[0], 0), Jet(state[1], 1), Jet(state[2], 2), Jet(state[3], 3));
    std::array<double, 4> rates;
    std::array<double, 16> jacobian;
    for (int row = 0; row < 4; ++row) {
      rates[row] = jets[row].a;
      Eigen::Vector4d::Map(&jacobian[4 * row]) = jets[row].v;
    }
    return {rates, jacobian};
  }
};

}  // namespace peers
