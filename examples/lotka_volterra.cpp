// Fits hares' = (alpha - beta lynx) hares and lynx' = (delta hares - gamma) lynx, by least squares on logarithms.
// The gradient goes back through a solver that chooses its own steps, and rejects some.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>
#include <loopgrad/optim/optim.hpp>
#include <loopgrad/solve/solve.hpp>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "support/plot.hpp"
#include "support/series.hpp"

namespace {

namespace lg = loopgrad;

/// The logarithms of alpha, beta, gamma, delta and the first two populations.
using Parameters = lg::Tensor<double, 6>;
using Populations = lg::Tensor<double, lg::dyn, 2>;

/// Hares and lynx at each of `times`. Parameters that need too many steps throw, and `minimise` backs away from them.
constexpr auto simulate = [](auto parameters, auto times) {
  auto p = exp(parameters);
  auto rates = [&](auto /*t*/, auto y) { return stack((p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]); };
  return lg::solve_ode(rates, stack(p[4], p[5]), times, {.max_steps = 20'000});
};

constexpr auto sum_of_squares = [](auto parameters, auto times, auto observed) {
  return sum(square(log(simulate(parameters, times) / observed)));
};

/// Cycles of this period, round the mean populations.
constexpr auto first_guess = [](auto observed, auto period) {
  auto rate = 2 * std::numbers::pi / period;
  auto means = mean<0>(observed);
  return log(stack(rate, rate / means[1], rate, rate / means[0], observed[0][0], observed[0][1]));
};

/// Twice the mean time between the moments when a series crosses its mean.
double period_of(const std::vector<double>& times, const std::vector<double>& values) {
  const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  int crossings = 0;
  for (std::size_t k = 1; k < values.size(); ++k) crossings += (values[k] > mean) != (values[k - 1] > mean) ? 1 : 0;
  return 2 * (times.back() - times.front()) / std::max(crossings, 1);
}

void draw(const std::string& path, const Parameters& parameters, const std::vector<std::vector<double>>& series) {
  const std::vector<double>& times = series[0];
  std::vector<double> fine_times;
  for (int k = 0; k <= 400; ++k) fine_times.push_back(std::lerp(times.front(), times.back(), k / 400.0));
  const Populations curves = lg::compile(simulate)(parameters, fine_times);
  std::vector<support::FittedSeries> lines{{"hares", "#c2570c", series[1], {}}, {"lynx", "#1d5fb8", series[2], {}}};
  for (std::size_t k = 0; k < fine_times.size(); ++k)
    for (std::size_t species = 0; species < 2; ++species) lines[species].fitted.push_back(curves(k, species));
  support::write_file(path, support::plot("Counts by year (dots) and the Lotka-Volterra fit (lines)", times, lines));
  std::printf("wrote %s\n", path.c_str());
}

void run(const support::Arguments& arguments) {
  if (arguments.size() > 2 || (!arguments.empty() && arguments[0].starts_with('-')) ||
      (arguments.size() == 2 && !arguments[1].ends_with(".svg"))) {
    support::fail("usage: lotka_volterra [FILE.csv [PICTURE.svg]]");
  }
  const std::string path = arguments.empty() ? LOOPGRAD_SOURCE_DIR "/examples/data/lynx_hare.csv" : arguments[0];
  const auto series = support::read_series(path, {"year", "hare", "lynx"}, 4);
  const std::vector<double>& times = series[0];
  Populations observed(times.size());
  for (std::size_t k = 0; k < times.size(); ++k) {
    observed(k, 0) = series[1][k];
    observed(k, 1) = series[2][k];
    if (observed(k, 0) <= 0 || observed(k, 1) <= 0)
      support::fail(path, ": the counts of ", times[k], " must be above 0");
  }

  Parameters parameters = lg::compile(first_guess)(observed, period_of(times, series[1]));
  const auto best = lg::minimise(sum_of_squares, parameters, times, observed);
  if (!best.converged) support::fail("the search found no minimum; these counts may not follow the model");
  constexpr std::array names{"alpha", "beta", "gamma", "delta", "first hares", "first lynx"};
  std::printf("%-15s %.6f\n", "sum of squares", best.value);
  for (std::size_t k = 0; k < names.size(); ++k) std::printf("%-15s %.5g\n", names[k], std::exp(parameters[k]));
  draw(arguments.size() == 2 ? arguments[1] : "lotka_volterra.svg", parameters, series);

  if (arguments.empty()) {
    constexpr std::array by_scipy{0.54016, 0.027165, 0.79639, 0.023695, 34.602, 5.8445};
    support::expect_near("the sum of squares", best.value, 2.018661, 1e-6);
    for (std::size_t k = 0; k < names.size(); ++k)
      support::expect_near(names[k], std::exp(parameters[k]), by_scipy[k], 1e-4 * by_scipy[k]);
  }
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
