// Fits a line to readings from a gauge that stops at 120. A reading at the limit says only that the truth was higher,
// so its likelihood is a tail of the normal distribution. At the first guess that tail is exp(-7200), which no double
// holds: log(normal_cdf(z)) would be infinite, but log_normal_cdf(z) and its derivatives are accurate.
#include <cmath>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>

#include "support/program.hpp"

namespace lg = loopgrad;

namespace {

/// The intercept, the slope and 1, each over the noise's standard deviation. In these terms the loss is convex.
using Parameters = lg::Tensor<double, 3>;

constexpr double limit = 120;
constexpr double true_intercept = 100;
constexpr double true_slope = 30;
constexpr double true_noise = 2;

constexpr auto simulate = [](auto count) {
  const auto x = lg::random_uniform<double, lg::dyn>(1, 0, count);
  const auto noise = true_noise * lg::random_normal<double, lg::dyn>(1, 1, count);
  return std::tuple{x, min(true_intercept + true_slope * x + noise, limit)};
};

constexpr auto loss = [](auto p, auto x, auto y) {
  const auto z = p[0] + p[1] * x - p[2] * y;
  return -sum(where(y < limit, log(p[2]) - square(z) / 2, log_normal_cdf(z)));
};

constexpr auto newton_step = [](auto p, auto x, auto y) {
  const auto [value, gradient] = lg::value_and_grad(loss)(p, x, y);
  const auto change = solve(lg::hessian(loss)(p, x, y), gradient);
  // The noise must stay positive.
  return std::tuple{value, p - change / max(1, change[2] / (0.9 * p[2]))};
};

void run(const support::Arguments& arguments) {
  if (!arguments.empty()) support::fail("censored_regression takes no arguments");
  const auto [x, y] = lg::compile(simulate)(2000);

  Parameters p{0, 0, 1};
  std::puts("step          loss  intercept   slope  noise");
  for (int step = 0; step < 30; ++step) {
    const auto [value, next] = lg::compile(newton_step)(p, x, y);
    std::printf("%4d %13.3f %10.3f %7.3f %6.3f\n", step, value, p[0] / p[2], p[1] / p[2], 1 / p[2]);
    if (std::abs(next[2] - p[2]) < 1e-8 * p[2]) break;
    p = next;
  }

  // Each tolerance is about four standard errors. A line through the readings as they are has the slope 22.
  support::expect_near("the intercept", p[0] / p[2], true_intercept, 0.45);
  support::expect_near("the slope", p[1] / p[2], true_slope, 1.1);
  support::expect_near("the noise", 1 / p[2], true_noise, 0.15);
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
