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

}  // namespace
