// How time and memory grow: each program at its usual size and at ten times it.
#include <cstddef>
#include <cstdint>
#include <limits>
#include <loopgrad/loopgrad.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "by_hand/penalised_lookups.hpp"
#include "by_hand/relaxation.hpp"
#include "by_hand/soft_dtw.hpp"
#include "harness/inputs.hpp"
#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"

namespace {

namespace lg = loopgrad;

/// The identity, which counts its calls.
struct Counted {
  static inline std::int64_t calls = 0;

  static double value(double x) {
    ++calls;
    return x;
  }
};

}  // namespace

template <>
struct loopgrad::Gradient<Counted> : loopgrad::NoGradient {};

namespace {

constexpr double tolerance = 1e-8;

// The table holds negated costs, which makes the soft minimum a logaddexp.
constexpr auto soft_dtw = [](auto a, auto b) {
  auto fill_row = [&](auto i, auto table) {
    auto fill_cell = [&](auto j, auto scores) {
      auto best = logaddexp(logaddexp(scores[i][j], scores[i][j + 1]), scores[i + 1][j]);
      return update(scores, i + 1, j + 1, best - square(a[i] - b[j]));
    };
    return lg::for_loop(0, b.size(), fill_cell, table);
  };
  constexpr double unreachable = -std::numeric_limits<double>::infinity();
  auto empty = lg::full<double, lg::dyn, lg::dyn>(unreachable, a.size() + 1, b.size() + 1);
  return -lg::for_loop(0, a.size(), fill_row, update(empty, 0, 0, 0.0))[a.size()][b.size()];
};

void grow_a_table_filled_in_place() {
  const auto a = bench::uniform(std::vector<double>(300), 1, 1);
  const auto long_a = bench::uniform(std::vector<double>(3000), 1, 1);
  const auto b = bench::uniform(std::vector<double>(400), 1, 2);
  const auto ours = bench::prepared(lg::value_and_grad<0, 1>(soft_dtw));
  const auto hand_written = bench::constructed<by_hand::SoftDtw>;

  bench::Table table("growth: soft dynamic time warping, filled in place by nested loops", tolerance);
  const auto& usual = table.add_beside("300 x 400", ours, hand_written, a, b);
  const auto& large = table.add_beside("3000 x 400", ours, hand_written, long_a, b);
  table.show_ratio("ten times the cells", large, usual);
  table.time_and_print();
}

constexpr auto penalised_lookups = [](auto table, auto ids) {
  auto look_up = [&](auto t, auto total) { return total + sum(square(gather(table, ids[t]))); };
  return lg::for_loop(0, ids.size(), look_up, 0.0) + sum(square(table));
};

// A cost for each row in each iteration would show as 100 times. Leaving the caches makes it over 10, by hand too.
void grow_a_dense_and_sparse_gradient() {
  constexpr std::size_t width = 16;
  using Embeddings = lg::Tensor<double, lg::dyn, width>;
  const auto embeddings = bench::uniform(Embeddings(100'000), 1, 1);
  const auto large_embeddings = bench::uniform(Embeddings(1'000'000), 1, 1);
  const auto ids = bench::uniform_ids(10'000, embeddings.extent(0), 2);
  const auto many_ids = bench::uniform_ids(100'000, large_embeddings.extent(0), 2);
  const auto ours = bench::prepared(lg::value_and_grad(penalised_lookups));
  const auto hand_written = bench::constructed<by_hand::PenalisedLookups<width>>;

  bench::Table table("growth: a table with both a dense and a sparse gradient", tolerance);
  const auto& usual = table.add_beside("100,000 rows, 10,000 ids", ours, hand_written, embeddings, ids);
  const auto& large = table.add_beside("1,000,000 rows, 100,000 ids", ours, hand_written, large_embeddings, many_ids);
  table.show_ratio("ten times the rows and the ids", large, usual);
  table.time_and_print();
}

constexpr std::int64_t checkpoints = 200;

// Every next state needs the counted time, so no run of a step can go uncounted.
constexpr auto relax = [](auto i, auto x, auto dt) { return x + dt * (lg::apply<Counted>(dt * i) - x * x * x); };

constexpr auto counted_relaxation = [](auto start, auto steps) {
  auto dt = 1.0 / steps;
  auto step = [&](auto i, auto x) { return relax(i, x, dt); };
  return sum(square(lg::for_loop(0, steps, step, start, {.checkpoints = checkpoints})));
};

constexpr auto open_ended_relaxation = [](auto start, auto steps) {
  auto dt = 1.0 / steps;
  auto is_running = [&](auto i, auto /*x*/) { return i < steps; };
  auto step = [&](auto i, auto x) { return std::tuple{i + 1, relax(i, x, dt)}; };
  auto [i, x] = lg::while_loop(is_running, step, std::tuple{0, start}, {.checkpoints = checkpoints});
  return sum(square(x));
};

template <class Loss>
void grow_a_checkpointed_loop(const std::string& construct, Loss loss) {
  const auto start = bench::uniform(std::vector<double>(1000), 1, 1);
  const std::int64_t usual_steps = 100'000;
  const std::int64_t many_steps = 1'000'000;

  bench::Table table("growth: " + construct + " on 1,000 elements, with 200 checkpoints", tolerance);
  const auto add = [&](const std::string& size, const std::int64_t& steps) -> const bench::Contender& {
    const auto& ours = table.add_beside(size, bench::prepared(lg::value_and_grad(loss)),
                                        bench::constructed<by_hand::Relaxation>, start, steps);
    Counted::calls = 0;
    ours.run();
    table.show_figure("runs of a step, " + size, static_cast<double>(Counted::calls) / static_cast<double>(steps));
    return ours;
  };
  const auto& usual = add("100,000 steps", usual_steps);
  const auto& large = add("1,000,000 steps", many_steps);
  table.show_ratio("ten times the steps", large, usual);
  table.time_and_print();
}

void benchmark(const bench::Options& /*options*/) {
  grow_a_table_filled_in_place();
  grow_a_dense_and_sparse_gradient();
  grow_a_checkpointed_loop("for_loop", counted_relaxation);
  grow_a_checkpointed_loop("while_loop", open_ended_relaxation);
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
