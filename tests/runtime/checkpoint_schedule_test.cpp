#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <loopgrad/runtime/checkpoint_schedule.hpp>
#include <vector>

namespace {

using namespace loopgrad::detail;

constexpr std::int64_t unknown = -1;

struct Reversal {
  bool valid = true;
  /// Both count the first sweep, and leave out the run that belongs to a step's adjoint.
  std::int64_t runs = 0;
  std::int64_t most_runs_of_a_step = 0;
};

// Reverses a loop whose state is its own step number.
constexpr Reversal reverse(std::int64_t steps, std::int64_t checkpoints, std::int64_t announced) {
  std::vector<std::int64_t> words(schedule_header_words + checkpoints * schedule_words_per_checkpoint, 0);
  std::vector<std::int64_t> slots(checkpoints, -1);
  std::vector<std::int64_t> runs(steps, 0);
  std::int64_t* const schedule = words.data();
  Reversal result;
  const auto run = [&](std::int64_t step, std::int64_t end) {
    schedule_advance(schedule, checkpoints, step, end);
    if (schedule[0] != -1) {
      result.valid = result.valid && slots.at(schedule[0]) != step;
      slots.at(schedule[0]) = step;
    }
    ++result.runs;
    result.most_runs_of_a_step = std::max(result.most_runs_of_a_step, ++runs[step]);
  };
  for (std::int64_t step = 0; step < steps; ++step) run(step, announced);
  for (std::int64_t t = steps - 1; t >= 0; --t) {
    schedule_rewind(schedule, checkpoints, t);
    const std::int64_t start = schedule[1];
    result.valid = result.valid && start <= t && slots.at(schedule[0]) == start;
    for (std::int64_t step = start; step < t; ++step) run(step, t + 1);
  }
  return result;
}

std::int64_t choose(std::int64_t n, std::int64_t k) {
  std::int64_t result = 1;
  for (std::int64_t i = 1; i <= k; ++i) result = result * (n - k + i) / i;
  return result;
}

// The least r for which C(c + r, r) covers the states, of which a loop has one more than steps.
std::int64_t binomial_repeats(std::int64_t steps, std::int64_t checkpoints) {
  std::int64_t repeats = 1;
  while (choose(checkpoints + repeats, repeats) < steps + 1) ++repeats;
  return repeats;
}

std::int64_t binomial_runs(std::int64_t steps, std::int64_t checkpoints) {
  const std::int64_t repeats = binomial_repeats(steps, checkpoints);
  return repeats * (steps + 1) - choose(checkpoints + repeats, repeats - 1);
}

static_assert(reverse(9, 3, 9).valid && reverse(9, 3, 9).runs == 15);
static_assert(reverse(30, 3, unknown).valid);

}  // namespace

TEST_CASE("a counted loop takes as few runs as a search of every schedule finds") {
  constexpr std::int64_t most_states = 60;
  std::vector<std::int64_t> fewest(most_states + 1);
  for (std::int64_t states = 1; states <= most_states; ++states) fewest[states] = states * (states - 1) / 2;
  for (std::int64_t checkpoints = 1; checkpoints <= 8; ++checkpoints) {
    const std::vector<std::int64_t> with_one_fewer = fewest;
    for (std::int64_t states = 2; states <= most_states; ++states) {
      for (std::int64_t split = 1; checkpoints > 1 && split < states; ++split)
        fewest[states] = std::min(fewest[states], split + with_one_fewer[states - split] + fewest[split]);
      INFO(states, " states, ", checkpoints, " checkpoints");
      const Reversal reversal = reverse(states - 1, checkpoints, states - 1);
      CHECK(reversal.valid);
      CHECK(reversal.runs == fewest[states]);
    }
  }
}

TEST_CASE("both schedules against the binomial bound") {
  for (const std::int64_t checkpoints : {1, 2, 3, 5, 10, 40, 300}) {
    for (std::int64_t steps = 1; steps < 600 * std::min<std::int64_t>(checkpoints, 10); steps += 1 + steps / 3) {
      INFO(steps, " steps, ", checkpoints, " checkpoints");
      const Reversal counted = reverse(steps, checkpoints, steps);
      CHECK(counted.valid);
      CHECK(counted.runs == binomial_runs(steps, checkpoints));
      CHECK(counted.most_runs_of_a_step <= binomial_repeats(steps, checkpoints));
      const Reversal online = reverse(steps, checkpoints, unknown);
      CHECK(online.valid);
      CHECK(online.runs <= binomial_runs(steps, checkpoints) + steps);
      CHECK(online.most_runs_of_a_step <= binomial_repeats(steps, checkpoints));
    }
  }
}

TEST_CASE("a loop may stop long before the end that it announced") {
  for (const std::int64_t announced : {std::int64_t{101}, std::int64_t{100'000}, INT64_MAX})
    CHECK(reverse(100, 6, announced).valid);
}

TEST_CASE("a million steps with 200 checkpoints run at most four times each, the adjoint's run included") {
  constexpr std::int64_t steps = 1'000'000;
  for (const std::int64_t announced : {steps, unknown}) {
    const Reversal reversal = reverse(steps, 200, announced);
    CHECK(reversal.valid);
    CHECK(reversal.runs + steps <= 4 * steps);
  }
}
