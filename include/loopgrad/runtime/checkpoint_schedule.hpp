// Which states to store when reversing a loop with room for only c of them. State t is the state before step t.
//
//   for (s = 0; more steps; ++s) { advance(s, steps or -1); store if asked; run step s; }
//   for (t = last; t >= 0; --t) {
//     rewind(t); load state t0;
//     for (s = t0; s < t; ++s) { advance(s, t + 1); store if asked; run step s; }
//     run the adjoint of step t;
//   }
//
// A schedule is a plain array, all zeros before each forward pass, so that a graph can carry it as loop state.
#pragma once

#include <cstdint>
#include <loopgrad/config.hpp>
#include <utility>

namespace loopgrad::detail {

inline constexpr std::int64_t schedule_header_words = 8;
inline constexpr std::int64_t schedule_words_per_checkpoint = 3;

/// How far to run before the next checkpoint, to visit `states` states backwards from a stored first one at least cost.
/// `slots` counts that first one. With r runs of each step, s slots reach C(s + r, r) states.
constexpr std::int64_t binomial_stride(std::int64_t states, std::int64_t slots) {
  std::int64_t reach = 1;
  std::int64_t reach_with_one_slot_fewer = 1;
  for (std::int64_t runs = 1;; ++runs) {
    // reach * slots / runs, which is exact, without forming the product.
    std::int64_t gain = 0;
    if (__builtin_mul_overflow(reach / runs, slots, &gain) ||
        __builtin_add_overflow(gain, reach % runs * slots / runs, &gain) || gain >= states - reach)
      return reach < states - reach_with_one_slot_fewer ? reach : states - reach_with_one_slot_fewer;
    reach_with_one_slot_fewer = gain;
    reach += gain;
  }
}

/// Names the words of a schedule. Its checkpoints are a stack, in the order of their steps.
class CheckpointSchedule {
 public:
  constexpr CheckpointSchedule(std::int64_t* words, std::int64_t capacity) : words_(words), capacity_(capacity) {}

  constexpr void advance(std::int64_t step, std::int64_t end) {
    words_[answer_slot] = -1;
    if (end < 0) {
      advance_online(step);
      return;
    }
    std::int64_t& stored = words_[stored_count];
    if (stored == 0 || step == words_[next_checkpoint]) store(stored++, step);
    if (step == field(stored - 1, step_field)) {
      // A recomputation stops at state end - 1, but the forward pass goes on to state `end`.
      const std::int64_t states = end - step + std::int64_t{words_[reversing] == 0 && end < INT64_MAX};
      const std::int64_t slots = capacity_ - stored + 1;
      words_[next_checkpoint] = slots > 1 && states > 2 ? step + binomial_stride(states, slots) : -1;
    }
  }

  constexpr void rewind(std::int64_t step) {
    restore_order();
    words_[reversing] = 1;
    words_[next_checkpoint] = -1;
    std::int64_t& stored = words_[stored_count];
    while (field(stored - 1, step_field) > step) --stored;
    words_[answer_slot] = slot(stored - 1);
    words_[answer_step] = field(stored - 1, step_field);
  }

 private:
  enum Header : std::uint8_t {
    answer_slot,
    answer_step,
    stored_count,
    next_checkpoint,
    reversing,
    current_level,
    outranked,
    replaced
  };
  /// A slot is kept relative to its place in the stack, so that zeros are a valid assignment.
  enum Field : std::uint8_t { step_field, relative_slot_field, level_field };

  constexpr std::int64_t& field(std::int64_t place, Field which) {
    return words_[schedule_header_words + place * schedule_words_per_checkpoint + which];
  }
  constexpr std::int64_t slot(std::int64_t place) { return place + field(place, relative_slot_field); }

  constexpr void store(std::int64_t place, std::int64_t step) {
    field(place, step_field) = step;
    field(place, level_field) = std::exchange(words_[current_level], 0);
    words_[answer_slot] = slot(place);
  }

  // A checkpoint's level is how often the steps just before it may be repeated. When the slots are full, the current
  // state rises a level, and the checkpoints that it now outranks give up their slots, latest first. The stack then
  // passes through the binomial placement for every number of repeats in turn.
  constexpr void advance_online(std::int64_t step) {
    if (words_[stored_count] < capacity_) {
      store(words_[stored_count]++, step);
    } else if (words_[replaced] < words_[outranked]) {
      store(capacity_ - ++words_[replaced], step);
    } else {
      restore_order();
      const std::int64_t level = ++words_[current_level];
      std::int64_t& count = words_[outranked];
      while (count < capacity_ - 1 && field(capacity_ - 1 - count, level_field) < level) ++count;
    }
  }

  /// Replacements fill the stack from its top downwards, so they lie in reverse.
  constexpr void restore_order() {
    const std::int64_t first = capacity_ - words_[replaced];
    for (std::int64_t k = 0; k < words_[replaced] / 2; ++k) {
      const std::int64_t low = first + k;
      const std::int64_t high = capacity_ - 1 - k;
      const std::int64_t low_slot = slot(low);
      field(low, relative_slot_field) = slot(high) - low;
      field(high, relative_slot_field) = low_slot - high;
      std::swap(field(low, step_field), field(high, step_field));
      std::swap(field(low, level_field), field(high, level_field));
    }
    words_[replaced] = 0;
    words_[outranked] = 0;
  }

  std::int64_t* words_;
  std::int64_t capacity_;
};

/// Call before running `step`. Sets schedule[0] to the slot where state `step` must be stored now, or to -1.
/// `end` is the number of steps in the forward pass (-1 if unknown), and t + 1 when recomputing state t.
constexpr void schedule_advance(std::int64_t* schedule, std::int64_t checkpoints, std::int64_t step, std::int64_t end) {
  CheckpointSchedule(schedule, checkpoints).advance(step, end);
}

/// Frees the states after `step`. Sets schedule[0] and schedule[1] to the slot and the step of the latest one left.
constexpr void schedule_rewind(std::int64_t* schedule, std::int64_t checkpoints, std::int64_t step) {
  CheckpointSchedule(schedule, checkpoints).rewind(step);
}

}  // namespace loopgrad::detail
