// Long unrolled code, whose statements share their trees. LOOPGRAD_LONG_TESTS adds the longest that must compile.
#include <cmath>
#include <cstdint>
#include <tuple>
#include <vector>

#include "expect.hpp"

namespace {

constexpr int steps = 130;

/// Steps of three forms, each with constants and an index of its own.
constexpr auto unrolled = [](auto h, auto x, auto shift) {
  for (int k = 0; k < steps; ++k) {
    const auto term = x[(shift + k) % 7] * (0.01 * k);
    h = k % 3 == 0 ? sin(h) * h + term : k % 5 == 0 ? where(h > term, h - term, 0.5 * h) : h * (0.9 + 0.001 * k) - term;
  }
  return h;
};

struct Dual {
  double value;
  double slope;
};

Dual by_hand(Dual h, const std::vector<double>& x, int shift, int moved) {
  for (int k = 0; k < steps; ++k) {
    const int at = (shift + k) % 7;
    const Dual term{x[at] * (0.01 * k), at == moved ? 0.01 * k : 0};
    const double factor = 0.9 + (0.001 * k);
    if (k % 3 == 0) {
      h = {(std::sin(h.value) * h.value) + term.value,
           (((std::cos(h.value) * h.value) + std::sin(h.value)) * h.slope) + term.slope};
    } else if (k % 5 == 0) {
      h = h.value > term.value ? Dual{h.value - term.value, h.slope - term.slope} : Dual{0.5 * h.value, 0.5 * h.slope};
    } else {
      h = {(h.value * factor) - term.value, (h.slope * factor) - term.slope};
    }
  }
  return h;
}

template <class Tree>
constexpr bool has_patterns = false;
template <class Op, class... Children>
constexpr bool has_patterns<lg::Node<Op, Children...>> =
    std::same_as<Op, lg::op::Patterned> || (has_patterns<Children> || ...);

}  // namespace

TEST_CASE("long unrolled code has the value and gradient of a plain loop, and keeps its checks") {
  const std::vector<double> x{0.3, -0.2, 0.1, 0.25, -0.15, 0.05, -0.3};
  constexpr auto both = lg::value_and_grad<1>(unrolled);
  static_assert(has_patterns<lg::Program<decltype(both), double, std::vector<double>, int>::Kernels>);
  const auto [value, by_x] = both(0.7, x, 2);
  CHECK(value == near(by_hand({0.7, 0}, x, 2, -1).value));
  for (int k = 0; k < 7; ++k) CHECK(by_x[k] == near(by_hand({0.7, 0}, x, 2, k).slope));
  CHECK_THROWS_AS(both(0.7, std::vector<double>(6), 2), lg::IndexError);
}

TEST_CASE("long code runs in a loop's body, and at compile time") {
  // Adding a number to itself names it, so each step is a statement.
  constexpr auto sums = [](auto x, auto n) {
    auto body = [&](auto /*index*/, auto total) {
      for (int k = 0; k < 600; ++k) total = (total + total) * 0.5F + (k % 2 == 0 ? x : -x * 0.5F);
      return total;
    };
    return lg::for_loop(0, n, body, 1.0F);
  };
  static_assert(has_patterns<lg::Program<decltype(sums), float, int>::Kernels>);
  static_assert(lg::compile(sums)(2.0F, 3) == 901);
  CHECK(lg::compile(sums)(4.0F, 2) == 1201);
}

#ifdef LOOPGRAD_LONG_TESTS
TEST_CASE("1,200 unrolled steps stay within the compiler's default limits") {
  constexpr int count = 1200;
  constexpr auto f = [](auto h, auto c) {
    for (int step = 0; step < count; ++step) h = sin(h) * h + c * h;
    return h;
  };
  constexpr double c = 0.9999;
  Dual h{1e-4, 1};
  const double slope = std::get<0>(lg::grad<0, 1>(f)(h.value, c));
  for (int step = 0; step < count; ++step)
    h = {(std::sin(h.value) + c) * h.value, ((std::cos(h.value) * h.value) + std::sin(h.value) + c) * h.slope};
  CHECK(slope == near(h.slope));
}
#endif
