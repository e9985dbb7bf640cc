// Puts an operation where its call must be kept, repeated or batched.
#pragma once

#include "expect.hpp"

/// `F`, which maps a matrix to a scalar, in a branch in a loop whose state it changes.
template <class F>
inline constexpr auto in_branch_in_loop = [](auto a) {
  const auto trip = [](auto i, auto m) {
    return lg::cond(i != 1, [&] { return m + 0.1 * sin(m * F{}(m)); }, [&] { return 0.9 * m; });
  };
  return sum(square(lg::for_loop(0, 3, trip, a)));
};

/// A matrix of full rank, whose elements and singular values all differ.
template <class Tensor>
constexpr Tensor scattered(Tensor tensor, int seed = 1) {
  std::int64_t state = seed;
  for (auto& element : tensor) {
    state = ((state * 7919) + 13) % 100003;
    element = static_cast<typename Tensor::value_type>((static_cast<double>(state) / 50000) - 1);
  }
  return tensor;
}

constexpr bool is_near(double actual, double expected, double tolerance = 1e-12) {
  return actual - expected <= tolerance && expected - actual <= tolerance;
}
