// The log posterior of a Gaussian mixture with a Wishart prior on its precision matrices.
#pragma once

#include <loopgrad/loopgrad.hpp>
#include <numbers>
#include <tuple>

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
  auto half_squared_distances = [&](auto mean, auto log_diagonal, auto below) {
    auto factor = lower_triangle(exp(log_diagonal), below);
    return 0.5 * lg::sum<1>(square(matmul(x - mean, transpose(factor))));
  };
  auto beta = lg::expand_dims<1>(alpha + lg::sum<1>(q)) - lg::vmap<0, 1, 2>(half_squared_distances)(mu, q, l);
  auto d = x.extent(1);
  auto normaliser = 0.5 * d * lg::log(2 * std::numbers::pi) + logsumexp(alpha);
  auto likelihood = sum(lg::logsumexp<0>(beta)) - x.extent(0) * normaliser;

  auto freedom = d + m + 1;
  auto constant = freedom * d * log(gamma / std::numbers::sqrt2) - log_multivariate_gamma(d, 0.5 * freedom);
  auto squared_factors = sum(square(exp(q))) + sum(square(l));
  return likelihood + alpha.size() * constant - 0.5 * square(gamma) * squared_factors + m * sum(q);
};

}  // namespace gradbench::gmm
