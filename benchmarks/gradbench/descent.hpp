// The gradient descent that `particle` and `saddle` share, with gradients in either mode.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace gradbench {

namespace lg = loopgrad;

struct Reverse {
  static constexpr auto gradient(const auto& f, auto x) { return lg::grad(f)(x); }
};

struct Forward {
  template <std::size_t Size>
  static constexpr auto gradient(const auto& f, lg::Expr<double, Size> x) {
    std::array<lg::Expr<double>, Size> slopes;
    for (std::size_t k = 0; k < Size; ++k) slopes[k] = std::get<1>(lg::jvp(f)(x, lg::eye<double, Size>()[k]));
    return stack(slopes);
  }
};

/// The rate halves after a step that fails to descend, and doubles after ten in a row that succeed.
template <class Mode>
constexpr auto minimiser(const auto& f, auto start) {
  constexpr double tolerance = 1e-5;
  auto is_moving = [&](auto /*x*/, auto /*value*/, auto gradient, auto rate, auto /*streak*/) {
    auto steepness = sqrt(dot(gradient, gradient));
    return steepness > tolerance && rate * steepness > tolerance;
  };
  auto step = [&](auto x, auto value, auto gradient, auto rate, auto streak) {
    auto next = x - rate * gradient;
    auto next_value = f(next);
    auto accept = [&] {
      return std::tuple{next, next_value, Mode::gradient(f, next), where(streak == 9, 2 * rate, rate),
                        (streak + 1) % 10};
    };
    return lg::cond(next_value < value, accept,
                    [&] { return std::tuple{x, value, gradient, rate / 2, zeros_like(streak)}; });
  };
  return std::get<0>(lg::while_loop(is_moving, step, std::tuple{start, f(start), Mode::gradient(f, start), 1e-5, 0}));
}

template <class Mode>
constexpr auto maximiser(const auto& f, auto start) {
  return minimiser<Mode>([&](auto x) { return -f(x); }, start);
}

}  // namespace gradbench
