// Swings a pole up from hanging by pushing its cart, with the iterative linear-quadratic regulator (iLQR).
#include <cmath>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>
#include <numbers>
#include <tuple>

#include "support/program.hpp"

namespace {

namespace lg = loopgrad;

/// Position, angle from upright, speed and spin. The goal is all zeros.
using State = lg::Tensor<double, 4>;
using Forces = lg::Tensor<double, lg::dyn>;

constexpr int steps = 50;
constexpr double time_step = 0.05;
constexpr State hanging{0, std::numbers::pi, 0, 0};
constexpr double force_weight = 0.01;
constexpr double final_weight = 100;

constexpr auto rates = [](auto x, auto force) {
  constexpr double cart_mass = 1, pole_mass = 0.3, length = 0.5, gravity = 9.81;
  auto sine = sin(x[1]);
  auto cosine = cos(x[1]);
  auto push = force + pole_mass * sine * (length * square(x[3]) - gravity * cosine);
  auto acceleration = push / (cart_mass + pole_mass * square(sine));
  return stack(x[2], x[3], acceleration, (gravity * sine - acceleration * cosine) / length);
};

/// The midpoint rule.
constexpr auto advance = [](auto x, auto force) {
  return x + time_step * rates(x + time_step / 2 * rates(x, force), force);
};

/// The final state, and the state before each force.
constexpr auto roll_out = [](auto forces) {
  return lg::scan([](auto x, auto force) { return std::tuple{advance(x, force), x}; }, hanging, forces);
};

constexpr auto cost = [](auto forces) {
  auto last = std::get<0>(roll_out(forces));
  return 0.5 * (force_weight * dot(forces, forces) + final_weight * dot(last, last));
};

/// Linearises the dynamics along the present path, and goes `share` of the way to the best forces for that model.
constexpr auto improve = [](auto forces, auto share) {
  auto path = roll_out(forces);
  auto states = std::get<1>(path);

  // From the end to the start, carries the slope and curvature of the cost still to come.
  auto look_back = [](auto slope, auto curvature, auto point) {
    auto [x, force] = point;
    auto [a, b] = lg::jacobian<0, 1>(advance)(x, force);
    auto coupling = matmul(matmul(b, curvature), a);
    auto stiffness = force_weight + dot(b, matmul(curvature, b));
    auto offset = -(force_weight * force + dot(b, slope)) / stiffness;
    auto gain = -coupling / stiffness;
    return std::tuple{matmul(slope, a) + offset * coupling,
                      matmul(transpose(a), matmul(curvature, a)) + outer(coupling, gain), std::tuple{offset, gain}};
  };
  auto at_end = std::tuple{final_weight * std::get<0>(path), final_weight * lg::eye<double, 4>()};
  auto [offsets, gains] = std::get<2>(lg::scan(look_back, at_end, std::tuple{reverse(states), reverse(forces)}));

  auto follow = [](auto x, auto plan) {
    auto [planned_state, planned_force, gain] = plan;
    auto force = planned_force + dot(gain, x - planned_state);
    return std::tuple{advance(x, force), force};
  };
  return std::get<1>(lg::scan(follow, hanging, std::tuple{states, forces + share * reverse(offsets), reverse(gains)}));
};

/// The cost, and the norm of its gradient by reverse mode, which does not use the Jacobians above.
constexpr auto assess = [](auto forces) {
  auto [value, gradient] = lg::value_and_grad(cost)(forces);
  return std::tuple{value, norm(gradient)};
};

Forces optimise() {
  Forces forces(steps);
  auto [best, slope] = lg::compile(assess)(forces);
  double share = 1;
  for (int trial = 1; trial <= 1000; ++trial) {
    const Forces candidate = lg::compile(improve)(forces, share);
    const auto [value, candidate_slope] = lg::compile(assess)(candidate);
    if (!(value < best)) {
      share /= 2;
      continue;
    }
    std::tie(forces, best, slope, share) = std::tuple{candidate, value, candidate_slope, std::fmin(1, 2 * share)};
    if (slope < 1e-4) {
      std::printf("cost %.5f after %d trials; the norm of its gradient is %.1e\n", best, trial, slope);
      return forces;
    }
  }
  support::fail("the search stopped at the cost ", best, ", where the gradient's norm is ", slope);
}

void run(const support::Arguments& arguments) {
  if (!arguments.empty()) support::fail("cart_pole takes no arguments");
  const Forces forces = optimise();
  const auto [last, states] = lg::compile(roll_out)(forces);
  std::puts("time (s)  position (m)  angle (rad)  force (N)");
  for (int k = 0; k < steps; k += 5)
    std::printf("%8.2f %13.3f %12.3f %10.3f\n", k * time_step, states(k, 0), states(k, 1), forces[k]);
  std::printf("%8.2f %13.3f %12.3f\n", steps * time_step, last[0], last[1]);
  for (const double element : last) support::expect_near("an element of the final state", element, 0, 0.02);
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
