// Fits hares' = (alpha - beta lynx) hares and lynx' = (delta hares - gamma) lynx, by least squares on logarithms.
// The gradient goes back through a solver that chooses its own steps, and rejects some.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <limits>
#include <loopgrad/loopgrad.hpp>
#include <numbers>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include "support/minimise.hpp"
#include "support/plot.hpp"
#include "support/series.hpp"

namespace {

namespace lg = loopgrad;

/// The logarithms of alpha, beta, gamma, delta and the first two populations.
using Parameters = lg::Tensor<double, 6>;
using Populations = lg::Tensor<double, lg::dyn, 2>;

/// One step of Dormand and Prince's fifth-order method, and an estimate of its error.
constexpr auto runge_kutta = [](auto rates, auto y, auto h) {
  auto k1 = h * rates(y);
  auto k2 = h * rates(y + k1 / 5);
  auto k3 = h * rates(y + 3.0 / 40 * k1 + 9.0 / 40 * k2);
  auto k4 = h * rates(y + 44.0 / 45 * k1 - 56.0 / 15 * k2 + 32.0 / 9 * k3);
  auto k5 = h * rates(y + 19372.0 / 6561 * k1 - 25360.0 / 2187 * k2 + 64448.0 / 6561 * k3 - 212.0 / 729 * k4);
  auto k6 =
      h * rates(y + 9017.0 / 3168 * k1 - 355.0 / 33 * k2 + 46732.0 / 5247 * k3 + 49.0 / 176 * k4 - 5103.0 / 18656 * k5);
  auto next = y + 35.0 / 384 * k1 + 500.0 / 1113 * k3 + 125.0 / 192 * k4 - 2187.0 / 6784 * k5 + 11.0 / 84 * k6;
  auto k7 = h * rates(next);
  return std::tuple{next, 71.0 / 57600 * k1 - 71.0 / 16695 * k3 + 71.0 / 1920 * k4 - 17253.0 / 339200 * k5 +
                              22.0 / 525 * k6 - k7 / 40};
};

/// Advances `start` by `duration`. The first try is one whole step, which is usually rejected.
constexpr auto integrate = [](auto rates, auto start, auto duration) {
  constexpr double tolerance = 1e-8;
  auto attempt = [&](auto left, auto y, auto proposed) {
    auto h = min(proposed, left);
    auto [next, error] = runge_kutta(rates, y, h);
    // The choice of steps is no part of the model, so it is not differentiated.
    auto excess = stop_gradient(max(abs(error / y)) / tolerance);
    auto accepted = excess <= 1.0;
    auto growth = where(lg::isnan(excess), 0.2, clamp(0.9 * pow(excess, -0.2), 0.2, 5.0));
    return std::tuple{where(accepted, left - h, left), where(accepted, next, y), h * growth};
  };
  auto unfinished = [](auto left, auto, auto) { return left > 0.0; };
  return std::get<1>(
      lg::while_loop(unfinished, attempt, std::tuple{duration, start, duration}, {.max_iterations = 1000}));
};

/// Hares and lynx at each of `times`.
constexpr auto simulate = [](auto parameters, auto times) {
  auto p = exp(parameters);
  auto rates = [&](auto y) { return stack((p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]); };
  auto advance = [&](auto now, auto y, auto time) {
    auto next = integrate(rates, y, time - now);
    return std::tuple{time, next, next};
  };
  return std::get<2>(lg::scan(advance, std::tuple{times[0], stack(p[4], p[5])}, times));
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

support::Minimum<6> fit(const std::vector<double>& times, const Populations& observed, double period) {
  auto gradient = lg::prepare(lg::value_and_grad(sum_of_squares), Parameters(), times, observed);
  const auto objective = [&](const Parameters& parameters) {
    try {
      return gradient(parameters, times, observed);
    } catch (const lg::LimitError&) {  // too stiff to solve, so the search steps back
      return std::tuple{std::numeric_limits<double>::infinity(), Parameters()};
    }
  };
  return support::minimise(objective, lg::compile(first_guess)(observed, period), 1e-4);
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

  const auto best = fit(times, observed, period_of(times, series[1]));
  if (!best.converged) support::fail("the search found no minimum; these counts may not follow the model");
  constexpr std::array names{"alpha", "beta", "gamma", "delta", "first hares", "first lynx"};
  std::printf("%-15s %.6f\n", "sum of squares", best.value);
  for (std::size_t k = 0; k < names.size(); ++k) std::printf("%-15s %.5g\n", names[k], std::exp(best.point[k]));
  draw(arguments.size() == 2 ? arguments[1] : "lotka_volterra.svg", best.point, series);

  if (arguments.empty()) {
    constexpr std::array by_scipy{0.54016, 0.027165, 0.79639, 0.023695, 34.602, 5.8445};
    support::expect_near("the sum of squares", best.value, 2.018661, 1e-6);
    for (std::size_t k = 0; k < names.size(); ++k)
      support::expect_near(names[k], std::exp(best.point[k]), by_scipy[k], 1e-4 * by_scipy[k]);
  }
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
