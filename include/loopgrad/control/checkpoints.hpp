// Reverses a loop from a few stored states. The stores and their schedule are ordinary loop state, so a derivative of
// higher order needs no further rule.
#pragma once

#include <loopgrad/derive/reverse.hpp>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/runtime/checkpoint_schedule.hpp>

namespace loopgrad {
namespace detail {

class Checkpoints {
 public:
  /// Stores have one shape, and a loop whose stores are themselves differentiated keeps everything instead.
  static constexpr bool suit(Reverse& r, Id loop) {
    if (r.g[loop].third == 0) return false;
    for (const Vector<Id> states = r.states(loop); const Id state : states)
      if (varies_in(r.g, r.g[state].shape, loop) || (r.g[state].attribute == checkpoint_state && r.active[state]))
        return false;
    return true;
  }

  constexpr Checkpoints(Reverse& reverse, Id loop) : r_(reverse), g_(reverse.g), loop_(loop) {}

  /// Makes the forward loop store its states.
  constexpr void attach() {
    const Id source = r_.primal(loop_);
    Vector<Id> values;
    for (const Vector<Id> all = r_.states(loop_); const Id state : all)
      if (g_[state].attribute != test_state && g_[state].attribute != checkpoint_state) {
        states_.push(state);
        values.push(r_.primal(state));
      }

    const int before = g_.enter(g_[source].region);
    g_.insert_before = source;
    const Id slots = g_[source].first == 0
                         ? g_[source].third
                         : compute<op::Max>(g_, compute<op::Min>(g_, g_[source].third, g_[source].first), g_.one);
    const Id words = compute<op::Add>(g_, compute<op::Mul>(g_, slots, g_.integer(schedule_words_per_checkpoint)),
                                      g_.integer(schedule_header_words));
    stores_.push(zeros(g_, Type::int64, g_.list({words})));
    for (const Id value : values)
      stores_.push(zeros(g_, g_[value].type, g_.list(Shape{}.add(slots).add(g_.shape_of(value)))));
    g_.insert_before = 0;

    g_.current = region_of(g_, source);
    const Id end = g_[source].second == 0 ? g_[source].first : g_.integer(-1);
    advance(source, slots, values, counter_of(g_, source), end);
    g_.current = before;
    for (Id& store : stores_) store = r_.fetch(r_.reader_for(loop_), final_value(g_, store));
    slots_ = r_.fetch(r_.reader_for(loop_), slots);
  }

  /// In the backward loop: runs from the last stored state up to `trip`, and then that trip's body.
  constexpr void replay(Id backward, Id trip) {
    Vector<Id> carried;
    for (Id& store : stores_) carried.push(store = add_state(g_, backward, store, g_[store].shape, checkpoint_state));
    stores_[0] = g_.make(code<op::Rewind>, Type::int64, g_[stores_[0]].shape, stores_[0], g_.list({slots_, trip}));
    const Id slot = row(g_, stores_[0], g_.zero);
    const Id start = row(g_, stores_[0], g_.one);
    Vector<Id> values;
    for (int k = 0; k < states_.size; ++k)
      values.push(relabel(g_, row(g_, stores_[k + 1], slot), r_.primal_shape(states_[k])));

    const Id again = open_loop(g_, compute<op::Sub>(g_, trip, start));
    for (Id& value : values) value = add_state(g_, again, value);
    const Id step = compute<op::Add>(g_, start, counter_of(g_, again));
    advance(again, slots_, values, step, compute<op::Add>(g_, trip, g_.one));
    run_body(values, step);
    for (int k = 0; k < states_.size; ++k) set_next(g_, values[k], r_.primal(g_[states_[k]].second));
    close_loop(g_, again);

    for (int k = 0; k < carried.size; ++k) set_next(g_, carried[k], final_value(g_, stores_[k]));
    for (Id& value : values) value = final_value(g_, value);
    run_body(values, trip);
  }

 private:
  /// Makes the stores state of `loop`, which at each step puts `values` where the schedule says.
  constexpr void advance(Id loop, Id slots, const Vector<Id>& values, Id step, Id end) {
    for (Id& store : stores_) store = add_state(g_, loop, store, g_[store].shape, checkpoint_state);
    const Id schedule =
        g_.make(code<op::Advance>, Type::int64, g_[stores_[0]].shape, stores_[0], g_.list({slots, step, end}));
    set_next(g_, stores_[0], schedule);
    const Id slot = row(g_, schedule, g_.zero);
    const Id cond = open_cond(g_, compute<op::LessEqual>(g_, g_.zero, slot));
    Vector<Id> written;
    for (int k = 0; k < values.size; ++k)
      written.push(
          update(g_, code<op::Write>, stores_[k + 1], row_map(g_, g_.shape_of(values[k]).rank + 1, slot), values[k]));
    open_else(g_, cond);
    close_cond(g_, cond);
    for (int k = 0; k < values.size; ++k) set_next(g_, stores_[k + 1], merge(g_, cond, written[k], stores_[k + 1]));
  }

  constexpr void run_body(const Vector<Id>& values, Id step) {
    for (int k = 0; k < states_.size; ++k) r_.copies[states_[k]] = values[k];
    r_.copies[counter_of(g_, loop_)] = step;
    r_.inline_region(region_of(g_, loop_));
  }

  Reverse& r_;
  Graph& g_;
  Id loop_;
  Id slots_ = 0;
  Vector<Id> states_;
  Vector<Id> stores_;  // the schedule, and then one for each state
};

}  // namespace detail

template <>
struct Kernel<op::Advance> {
  static constexpr void call(const detail::Site* /*site*/, detail::Int* schedule, detail::Int slots, detail::Int step,
                             detail::Int end) {
    detail::schedule_advance(schedule, slots, step, end);
  }
};

template <>
struct Kernel<op::Rewind> {
  static constexpr void call(const detail::Site* /*site*/, detail::Int* schedule, detail::Int slots, detail::Int step) {
    detail::schedule_rewind(schedule, slots, step);
  }
};

}  // namespace loopgrad
