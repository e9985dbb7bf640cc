// The solvers of differential equations under the other transformations, and on states of other kinds.
#include <loopgrad/solve/solve.hpp>

#include "expect.hpp"

TEST_CASE("a group with a matrix of floats, in forward mode") {
  constexpr auto turn = [](auto w, auto y0) {
    const auto generator = w * lg::Tensor<float, 2, 2>{{0, -1}, {1, 0}};
    auto rates = [&](auto t, auto y) { return std::tuple{matmul(generator, std::get<0>(y)), w * t}; };
    return lg::solve_ode(rates, std::tuple{y0, 1.0F}, std::array{0.0, 2.0});
  };
  const auto [values, slopes] = lg::jvp(turn)(1.5F, lg::Tensor<float, 2, lg::dyn>{{1, 0, 0}, {0, 1, 0}}, 1.0F);
  const auto& [y, area] = values;
  const auto& dy = std::get<0>(slopes);
  CHECK(area[1] == near(4, 1e-5));
  CHECK(y.extent(2) == 3);
  CHECK(y(1, 1, 0) == near(std::sin(3.0), 1e-4));
  CHECK(dy(1, 0, 1) == near(-2 * std::cos(3.0), 1e-4));
}

#ifdef LOOPGRAD_LONG_TESTS
TEST_CASE("rows of a vmap, with checkpoints, where rejected steps leave the domain") {
  // The tank y' = -k sqrt(y) is nearly empty at the last time: y = (1 - k t / 2)^2.
  constexpr auto level = [](auto k, auto times) {
    return lg::solve_ode([&](auto, auto y) { return -k * sqrt(y); }, 1.0, times, {.checkpoints = 3})[1];
  };
  const Vector rates{0.1, 1, 1.5, 1.9, 1.999};
  const Vector slopes = lg::vmap(lg::grad(level))(rates, Vector{0, 1});
  for (int k = 0; k < 5; ++k) CHECK(slopes[k] == near((rates[k] / 2) - 1, 1e-6));
}

TEST_CASE("second derivatives of a stiff system") {
  // The second unknown follows the first closely; the first is y0 / (1 + k y0 t).
  constexpr auto last = [](auto k, auto y0) {
    auto rates = [&](auto, auto y) { return stack(-k * square(y[0]), 1e10 * (y[0] - y[1])); };
    return lg::solve_stiff_ode(rates, y0, std::array{0.0, 3.0})[1][1];
  };
  CHECK(lg::hessian(last)(0.5, Vector{1, 0}) == near(18 / std::pow(2.5, 3), 1e-7));
}
#endif
