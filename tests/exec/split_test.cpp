// Threads share one large sweep, reduction or product, and any number of them gives the same bits.
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <string>

#include "expect.hpp"

namespace {

using Floats = lg::Tensor<float, lg::dyn, lg::dyn>;

/// What `f` gives on one thread.
template <class F, class... Args>
auto on_any_threads(F f, const Args&... args) {
  auto run = lg::prepare(lg::compile(f), args...);
  const auto first = run(args...);
  for (const int threads : {2, 3, 7}) {
    run.set_threads(threads);
    CHECK(run(args...) == first);
  }
  return first;
}

Floats table(std::int64_t rows, std::int64_t columns) {
  Floats x(rows, columns);
  for (std::int64_t k = 0; k < x.size(); ++k) x.data()[k] = 0.1F * static_cast<float>(1 + ((k * k) % 13));
  return x;
}

/// The sum of `term(k)` for `k` below `count`.
template <class Term>
double plain_sum(std::int64_t count, Term term) {
  double total = 0;
  for (std::int64_t k = 0; k < count; ++k) total += static_cast<double>(term(k));
  return total;
}

TEST_CASE("sweeps, and sums of everything, of rows and of columns") {
  constexpr auto f = [](auto x) {
    auto y = exp(-x);
    return std::tuple{y, sum(y * x), max(x), lg::sum<0>(x), lg::sum<1>(x * x), sum(lg::transpose(x) * x[0][0])};
  };
  for (const auto& [rows, columns] : {std::pair{1001, 1203}, {3, 150'001}, {70'001, 3}}) {
    const Floats x = table(rows, columns);
    const auto [y, weighted, largest, down, across, scaled] = on_any_threads(f, x);
    const float* const all = x.data();
    CHECK(y(rows - 1, columns - 1) == near(std::exp(-x(rows - 1, columns - 1)), 1e-6));
    CHECK(weighted == near(plain_sum(x.size(), [&](auto k) { return std::exp(-all[k]) * all[k]; }), 1e-5));
    CHECK(largest == *std::max_element(x.begin(), x.end()));
    CHECK(down[columns - 1] == near(plain_sum(rows, [&](auto i) { return x(i, columns - 1); }), 1e-5));
    CHECK(across[rows - 1] == near(plain_sum(columns, [&](auto j) { return x(rows - 1, j) * x(rows - 1, j); }), 1e-5));
    CHECK(scaled == near(0.1 * plain_sum(x.size(), [&](auto k) { return all[k]; }), 1e-5));
  }
}

TEST_CASE("products of every width, with either side transposed") {
  constexpr auto f = [](auto a, auto b, auto flipped) {
    return std::tuple{matmul(a, b), matmul(lg::transpose(flipped), b), matmul(a, lg::transpose(b)[0])};
  };
  for (const auto& [m, k, n] : {std::tuple{200, 300, 130}, {122, 1500, 70}, {3001, 400, 3}}) {
    const Floats a = table(m, k);
    const Floats b = table(k, n);
    const Floats flipped = table(k, m);
    const auto [plain, transposed, column] = on_any_threads(f, a, b, flipped);
    for (const int i : {0, m / 2, m - 1}) {
      CHECK(plain(i, n - 1) == near(plain_sum(k, [&](auto p) { return a(i, p) * b(p, b.extent(1) - 1); }), 1e-5));
      CHECK(transposed(i, 1) == near(plain_sum(k, [&](auto p) { return flipped(p, i) * b(p, 1); }), 1e-5));
      CHECK(column[i] == near(plain(i, 0), 1e-5));
    }
  }
}

struct Watched {
  static inline std::atomic<int> threads_seen = 0;

  static double value(double x) {
    threads_seen |= 1 << omp_get_thread_num();
    if (x < 0) throw std::domain_error(std::to_string(static_cast<int>(x)));
    return x;
  }
};

TEST_CASE("both threads work, and the first error is the one that is thrown") {
  Vector x(400'000);
  auto run = lg::prepare(lg::compile([](auto y) { return lg::apply<Watched>(y); }), x);
  run.set_threads(2);
  CHECK(run(x) == x);
  CHECK(Watched::threads_seen == 3);
  x[190'000] = -1;
  x[210'000] = -2;
  CHECK_THROWS_WITH(run(x), "-1");
}

}  // namespace
