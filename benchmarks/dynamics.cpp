// The Jacobians of a time step at many knots, as a controller needs them, beside CasADi's generated C.
#include <loopgrad/loopgrad.hpp>

#include "harness/inputs.hpp"
#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"

namespace {

namespace lg = loopgrad;

/// Six pendulums in a row, joined by springs: their angles, and then their speeds.
constexpr auto rates = [](auto x, auto torques) {
  auto angles = lg::slice<0, 6>(x);
  auto speeds = lg::slice<6, 12>(x);
  auto twists = sin(lg::slice<1, 6>(x) - lg::slice<0, 5>(x));
  auto none = lg::zeros<double, 1>();
  return concat(speeds, torques - 9.81 * sin(angles) - 0.1 * speeds * speeds * speeds + concat(twists, none) -
                            concat(none, twists));
};

constexpr auto step = [](auto x, auto torques) {
  constexpr double h = 0.05;
  auto a = rates(x, torques);
  auto b = rates(x + h / 2 * a, torques);
  auto c = rates(x + h / 2 * b, torques);
  auto d = rates(x + h * c, torques);
  return x + h / 6 * (a + 2 * (b + c) + d);
};

void benchmark(const bench::Options& options) {
  constexpr int knots = 1000;
  const auto states = bench::uniform(lg::Tensor<double, lg::dyn, 12>(knots), 1, 1);
  const auto torques = bench::uniform(lg::Tensor<double, lg::dyn, 6>(knots), 1, 2);
  bench::Table table("dynamics: a Runge-Kutta step's Jacobians by 12 states and 6 torques, at 1,000 knots", 1e-10);
  const auto& ours = table.add("loopgrad", bench::prepared(lg::vmap<0, 1>(lg::jacobian<0, 1>(step))), states, torques);
  if (options.with_peers())
    table.compare(ours, table.add_peer("CasADi", options.python, "dynamics_casadi.py", states, torques));
  table.time_and_print();
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
