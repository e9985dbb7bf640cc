// Fits a local-level model by maximum likelihood, with standard errors from the Hessian.
// A level takes a random walk of variance Q a unit of time, and is observed with noise of variance H.
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>
#include <loopgrad/optim/optim.hpp>
#include <numbers>
#include <tuple>
#include <vector>

#include "support/series.hpp"

namespace {

namespace lg = loopgrad;
using Pair = lg::Tensor<double, 2>;

/// The Kalman filter, started at the first value.
constexpr auto log_likelihood = [](auto variances, auto times, auto values) {
  auto h = variances[0];
  auto q = variances[1];
  auto observe = [&](auto t, auto level, auto uncertainty, auto total) {
    auto prior = uncertainty + q * (times[t] - times[t - 1]);
    auto spread = prior + h;
    auto surprise = values[t] - level;
    return std::tuple{level + prior / spread * surprise, prior * h / spread,
                      total - 0.5 * (log(2 * std::numbers::pi * spread) + square(surprise) / spread)};
  };
  return std::get<2>(lg::for_loop(1, values.size(), observe, std::tuple{values[0], h, 0.0}));
};

/// Searching over logarithms keeps the variances positive.
constexpr auto misfit = [](auto logarithms, auto times, auto values) {
  return -log_likelihood(exp(logarithms), times, values) / values.size();
};

/// The covariance of the estimates is the inverse of the observed information.
constexpr auto standard_errors = [](auto variances, auto times, auto values) {
  auto information = -lg::hessian(log_likelihood)(variances, times, values);
  return sqrt(diag(solve(information, lg::eye<double, 2>())));
};

/// A third of the mean squared change, which is 2 H + Q, for each.
Pair first_guess(const std::vector<double>& times, const std::vector<double>& values) {
  double squares = 0;
  for (std::size_t t = 1; t < values.size(); ++t) squares += std::pow(values[t] - values[t - 1], 2);
  if (squares == 0) support::fail("the values never change, so there is no variance to estimate");
  return {std::log(squares / 3 / static_cast<double>(values.size() - 1)),
          std::log(squares / 3 / (times.back() - times[0]))};
}

/// The variances are in Durbin and Koopman's Time Series Analysis by State Space Methods.
void check_nile(const Pair& variances, const Pair& errors, const std::vector<double>& times,
                const std::vector<double>& values) {
  support::expect_near("H", variances[0], 15099, 1);
  support::expect_near("Q", variances[1], 1469.1, 0.2);
  // The others come from separate filters in Python, the standard errors by finite differences.
  support::expect_near("the standard error of H", errors[0], 3145.55, 0.1);
  support::expect_near("the standard error of Q", errors[1], 1280.38, 0.1);
  const auto [value, gradient] = lg::value_and_grad(log_likelihood)(Pair{10'000, 1000}, times, values);
  support::expect_near("the log-likelihood at (10000, 1000)", value, -637.28546767, 1e-8);
  support::expect_near("its derivative by H", gradient[0], 0.002116615390, 1e-12);
  support::expect_near("its derivative by Q", gradient[1], 0.003763413211, 1e-12);
}

void run(const support::Arguments& arguments) {
  if (arguments.size() == 2 || arguments.size() > 3 || (!arguments.empty() && arguments[0].starts_with('-')))
    support::fail("usage: kalman [FILE.csv [TIME_COLUMN VALUE_COLUMN]]");
  const auto series = support::read_series(
      arguments.empty() ? LOOPGRAD_SOURCE_DIR "/examples/data/nile.csv" : arguments[0],
      arguments.size() == 3 ? support::Arguments{arguments[1], arguments[2]} : support::Arguments{"year", "volume"}, 4);
  const std::vector<double>& times = series[0];
  const std::vector<double>& values = series[1];

  Pair logarithms = first_guess(times, values);
  const auto best = lg::minimise({.gradient_tolerance = 1e-7, .value_tolerance = 0}, misfit, logarithms, times, values);
  if (!best.converged) support::fail("the search found no maximum of the likelihood");
  const Pair variances{std::exp(logarithms[0]), std::exp(logarithms[1])};
  const Pair errors = lg::compile(standard_errors)(variances, times, values);

  std::printf("%zu observations, log-likelihood %.6f\n", values.size(),
              -best.value * static_cast<double>(values.size()));
  std::printf("observation variance H  %10.6g   standard error %.5g\n", variances[0], errors[0]);
  std::printf("level variance Q        %10.6g   standard error %.5g\n", variances[1], errors[1]);
  if (!(errors[0] < 100 * variances[0] && errors[1] < 100 * variances[1]))
    std::puts("A variance is as good as 0, where standard errors do not apply.");
  if (arguments.empty()) check_nile(variances, errors, times, values);
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
