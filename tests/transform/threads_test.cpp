// Threads share arguments and functions, but no state. CI also runs this under ThreadSanitizer.
#include <array>
#include <latch>
#include <thread>

#include "expect.hpp"

namespace {

constexpr auto gradient = lg::value_and_grad<0, 1>([](auto table, auto w, auto ids) {
  auto step = [&](auto t, auto h) { return tanh(matmul(w, h) + gather(table, ids[t])); };
  return sum(lg::for_loop(0, ids.size(), step, lg::zeros<double, lg::dyn>(w.extent(0))));
});

TEST_CASE("eight threads with their own executors get what one thread gets") {
  constexpr int thread_count = 8;
  constexpr int rounds = 20;
  const Matrix table = wave(Matrix(50, 12), 1);
  const Matrix w = wave(Matrix(12, 12), 2, 0.3);
  std::array<Ids, thread_count> ids;
  std::array<decltype(gradient(table, w, ids[0])), thread_count> expected;
  for (int k = 0; k < thread_count; ++k) {
    for (int t = 0; t < 10 + k; ++t) ids[k].push_back(((t * t) + k) % 50);
    expected[k] = gradient(table, w, ids[k]);
  }

  std::array<int, thread_count> right{};
  std::latch ready(thread_count);
  const auto work = [&](int k) {
    auto run = lg::prepare(gradient, table, w, ids[k]);
    ready.arrive_and_wait();
    for (int round = 0; round < rounds; ++round) {
      try {
        run(table, w, Ids{k, 50});
      } catch (const lg::IndexError&) {
        right[k] += run(table, w, ids[k]) == expected[k] && gradient(table, w, ids[k]) == expected[k] ? 1 : 0;
      }
    }
  };
  std::array<std::thread, thread_count> threads;
  for (int k = 0; k < thread_count; ++k) threads[k] = std::thread(work, k);
  for (std::thread& thread : threads) thread.join();
  for (const int count : right) CHECK(count == rounds);
}

TEST_CASE("a state that an inner loop tests is no sum") {
  constexpr auto f = [](auto x) {
    auto body = [&](auto i, auto seen, auto total) {
      auto y = lg::while_loop([&](auto) { return seen; }, [](auto z) { return z + 1; }, x[i], {.stop_after = 1});
      return std::tuple{seen || i == 0, total + y};
    };
    return std::get<1>(lg::for_loop(0, x.size(), body, std::tuple{false, 0.0}));
  };
  CHECK(lg::compile(f)(Vector(100'000)) == 99'999);
}

TEST_CASE("the memory limit counts one trip of an independent loop, on any number of threads") {
  constexpr auto f = [](auto x, auto steps) {
    auto path = [&](auto i, auto s) {
      return s + lg::for_loop(0, steps, [](auto, auto y) { return 0.5 * y * y + 0.5; }, x[i]);
    };
    return lg::for_loop(0, x.size(), path, 0.0);
  };
  auto run = lg::prepare(lg::grad(f), Vector{}, 0);
  run.set_memory_limit(200 * sizeof(double));
  run.set_threads(8);
  CHECK(run(filled(Vector(2048), 1), 200) == filled(Vector(2048), 1));
  CHECK_THROWS_AS(run(Vector(2048), 201), lg::LimitError);
}

TEST_CASE("a long sum of floats spills at the same trips on any number of threads") {
  constexpr auto f = [](auto w, auto xs) { return sum(lg::vmap([&](auto x) { return sin(dot(w, x)); })(xs)); };
  const auto w = filled(lg::Tensor<float, lg::dyn>(2), 0);
  const auto xs = filled(lg::Tensor<float, lg::dyn, 2>(200'000), 0.1);
  auto run = lg::prepare(lg::grad(f), w, xs);
  run.set_threads(1);
  const auto alone = run(w, xs);
  CHECK(static_cast<double>(alone[0]) == near(20'000, 1e-5));
  run.set_threads(3);
  CHECK(run(w, xs) == alone);
}

}  // namespace
