#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <tuple>
#include <vector>

namespace by_hand {

/// Soft dynamic time warping with squared differences and a temperature of 1, and its gradients by both series.
class SoftDtw {
 public:
  auto operator()(std::span<const double> a, std::span<const double> b) {
    const double value = forward(a, b);
    backward(a, b);
    return std::tuple{value, std::span(d_a_), std::span(d_b_)};
  }

 private:
  /// How a cell's soft minimum is shared among its predecessors; the diagonal one has the rest.
  struct Shares {
    double up;
    double left;
  };

  double forward(std::span<const double> a, std::span<const double> b) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    shares_.resize(a.size() * b.size());
    row_.assign(b.size(), infinity);
    for (std::size_t i = 0; i < a.size(); ++i) {
      double diagonal = i == 0 ? 0 : infinity;
      double left = infinity;
      for (std::size_t j = 0; j < b.size(); ++j) {
        const double up = row_[j];
        const double least = std::min({up, left, diagonal});
        const double by_up = std::exp(least - up);
        const double by_left = std::exp(least - left);
        const double total = by_up + by_left + std::exp(least - diagonal);
        shares_[i * b.size() + j] = {by_up / total, by_left / total};
        left = row_[j] = (a[i] - b[j]) * (a[i] - b[j]) + least - std::log(total);
        diagonal = up;
      }
    }
    return row_.back();
  }

  void backward(std::span<const double> a, std::span<const double> b) {
    d_a_.assign(a.size(), 0);
    d_b_.assign(b.size(), 0);
    row_.assign(b.size(), 0);
    row_.back() = 1;
    for (std::size_t i = a.size(); i-- > 0;) {
      double from_right = 0;
      double to_diagonal = 0;
      for (std::size_t j = b.size(); j-- > 0;) {
        const double d_cell = row_[j] + from_right;
        const auto [up, left] = shares_[i * b.size() + j];
        row_[j] = d_cell * up + to_diagonal;
        from_right = d_cell * left;
        to_diagonal = d_cell * (1 - up - left);
        const double d_difference = 2 * d_cell * (a[i] - b[j]);
        d_a_[i] += d_difference;
        d_b_[j] -= d_difference;
      }
    }
  }

  std::vector<Shares> shares_;
  std::vector<double> row_;
  std::vector<double> d_a_;
  std::vector<double> d_b_;
};

}  // namespace by_hand
