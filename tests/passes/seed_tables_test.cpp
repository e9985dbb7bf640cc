// Jacobians whose seeds are worked out at compile time, beside their closed forms.
#include "expect.hpp"
#include "graphs.hpp"

namespace {

constexpr int size = 14;

/// The slope of each line takes several steps, and one is too large to fold.
constexpr auto coupled = [](auto x) {
  std::array<decltype(x[0]), size> y;
  for (int i = 0; i < size; ++i) {
    auto line = -(x[i] / 4 - 3 * x[i]) * (i == 2 ? 1e16 : i);
    for (int step = 0; step < 3; ++step) line = 0.5 * line + x[i];
    y[i] = x[i] * x[(i + 1) % size] + line;
  }
  return 2 * stack(y) + x * x;
};

double slope(const auto& x, int i, int j) {
  const int next = (i + 1) % size;
  return 2 * (j == i ? 0.0 + x[i] + x[next] + (2.75 * (i == 2 ? 1e16 : i) / 8) + 1.75 : j == next ? x[i] : 0);
}

TEST_CASE_TEMPLATE("the seeds of a Jacobian come from tables", T, float, double) {
  using Point = lg::Tensor<T, size>;
  using Points = lg::Tensor<T, lg::dyn, size>;
  constexpr auto one = lg::jacobian(coupled);
  constexpr auto many = lg::vmap(one);
  constexpr auto tables = graphs::count_of<lg::op::Table>;
  static_assert(!lg::detail::simd::has_lanes ||
                graphs::ask<lg::detail::pass::Scalarise, decltype(many), Points>(tables) > 1);
  const Points xs = wave(Points(11), 1);
  const auto all = many(xs);
  for (int knot = 0; knot < 11; ++knot) {
    Point x;
    for (int i = 0; i < size; ++i) x[i] = xs(knot, i);
    const auto single = one(x);
    for (int i = 0; i < size; ++i)
      for (int j = 0; j < size; ++j) {
        const auto expected = near(slope(x, i, j), sizeof(T) == 4 ? 1e-6 : 1e-14);
        CHECK((all(knot, i, j) == expected && single(i, j) == expected));
      }
  }
}

}  // namespace
