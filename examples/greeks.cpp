// The price of a European call and its sensitivities, by Monte Carlo, beside Black and Scholes's formulas.
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>
#include <numbers>

#include "greeks/model.hpp"
#include "support/program.hpp"

namespace {

namespace lg = loopgrad;

using greeks::Quote;
using greeks::strike;

std::array<double, 5> black_scholes(const Quote& m) {
  const auto normal = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; };
  const double deviation = m.volatility * std::sqrt(m.maturity);
  const double d1 = ((std::log(m.spot / strike) + (m.rate * m.maturity)) / deviation) + (deviation / 2);
  const double owed = strike * std::exp(-m.rate * m.maturity) * normal(d1 - deviation);
  const double vega = m.spot * std::exp(-d1 * d1 / 2) * std::sqrt(m.maturity / (2 * std::numbers::pi));
  return {(m.spot * normal(d1)) - owed, normal(d1), vega, m.maturity * owed,
          -(vega * m.volatility / (2 * m.maturity)) - (m.rate * owed)};
}

void run(const support::Arguments& arguments) {
  if (arguments.size() > 2) support::fail("usage: greeks [PATHS [THREADS]]");
  const std::int64_t paths =
      arguments.empty() ? 10'000'000 : support::parse_count("PATHS", arguments[0], 100, 1LL << 50);
  const std::int64_t threads = arguments.size() < 2 ? 1 : support::parse_count("THREADS", arguments[1], 1, 1024);

  const Quote market{.spot = 100, .volatility = 0.25, .rate = 0.03, .maturity = 1.5};
  auto simulate = lg::prepare(greeks::estimate, market, paths);
  simulate.set_threads(static_cast<int>(threads));
  simulate.set_memory_limit(1024);  // enough for any number of paths, as nothing of a finished one is kept
  const auto& [means, errors] = simulate(market, paths);

  constexpr std::array names{"price", "delta", "vega", "rho", "theta"};
  const auto exact = black_scholes(market);
  std::printf("%lld paths\n%6s %12s %15s %14s\n", static_cast<long long>(paths), "", "Monte Carlo", "standard error",
              "Black-Scholes");
  for (std::size_t k = 0; k < names.size(); ++k) {
    std::printf("%-6s %12.5f %15.5f %14.5f\n", names[k], means[k], errors[k], exact[k]);
    support::expect_near(names[k], means[k], exact[k], 4 * errors[k]);
  }
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
