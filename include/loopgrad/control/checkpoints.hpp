// Reverses a loop from a few stored states. The stores and their schedule are ordinary loop state, so a derivative of
// higher order needs no further rule.
#pragma once

#include <loopgrad/derive/reverse.hpp>
#include <loopgrad/runtime/array_ref.hpp>
#include <loopgrad/runtime/checkpoint_schedule.hpp>

namespace loopgrad {
namespace detail {

class Checkpoints {
 public:
  /// Stores have one shape, and a loop whose stores are themselves differentiated keeps everything instead.
  static constexpr bool suit(Reverse& r, NodeId loop) {
    if (r.g[loop].in[op::While::settings] == no_node) return false;
    for (const Nodes states = r.cloner().states(loop); const NodeId state : states)
      if (varies_in(r.g, r.g[state].shape, loop) || (r.g[state].attribute == checkpoint_state && r.is_active(state)))
        return false;
    return true;
  }

  constexpr Checkpoints(Reverse& reverse, NodeId loop) : r_(reverse), g_(reverse.g), loop_(loop) {}

  /// Makes the forward loop store its states.
  constexpr void attach() {
    const NodeId source = r_.primal(loop_);
    Nodes values;
    for (const Nodes all = r_.cloner().states(loop_); const NodeId state : all)
      if (g_[state].attribute != test_state && g_[state].attribute != checkpoint_state) {
        states_.push(state);
        values.push(r_.primal(state));
      }

    const NodeId count = g_[source].in[op::While::count];
    const NodeId wanted = g_[source].in[op::While::settings];
    const RegionId before = g_.enter(g_[source].region);
    g_.insert_before = source;
    const NodeId capacity =
        count == no_node ? wanted : compute<op::Max>(g_, compute<op::Min>(g_, wanted, count), g_.one);
    const NodeId words = compute<op::Add>(g_, compute<op::Mul>(g_, capacity, g_.integer(schedule_words_per_checkpoint)),
                                          g_.integer(schedule_header_words));
    stores_.push(zeros(g_, Type::int64, g_.list({words})));
    for (const NodeId value : values) {
      const NodeId shape = g_.list(Shape{}.add(capacity).add(g_.shape_of(value)));
      stores_.push(zeros(g_, g_[value].type, shape));
    }
    g_.insert_before = no_node;

    g_.current = g_.region_of(source);
    advance(source, capacity, values, g_.counter_of(source), is_counted(g_, source) ? count : g_.integer(-1));
    g_.current = before;
    Residuals& residuals = r_.residuals();
    for (NodeId& store : stores_) store = residuals.fetch(residuals.reader_for(loop_), final_value(g_, store));
    capacity_ = residuals.fetch(residuals.reader_for(loop_), capacity);
  }

  /// In the backward loop: runs from the last stored state up to `trip`, and then that trip's body.
  constexpr void replay(NodeId backward, NodeId trip) {
    Nodes carried;
    for (NodeId& store : stores_) {
      store = add_state(g_, backward, store, g_[store].shape, checkpoint_state);
      carried.push(store);
    }
    stores_[0] = result_of_call(g_, call<op::Rewind>(g_, {stores_[0]}, {capacity_, trip}), op::Rewind::schedule);
    const NodeId slot = row(g_, stores_[0], g_.zero);
    const NodeId start = row(g_, stores_[0], g_.one);
    Nodes values;
    for (int k = 0; k < states_.size; ++k)
      values.push(relabel(g_, row(g_, stores_[k + 1], slot), r_.primal_shape(states_[k])));

    const NodeId again = open_loop(g_, compute<op::Sub>(g_, trip, start));
    for (NodeId& value : values) value = add_state(g_, again, value);
    const NodeId step = compute<op::Add>(g_, start, g_.counter_of(again));
    advance(again, capacity_, values, step, compute<op::Add>(g_, trip, g_.one));
    run_body(values, step);
    for (int k = 0; k < states_.size; ++k) set_next(g_, values[k], r_.primal(next_of(g_, states_[k])));
    close_loop(g_, again);

    for (int k = 0; k < carried.size; ++k) set_next(g_, carried[k], final_value(g_, stores_[k]));
    for (NodeId& value : values) value = final_value(g_, value);
    run_body(values, trip);
  }

 private:
  /// Makes the stores state of `loop`, which at each step puts `values` where the schedule says.
  constexpr void advance(NodeId loop, NodeId capacity, const Nodes& values, NodeId step, NodeId end) {
    for (NodeId& store : stores_) store = add_state(g_, loop, store, g_[store].shape, checkpoint_state);
    const NodeId schedule =
        result_of_call(g_, call<op::Advance>(g_, {stores_[0]}, {capacity, step, end}), op::Advance::schedule);
    set_next(g_, stores_[0], schedule);
    const NodeId slot = row(g_, schedule, g_.zero);
    const NodeId cond = open_cond(g_, compute<op::LessEqual>(g_, g_.zero, slot));
    Nodes written;
    for (int k = 0; k < values.size; ++k)
      written.push(update(g_, code<op::Write>, stores_[k + 1], row_map(g_.rank_of(values[k]) + 1, slot), values[k]));
    open_else(g_, cond);
    close_cond(g_, cond);
    for (int k = 0; k < values.size; ++k) set_next(g_, stores_[k + 1], merge(g_, cond, written[k], stores_[k + 1]));
  }

  constexpr void run_body(const Nodes& values, NodeId step) {
    Cloner& cloner = r_.cloner();
    for (int k = 0; k < states_.size; ++k) cloner.copies[states_[k]] = values[k];
    cloner.copies[g_.counter_of(loop_)] = step;
    cloner.inline_region(g_.region_of(loop_));
  }

  Reverse& r_;
  Builder& g_;
  NodeId loop_;
  NodeId capacity_ = no_node;  // how many states each store holds
  Nodes states_;
  Nodes stores_;  // the schedule, and then one for each state
};

}  // namespace detail

template <>
struct Gradient<op::Advance> : NoGradient {};

template <>
struct Kernel<op::Advance> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto schedule, detail::Int capacity,
                            detail::Int step, detail::Int end) {
    detail::schedule_advance(schedule.data, capacity, step, end);
  }
};

template <>
struct Gradient<op::Rewind> : NoGradient {};

template <>
struct Kernel<op::Rewind> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto schedule, detail::Int capacity,
                            detail::Int step) {
    detail::schedule_rewind(schedule.data, capacity, step);
  }
};

}  // namespace loopgrad
