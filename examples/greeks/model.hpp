// A European call, priced with its sensitivities by Monte Carlo.
#pragma once

#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace greeks {

namespace lg = loopgrad;

template <class Spot, class Volatility, class Rate, class Maturity>
struct Market {
  Spot spot;
  Volatility volatility;
  Rate rate;
  Maturity maturity;
};

inline constexpr double strike = 105;

/// The discounted payoff of one path. Its random number depends only on the path's number.
inline constexpr auto payoff = [](auto m, auto path) {
  auto deviation = m.volatility * sqrt(m.maturity);
  auto shock = lg::random_normal<double>(1, path);
  auto price = m.spot * exp(m.rate * m.maturity - 0.5 * square(deviation) + deviation * shock);
  return exp(-m.rate * m.maturity) * max(price - strike, 0.0);
};

/// The mean of the payoff and of its four derivatives, and their standard errors.
inline constexpr auto estimate = [](auto market, auto paths) {
  auto add_path = [&](auto path, auto total, auto squares) {
    auto [value, d] = lg::value_and_grad(payoff)(market, path);
    auto sample = stack(value, d.spot, d.volatility, d.rate, -d.maturity);
    return std::tuple{total + sample, squares + square(sample)};
  };
  auto [total, squares] = lg::for_loop(0, paths, add_path, std::tuple{lg::zeros<double, 5>(), lg::zeros<double, 5>()});
  return std::tuple{total / paths, sqrt((squares / paths - square(total / paths)) / (paths - 1))};
};

using Quote = Market<double, double, double, double>;

}  // namespace greeks
