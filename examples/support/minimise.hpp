// The BFGS method, for a few parameters of similar scale.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <loopgrad/loopgrad.hpp>
#include <numeric>
#include <tuple>

namespace support {

template <std::size_t N>
using Point = loopgrad::Tensor<double, N>;

template <std::size_t N>
struct Minimum {
  Point<N> point;
  double value;
  bool converged;
};

template <std::size_t N>
double inner(const Point<N>& a, const Point<N>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// a + scale * b
template <std::size_t N>
Point<N> moved(Point<N> a, double scale, const Point<N>& b) {
  for (std::size_t i = 0; i < N; ++i) a[i] += scale * b[i];
  return a;
}

/// `f(x)` returns the value and the gradient. It stops when the gradient's norm is below `tolerance`.
template <std::size_t N, class F>
Minimum<N> minimise(F f, Point<N> x, double tolerance) {
  std::array<Point<N>, N> inverse_hessian{};
  for (std::size_t i = 0; i < N; ++i) inverse_hessian[i][i] = 1;
  const auto divided_by_hessian = [&](const Point<N>& v) {
    Point<N> quotient;
    for (std::size_t i = 0; i < N; ++i) quotient[i] = inner(inverse_hessian[i], v);
    return quotient;
  };

  auto [value, gradient] = f(x);
  for (int iteration = 0; iteration < 200 && std::isfinite(value); ++iteration) {
    if (std::sqrt(inner(gradient, gradient)) <= tolerance) return {x, value, true};

    const Point<N> uphill = divided_by_hessian(gradient);
    double length = std::min(1.0, 1 / std::sqrt(inner(uphill, uphill)));
    auto trial = f(moved(x, -length, uphill));
    for (int halvings = 0; !(std::get<0>(trial) <= value - (1e-4 * length * inner(gradient, uphill))); ++halvings) {
      if (halvings == 30) return {x, value, false};
      length /= 2;
      trial = f(moved(x, -length, uphill));
    }

    const Point<N> step = moved(Point<N>(), -length, uphill);
    const Point<N> change = moved(std::get<1>(trial), -1, gradient);
    if (const double curvature = inner(step, change); curvature > 0) {
      const Point<N> predicted = divided_by_hessian(change);
      const double weight = 1 + (inner(change, predicted) / curvature);
      for (std::size_t i = 0; i < N; ++i) {
        inverse_hessian[i] = moved(inverse_hessian[i], ((weight * step[i]) - predicted[i]) / curvature, step);
        inverse_hessian[i] = moved(inverse_hessian[i], -step[i] / curvature, predicted);
      }
    }
    x = moved(x, 1, step);
    std::tie(value, gradient) = trial;
  }
  return {x, value, false};
}

}  // namespace support
