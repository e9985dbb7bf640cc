// The value and gradient of a sum of squares over the solution of an ODE: its time beside other solvers' at equal
// accuracy, and its error beside CVODES's at equal tolerance.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <loopgrad/numerics.hpp>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"
#include "models/odes.hpp"
#include "peers/ode_fit_cvodes.hpp"

namespace {

namespace lg = loopgrad;

template <class Problem>
struct Loss {
  constexpr auto operator()(auto p, auto times, auto tolerance) const {
    constexpr std::size_t count = odes::parameter_count<Problem>;
    const auto rates = [&](auto /*t*/, auto y) { return Problem::rates(y, p); };
    const auto y0 = lg::slice<count - Problem::size, count>(p);
    const lg::OdeOptions options{.relative_tolerance = tolerance,
                                 .absolute_tolerance = Problem::absolute_share * tolerance};
    if constexpr (Problem::is_stiff)
      return sum(square(lg::solve_stiff_ode(rates, y0, times, options) - 1));
    else
      return sum(square(lg::solve_ode(rates, y0, times, options) - 1));
  }
};

/// A problem at 21 times, and its gradient by CVODES at a tolerance of 1e-14.
template <class Problem>
struct Case {
  odes::Parameters<Problem> p = Problem::parameters;
  std::vector<double> times;
  odes::Parameters<Problem> exact;

  Case() {
    for (int k = 0; k <= 20; ++k) times.push_back(Problem::end_time * k / 20);
    exact = std::get<1>(peers::FitByCvodes<Problem>()(p, times, 1e-14));
  }

  /// The largest error over the largest element, each times the size of its parameter.
  template <class Fit>
  double error_of(Fit& fit, double tolerance) const {
    const auto gradient = std::get<1>(fit(p, times, tolerance));
    double error = 0;
    double largest = 0;
    for (int k = 0; k < p.size(); ++k) {
      const double scale = p[k] == 0 ? 1 : std::abs(p[k]);
      error = std::max(error, scale * std::abs(gradient[k] - exact[k]));
      largest = std::max(largest, scale * std::abs(exact[k]));
    }
    return error / largest;
  }

  template <class Fit>
  double loosest_tolerance(Fit fit, double accuracy) const {
    for (int halves = 8; halves <= 26; ++halves)
      if (const double tolerance = std::pow(10, -halves / 2.0); error_of(fit, tolerance) <= accuracy) return tolerance;
    throw std::runtime_error("no tolerance is tight enough");
  }
};

template <class Problem>
void print_errors() {
  const Case<Problem> problem;
  const auto ours = lg::value_and_grad(Loss<Problem>{});
  peers::FitByCvodes<Problem> theirs;
  std::printf("\n%s: the gradient's relative error\n  %9s %10s %10s\n", Problem::name, "tolerance", "loopgrad",
              "CVODES");
  for (const double tolerance : {1e-4, 1e-6, 1e-8, 1e-10})
    std::printf("  %9.0e %10.1e %10.1e\n", tolerance, problem.error_of(ours, tolerance),
                problem.error_of(theirs, tolerance));
}

template <class Problem>
void print_times(const bench::Options& options, const char* script = nullptr) {
  constexpr double accuracy = 1e-6;
  const Case<Problem> problem;
  const auto gradient = lg::value_and_grad(Loss<Problem>{});
  const double our_tolerance = problem.loosest_tolerance(gradient, accuracy);
  const double their_tolerance = problem.loosest_tolerance(peers::FitByCvodes<Problem>(), accuracy);

  bench::Table table(std::string(Problem::name) + ": value and gradient, each solver as loose as gives 1e-6", 1e-4);
  const auto& ours = table.add("loopgrad", bench::prepared(gradient), problem.p, problem.times, our_tolerance);
  table.compare(ours, table.add("CVODES", bench::constructed<peers::FitByCvodes<Problem>>, problem.p, problem.times,
                                their_tolerance));
  if (options.with_peers() && script != nullptr)
    table.compare(
        ours, table.add_peer("JAX odeint", options.python, script, problem.p, problem.times, problem.exact, accuracy));
  table.time_and_print();
}

void benchmark(const bench::Options& options) {
  print_times<odes::LotkaVolterra>(options, "ode_fit_jax.py");
  print_times<odes::Robertson>(options);
  print_errors<odes::LotkaVolterra>();
  print_errors<odes::Arenstorf>();
  print_errors<odes::Robertson>();
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
