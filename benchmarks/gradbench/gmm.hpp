// The log posterior of a Gaussian mixture with a Wishart prior on its precision matrices.
#pragma once

#include <loopgrad/loopgrad.hpp>
#include <numbers>

namespace gradbench::gmm {

namespace lg = loopgrad;

/// The lower triangular matrix with `diagonal`, and with `below` under it column by column.
constexpr auto lower_triangle(auto diagonal, auto below) {
  auto d = diagonal.size();
  auto row = lg::expand_dims<1>(iota(d));
  auto column = lg::expand_dims<0>(iota(d));
  auto packed = column * (2 * d - column - 3) / 2 + row - 1;
  auto positions = where(row > column, 1 + d + packed, where(row == column, 1 + row, 0));
  return gather(concat(lg::zeros<double, 1>(), diagonal, below), positions);
}

constexpr auto log_multivariate_gamma(auto d, auto a) {
  return 0.25 * d * (d - 1) * lg::log(std::numbers::pi) + sum(lgamma(a - 0.5 * iota(d)));
}

inline constexpr auto objective = [](auto alpha, auto mu, auto q, auto l, auto x, auto m, auto gamma) {
  auto d = x.extent(1);
  auto factors = lg::vmap<0, 1>([](auto diagonal, auto below) { return lower_triangle(diagonal, below); })(exp(q), l);
  // With the factors one above another, Q x for every component is one product.
  auto all_rows = lg::reshape<lg::dyn, lg::dyn>(factors, alpha.size() * d, d);
  auto scaled_means = lg::sum<2>(factors * lg::expand_dims<1>(mu));
  auto log_heights = alpha + lg::sum<1>(q);
  auto add_point = [&](auto i, auto total) {
    auto scaled = lg::reshape<lg::dyn, lg::dyn>(matmul(all_rows, x[i]), alpha.size(), d);
    return total + logsumexp(log_heights - 0.5 * lg::sum<1>(square(scaled - scaled_means)));
  };
  auto normaliser = 0.5 * d * lg::log(2 * std::numbers::pi) + logsumexp(alpha);
  auto likelihood = lg::for_loop(0, x.extent(0), add_point, 0.0) - x.extent(0) * normaliser;

  auto freedom = d + m + 1;
  auto constant = freedom * d * log(gamma / std::numbers::sqrt2) - log_multivariate_gamma(d, 0.5 * freedom);
  auto squared_factors = sum(square(exp(q))) + sum(square(l));
  return likelihood + alpha.size() * constant - 0.5 * square(gamma) * squared_factors + m * sum(q);
};

}  // namespace gradbench::gmm
