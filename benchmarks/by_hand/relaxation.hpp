#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

namespace by_hand {

/// Euler steps of x' = t - x^3 from t = 0 to 1; the sum of the last squares, and its gradient by the first state.
/// The elements are independent, so their slopes are carried forward and no state is kept.
class Relaxation {
 public:
  auto operator()(std::span<const double> start, std::int64_t steps) {
    const double dt = 1 / static_cast<double>(steps);
    state_.assign(start.begin(), start.end());
    slopes_.assign(start.size(), 1);
    for (std::int64_t i = 0; i < steps; ++i) {
      const double t = dt * static_cast<double>(i);
      for (std::size_t k = 0; k < state_.size(); ++k) {
        const double x = state_[k];
        slopes_[k] *= 1 - 3 * dt * (x * x);
        state_[k] = x + dt * (t - x * x * x);
      }
    }
    double value = 0;
    for (std::size_t k = 0; k < state_.size(); ++k) {
      value += state_[k] * state_[k];
      slopes_[k] *= 2 * state_[k];
    }
    return std::tuple{value, std::span(slopes_)};
  }

 private:
  std::vector<double> state_;
  std::vector<double> slopes_;
};

}  // namespace by_hand
