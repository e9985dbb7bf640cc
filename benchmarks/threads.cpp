// Independent loops on two threads against one, by the wall clock. Both must give the same bits.

// CBLAS has threads of its own.
#undef LOOPGRAD_USE_CBLAS

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>

#include "../examples/greeks/model.hpp"
#include "gradbench/gmm.hpp"
#include "gradbench/kmeans.hpp"
#include "harness/inputs.hpp"

namespace {

namespace lg = loopgrad;

using Vector = lg::Tensor<double, lg::dyn>;
using Matrix = lg::Tensor<double, lg::dyn, lg::dyn>;

/// Returns whether the results were identical.
template <class Function, class... Args>
bool compare(const char* name, Function function, const Args&... args) {
  constexpr int rounds = 8;
  constexpr int runs_a_turn = 4;
  auto run = lg::prepare(function, args...);
  const auto expected = run(args...);
  bool is_same = true;
  double best[] = {1e300, 1e300};
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    run.set_threads(1 + (turn % 2));
    for (int k = 0; k < runs_a_turn; ++k) {
      const auto start = std::chrono::steady_clock::now();
      const auto& result = run(args...);
      const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
      best[turn % 2] = std::min(best[turn % 2], taken.count());
      is_same = is_same && result == expected;
    }
  }
  std::printf("  %-44s %10.3f %10.3f %8.2f x  %s\n", name, best[0], best[1], best[0] / best[1],
              is_same ? "identical" : "DIFFERENT");
  return is_same;
}

bool compare_gmm() {
  constexpr std::int64_t width = 64;
  constexpr std::int64_t components = 100;
  return compare("gmm gradient, d = 64, k = 100, n = 1000", lg::grad<0, 1, 2, 3>(gradbench::gmm::objective),
                 bench::uniform(Vector(components), 1, 1), bench::uniform(Matrix(components, width), 1, 2),
                 bench::uniform(Matrix(components, width), 1, 3),
                 bench::uniform(Matrix(components, width * (width - 1) / 2), 1, 4),
                 bench::uniform(Matrix(1000, width), 1, 5), std::int64_t{0}, 1.0);
}

bool compare_kmeans() {
  constexpr std::int64_t width = 16;
  // One seed makes the centroids the first points, so that no cluster is empty.
  return compare("kmeans step, k = 1000, n = 10,000, d = 16", lg::compile(gradbench::kmeans::direction),
                 bench::uniform(Matrix(1000, width), 1, 1), bench::uniform(Matrix(10'000, width), 1, 1));
}

bool compare_greeks() {
  return compare("Monte Carlo Greeks, 4,000,000 paths", lg::compile(greeks::estimate),
                 greeks::Quote{100, 0.25, 0.03, 1.5}, std::int64_t{4'000'000});
}

}  // namespace

int main() {
  std::printf("\nthreads\n  %-44s %10s %10s %10s\n", "", "1, ms", "2, ms", "speed-up");
  const bool results[] = {compare_gmm(), compare_kmeans(), compare_greeks()};
  return std::ranges::count(results, false) == 0 ? 0 : 1;
}
