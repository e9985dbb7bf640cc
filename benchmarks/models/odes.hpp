// Three differential equations. The parameters of each end with its first state.
#pragma once

#include <cstddef>
#include <loopgrad/loopgrad.hpp>

namespace odes {

namespace lg = loopgrad;

struct LotkaVolterra {
  static constexpr const char* name = "Lotka-Volterra";
  static constexpr std::size_t size = 2;
  static constexpr bool is_stiff = false;
  static constexpr double end_time = 20;
  static constexpr double absolute_share = 1;
  static constexpr lg::Tensor<double, 6> parameters{1.5, 1, 3, 1, 1, 1};
  static constexpr auto rates = [](auto y, auto p) {
    return stack((p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]);
  };
};

/// One period of a craft around the earth and the moon.
struct Arenstorf {
  static constexpr const char* name = "Arenstorf";
  static constexpr std::size_t size = 4;
  static constexpr bool is_stiff = false;
  static constexpr double end_time = 17.0652165601579625588917206249;
  static constexpr double absolute_share = 1;
  static constexpr lg::Tensor<double, 5> parameters{0.012277471, 0.994, 0, 0, -2.00158510637908252240537862224};
  static constexpr auto rates = [](auto y, auto p) {
    auto from_earth = y[0] + p[0];
    auto from_moon = from_earth - 1;
    auto earth = (1 - p[0]) * pow(square(from_earth) + square(y[1]), -1.5);
    auto moon = p[0] * pow(square(from_moon) + square(y[1]), -1.5);
    return stack(y[2], y[3], y[0] + 2 * y[3] - earth * from_earth - moon * from_moon,
                 y[1] - 2 * y[2] - (earth + moon) * y[1]);
  };
};

struct Robertson {
  static constexpr const char* name = "Robertson";
  static constexpr std::size_t size = 3;
  static constexpr bool is_stiff = true;
  static constexpr double end_time = 4e5;
  /// The absolute tolerance, as a share of the relative one.
  static constexpr double absolute_share = 1e-4;
  static constexpr lg::Tensor<double, 6> parameters{0.04, 1e4, 3e7, 1, 0, 0};
  static constexpr auto rates = [](auto y, auto p) {
    auto first = p[1] * y[1] * y[2] - p[0] * y[0];
    auto third = p[2] * square(y[1]);
    return stack(first, -first - third, third);
  };
};

template <class Problem>
using Parameters = std::remove_const_t<decltype(Problem::parameters)>;

template <class Problem>
inline constexpr std::size_t parameter_count = Parameters<Problem>::static_extent(0);

}  // namespace odes
