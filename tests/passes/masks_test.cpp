// Short branches in an independent loop run under masks, and a trip never feels the branch that it did not choose.
#include <limits>

#include "expect.hpp"

namespace {

template <class F, class... Args>
using KernelsOf = typename lg::Program<F, Args...>::Kernels;

constexpr auto robust_loss = [](auto xs, auto scale) {
  auto add = [&](auto i, auto total) {
    auto r = xs[i] * scale;
    auto tail = [&] { return lg::cond(r > 0.0, [&] { return total + log(r); }, [&] { return total; }); };
    return lg::cond(abs(r) < 0.5, [&] { return total - r * r; }, tail);
  };
  return lg::for_loop(0, xs.size(), add, 0.0);
};

TEST_CASE("nested branches that add to a sum") {
  constexpr auto f = lg::value_and_grad<0, 1>(robust_loss);
  static_assert(!contains<lg::op::Cond, KernelsOf<decltype(f), Vector, double>>);
  for (const int count : {0, 1, 9, 20'001}) {
    const Vector xs = wave(Vector(count), 1);
    double value = 0;
    double by_scale = 0;
    Vector by_xs(count);
    for (int i = 0; i < count; ++i) {
      const double r = 2 * xs(i);
      const double slope = std::abs(r) < 0.5 ? -2 * r : r > 0 ? 1 / r : 0;
      value += std::abs(r) < 0.5 ? -r * r : r > 0 ? std::log(r) : 0;
      by_scale += slope * xs(i);
      by_xs(i) = 2 * slope;
    }
    auto run = lg::prepare(f, xs, 2.0);
    const auto found = run(xs, 2.0);
    CHECK(std::get<0>(found) == near(value));
    CHECK(digest(std::get<1>(found)) == near(digest(by_xs)));
    CHECK(std::get<2>(found) == near(by_scale));
    run.set_threads(2);
    CHECK(run(xs, 2.0) == found);
  }
  static_assert(lg::check_gradient<0, 1>(robust_loss, lg::Tensor<double, 9>{1, -1, 0.1, 0, 2, -2, -0.1, 3, 0.2}, 2.0));
}

TEST_CASE("a branch that was not chosen neither overflows nor leaves its domain") {
  constexpr auto f = lg::value_and_grad([](auto xs) {
    auto add = [&](auto i, auto total) {
      auto x = xs[i];
      return total + lg::cond(x == 4.0, [&] { return sqrt(x) + x * x * x + 1 / (x - 0.5); }, [] { return 1.0; });
    };
    return lg::for_loop(0, xs.size(), add, 0.0);
  });
  constexpr double infinity = std::numeric_limits<double>::infinity();
  using Inputs = lg::Tensor<double, 8>;
  static_assert(!contains<lg::op::Cond, KernelsOf<decltype(f), Inputs>>);
  constexpr Inputs xs{4, -1, 0.5, 1e300, infinity, -infinity, 0, -1e300};
  constexpr auto when_compiled = f(xs);
  const auto when_run = f(xs);
  for (const auto& [value, slopes] : {when_compiled, when_run}) {
    CHECK(value == near(2 + 64 + (1 / 3.5) + 7));
    CHECK(slopes(0) == near(0.25 + 48 - (1 / (3.5 * 3.5))));
    for (int i = 1; i < xs.size(); ++i) CHECK(slopes(i) == 0);
  }
}

TEST_CASE("an index is checked only in the trips that use it") {
  constexpr auto f = lg::value_and_grad<1>([](auto flags, auto ys, auto shift) {
    auto add = [&](auto i, auto total) {
      return lg::cond(flags[i] > 0.0, [&] { return total + exp(ys[shift - i]); }, [&] { return total; });
    };
    return lg::for_loop(0, flags.size(), add, 0.0);
  });
  const Vector flags{0, 0, 1, 0, 1, 1, 0, 0, 0, 0};
  for (const auto& [count, shift] : {std::pair{10, 9}, {8, 9}, {10, 5}, {4, 5}}) {
    const Vector ys = wave(Vector(count), 1);
    Vector slopes(count);
    double total = 0;
    for (const int i : {2, 4, 5}) total += slopes(shift - i) = std::exp(ys(shift - i));
    const auto [value, by_ys] = f(flags, ys, shift);
    CHECK(value == near(total));
    CHECK(digest(by_ys) == near(digest(slopes)));
  }
  CHECK(std::get<0>(f(Vector(10), Vector(0), 9)) == 0);
  CHECK(std::get<0>(f(Vector(10), Vector(10), std::numeric_limits<int>::min())) == 0);
  CHECK_THROWS_WITH_AS(f(flags, Vector(7), 9), doctest::Contains("index 7 is outside [0, 7)"), lg::IndexError);
  CHECK_THROWS_WITH_AS(f(flags, Vector(10), 4), doctest::Contains("index -1 is outside"), lg::IndexError);
}

TEST_CASE("a sparse gradient lists only the rows that a chosen branch looked up") {
  constexpr auto f = lg::grad([](auto table) {
    auto add = [&](auto i, auto total) {
      return total + lg::cond(i % 4 == 1, [&] { return exp(gather(table, i)); }, [] { return 0.0; });
    };
    return lg::for_loop(0, table.extent(0), add, 0.0);
  });
  CHECK(rows_of(f(Vector(12))) == Ids{1, 5, 9});
}

TEST_CASE("a sum that one branch takes from before an addition") {
  constexpr auto f = lg::value_and_grad([](auto xs) {
    auto add = [&](auto i, auto total) {
      auto more = total + exp(xs[i]);
      return lg::cond(xs[i] > 0.0, [&] { return more; }, [&] { return total + xs[i]; });
    };
    return lg::for_loop(0, xs.size(), add, 0.0);
  });
  const Vector xs = wave(Vector(20), 1);
  double total = 0;
  for (const double x : xs) total += x > 0 ? std::exp(x) : x;
  CHECK(std::get<0>(f(xs)) == near(total));
}

TEST_CASE("paths that branch at each step run side by side") {
  constexpr auto bounce = [](auto starts, auto rate) {
    auto step = [&](auto, auto x) { return lg::cond(x > 1.0, [&] { return log(x); }, [&] { return x + rate; }); };
    auto add = [&](auto i, auto total) { return total + lg::for_loop(0, 12, step, starts[i]); };
    return lg::for_loop(0, starts.size(), add, 0.0);
  };
  constexpr auto f = lg::value_and_grad<1>(bounce);
  static_assert(!contains<lg::op::Cond, KernelsOf<decltype(f), lg::Tensor<double, 30>, double>>);
  const auto starts = wave(lg::Tensor<double, 30>(), 1, 3);
  double value = 0;
  double by_rate = 0;
  for (double x : starts) {
    double slope = 0;
    for (int step = 0; step < 12; ++step) {
      slope = x > 1 ? slope / x : slope + 1;
      x = x > 1 ? std::log(x) : x + 0.37;
    }
    value += x;
    by_rate += slope;
  }
  CHECK(std::get<0>(f(starts, 0.37)) == near(value));
  CHECK(std::get<1>(f(starts, 0.37)) == near(by_rate));
}

template <class Branch>
constexpr auto seldom = lg::compile([](auto xs, auto w) {
  auto add = [&](auto i, auto total) {
    return total + lg::cond(xs[i] > 0.99, [&] { return Branch{}(xs[i], w); }, [] { return 0.0; });
  };
  return lg::for_loop(0, xs.size(), add, 0.0);
});

template <class Branch>
constexpr bool is_skipped(Branch /*branch*/) {
  return contains<lg::op::Cond, KernelsOf<decltype(seldom<Branch>), Vector, lg::Tensor<double, 3>>>;
}

TEST_CASE("a long branch, or one on tensors, is still skipped") {
  CHECK_FALSE(is_skipped([](auto x, auto w) { return exp(w[1] * x); }));
  CHECK(is_skipped([](auto x, auto w) { return sum(exp(w * x)); }));
  CHECK(is_skipped([](auto x, auto) {
    for (int k = 0; k < 9; ++k) x = sin(x);
    return x;
  }));
}

}  // namespace
