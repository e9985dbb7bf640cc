// Flies a quadrotor to a point by multiple shooting. Ipopt chooses the state and the thrusts at every knot, and the
// constraints say that one Runge-Kutta step leads from each knot to the next.
//
//   quadrotor [PLOT.svg]
#include <array>
#include <cstdio>
#include <limits>
#include <loopgrad/interop/ipopt.hpp>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"

namespace lg = loopgrad;

namespace {

// A knot holds the position, the attitude as a quaternion, the velocity, the body's rates, and four thrusts.
constexpr int state_size = 13;
constexpr int knot_size = 17;
constexpr int steps = 50;
constexpr double time_step = 0.05;
constexpr double mass = 0.5;
constexpr double gravity = 9.81;
constexpr double hover = mass * gravity / 4;
constexpr double most_thrust = 3;

using Knot = lg::Tensor<double, knot_size>;
using Path = lg::Tensor<double, lg::dyn, knot_size>;
using Scalar = lg::Expr<double>;
using State = std::array<Scalar, state_size>;

constexpr State rates(const State& x, const std::array<Scalar, 4>& thrust) {
  constexpr std::array inertia{0.0023, 0.0025, 0.004};
  constexpr double arm = 0.175;
  constexpr double drag = 0.0245;
  const auto& [px, py, pz, qw, qx, qy, qz, vx, vy, vz, wx, wy, wz] = x;
  const Scalar lift = (thrust[0] + thrust[1] + thrust[2] + thrust[3]) / mass;
  return {vx,
          vy,
          vz,
          -0.5 * (qx * wx + qy * wy + qz * wz),
          0.5 * (qw * wx + qy * wz - qz * wy),
          0.5 * (qw * wy - qx * wz + qz * wx),
          0.5 * (qw * wz + qx * wy - qy * wx),
          2 * (qx * qz + qw * qy) * lift,
          2 * (qy * qz - qw * qx) * lift,
          (1 - 2 * (qx * qx + qy * qy)) * lift - gravity,
          (arm * (thrust[1] - thrust[3]) - (inertia[2] - inertia[1]) * wy * wz) * (1 / inertia[0]),
          (arm * (thrust[2] - thrust[0]) - (inertia[0] - inertia[2]) * wz * wx) * (1 / inertia[1]),
          (drag * (thrust[0] - thrust[1] + thrust[2] - thrust[3]) - (inertia[1] - inertia[0]) * wx * wy) *
              (1 / inertia[2])};
}

/// The state one step after a knot.
constexpr auto advance = [](auto knot) {
  State x;
  for (int k = 0; k < state_size; ++k) x[k] = knot[k];
  const std::array<Scalar, 4> thrust{knot[13], knot[14], knot[15], knot[16]};
  const auto along = [&](const State& slope, double time) {
    State moved;
    for (int k = 0; k < state_size; ++k) moved[k] = x[k] + time * slope[k];
    return moved;
  };
  const State a = rates(x, thrust);
  const State b = rates(along(a, time_step / 2), thrust);
  const State c = rates(along(b, time_step / 2), thrust);
  const State d = rates(along(c, time_step), thrust);
  State mean;
  for (int k = 0; k < state_size; ++k) mean[k] = a[k] + 2 * (b[k] + c[k]) + d[k];
  return stack(along(mean, time_step / 6));
};

constexpr auto cost = [](auto path, auto goal) {
  constexpr Knot weights{1, 1, 1, 1, 1, 1, 1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1};
  return sum(weights * square(path - goal));
};

constexpr auto gaps = [](auto path, auto /*goal*/) {
  const auto knots = path.extent(0);
  return lg::vmap(advance)(slice(path, 0, knots - 1)) - slice<0, state_size, 1>(slice(path, 1, knots));
};

Knot hovering_at(double x, double y, double z) {
  return {x, y, z, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, hover, hover, hover, hover};
}

auto flight(const Knot& start, const Knot& goal) {
  constexpr double none = std::numeric_limits<double>::infinity();
  Path guess(steps + 1);
  lg::IpoptBounds bounds{.lower = {}, .upper = {}};
  for (int knot = 0; knot <= steps; ++knot)
    for (int k = 0; k < knot_size; ++k) {
      guess(knot, k) = start[k];
      const double range = knot == 0 ? 0 : none;
      bounds.lower.push_back(k < state_size ? start[k] - range : 0);
      bounds.upper.push_back(k < state_size ? start[k] + range : most_thrust);
    }
  return lg::ipopt_problem(cost, gaps, guess, bounds, goal);
}

void draw(const std::string& file, const Path& path) {
  std::vector<double> times;
  std::vector<support::FittedSeries> axes{{"x", "#1f77b4", {}, {}}, {"y", "#d62728", {}, {}}, {"z", "#2ca02c", {}, {}}};
  for (int knot = 0; knot <= steps; ++knot) {
    times.push_back(knot * time_step);
    for (int axis = 0; axis < 3; ++axis) axes[axis].observed.push_back(path(knot, axis));
  }
  for (support::FittedSeries& axis : axes) axis.fitted = axis.observed;
  support::write_file(file, support::plot("The quadrotor's position (m) against time (s)", times, axes));
  std::printf("wrote %s\n", file.c_str());
}

void run(const support::Arguments& arguments) {
  if (arguments.size() > 1) support::fail("usage: quadrotor [PLOT.svg]");
  const auto problem = flight(hovering_at(0, 0, 0), hovering_at(1, 2, 1));
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> solver = IpoptApplicationFactory();
  solver->Options()->SetIntegerValue("print_level", 0);
  solver->Options()->SetStringValue("sb", "yes");
  if (solver->Initialize() != Ipopt::Solve_Succeeded || problem->solve(*solver) != Ipopt::Solve_Succeeded)
    support::fail("Ipopt found no solution");
  std::printf("cost %.10f, with %d entries in the Jacobian and %d in the Hessian's triangle\n", problem->cost,
              static_cast<int>(problem->jacobian_non_zeros()), static_cast<int>(problem->hessian_non_zeros()));
  draw(arguments.empty() ? "quadrotor.svg" : arguments[0], problem->variables);

  // CasADi's figures for the same problem.
  support::expect_near("the cost", problem->cost, 82.9526650889, 1e-6);
  if (problem->jacobian_non_zeros() > 7650 || problem->hessian_non_zeros() > 3617)
    support::fail("the patterns have more entries than they need");
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
