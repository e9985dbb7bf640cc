// Independent loops and single large operations on two threads against one, by the wall clock. Both must give the same
// bits.

// CBLAS has threads of its own.
#undef LOOPGRAD_USE_CBLAS

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>
#include <vector>

#include "../examples/greeks/model.hpp"
#include "gradbench/gmm.hpp"
#include "gradbench/kmeans.hpp"
#include "harness/inputs.hpp"

namespace {

namespace lg = loopgrad;

using Vector = lg::Tensor<double, lg::dyn>;
using Matrix = lg::Tensor<double, lg::dyn, lg::dyn>;

template <class Action>
double milliseconds_of(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Returns whether the results were identical. Two whole calls side by side show what the machine itself allows.
template <class Function, class... Args>
bool compare(const char* name, Function function, const Args&... args) {
  constexpr int rounds = 41;
  auto alone = lg::prepare(function, args...);
  auto beside = lg::prepare(function, args...);
  auto shared = lg::prepare(function, args...);
  shared.set_threads(2);
  const auto expected = alone(args...);
  const auto run_side_by_side = [&] {
#pragma omp parallel for num_threads(2)
    for (int thread = 0; thread < 2; ++thread) (thread == 0 ? alone : beside)(args...);
  };
  bool is_same = true;
  std::vector<double> one_thread;
  std::vector<double> speed_ups;
  std::vector<double> ceilings;
  for (int round = 0; round < rounds; ++round) {
    one_thread.push_back(milliseconds_of([&] { alone(args...); }));
    ceilings.push_back(2 * one_thread.back() / milliseconds_of(run_side_by_side));
    const decltype(expected)* result = nullptr;
    speed_ups.push_back(one_thread.back() / milliseconds_of([&] { result = &shared(args...); }));
    is_same = is_same && *result == expected;
  }
  std::printf("  %-44s %10.3f %8.2f x %12.2f x  %s\n", name, median(one_thread), median(speed_ups), median(ceilings),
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

bool compare_sum() {
  return compare("gradient of sum(tanh(x) * x), 1,000,000 terms",
                 lg::value_and_grad([](auto x) { return sum(tanh(x) * x); }), bench::uniform(Vector(1'000'000), 1, 1));
}

bool compare_product() {
  return compare("one product, 768 x 768", lg::compile([](auto a) { return matmul(a, a); }),
                 bench::uniform(Matrix(768, 768), 1, 1));
}

}  // namespace

int main() {
  std::printf("\nthreads\n  %-44s %10s %10s %14s\n", "", "1, ms", "speed-up", "side by side");
  const bool results[] = {compare_gmm(), compare_kmeans(), compare_greeks(), compare_sum(), compare_product()};
  return std::ranges::count(results, false) == 0 ? 0 : 1;
}
