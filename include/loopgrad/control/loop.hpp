// `while_loop` and `for_loop`, which both become the one loop primitive.
#pragma once

#include <loopgrad/control/equal_extents.hpp>
#include <loopgrad/control/loop_state.hpp>
#include <loopgrad/control/sparse_state.hpp>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/trace/record_body.hpp>

namespace loopgrad {
namespace detail {

/// A closed loop.
struct Loop {
  NodeId node;
  Nodes finals;  // of its state
};

/// A state's shape, in which each axis of `varying` is an integer state of its own.
constexpr NodeId state_shape(Builder& g, NodeId loop, NodeId initial, Int varying) {
  Shape shape = g.shape_of(initial);
  for (int axis = 0; axis < shape.rank; ++axis)
    if (((varying >> axis) & 1) != 0) shape.extents[axis] = add_state(g, loop, shape[axis]);
  return g.list(shape);
}

/// Whether a state's extent `own`, which the body turns into `after`, may be taken not to change.
constexpr bool stays(const Builder& g, NodeId loop, NodeId own, NodeId after) {
  if (are_checked_equal(g, own, after)) return true;
  // Checkpoints need one shape. If the body checks what it is given, and gives the same extent on every trip, then
  // only a loop of one trip could change it.
  return g[loop].in[op::While::settings] != no_node && !varies_in(g, after, loop) && is_checked_here(g, own);
}

constexpr Nodes final_values(Builder& g, const Nodes& states) {
  Nodes values;
  for (const NodeId state : states) values.push(final_value(g, state));
  return values;
}

/// Builds a loop around `step(loop, states)`, which returns the next states first. Extents are taken to be invariant
/// until the body shows otherwise, and then it is built again.
template <class Step>
constexpr Loop build_loop(Builder& g, NodeId count, const Nodes& given, Step step) {
  Table<Int> varying(given.size);
  SparseStates sparse(g, given);
  for (;;) {
    const Nodes initial = sparse.initial_values();
    const NodeId loop = open_loop(g, count);
    Nodes states;
    for (int k = 0; k < initial.size; ++k)
      states.push(add_state(g, loop, initial[k], state_shape(g, loop, initial[k], varying[k])));
    Nodes next = step(loop, sparse.marked(states));
    bool settled = sparse.settle(next);
    for (int k = 0; k < initial.size; ++k) {
      const Shape own = g.shape_of(states[k]);
      const Shape after = g.shape_of(next[k]);
      for (int axis = 0; axis < own.rank; ++axis) {
        if (((varying[k] >> axis) & 1) != 0) {
          set_next(g, own[axis], after[axis]);
        } else if (own[axis] != after[axis] && stays(g, loop, own[axis], after[axis])) {
          next[k] = conform_axis(g, next[k], axis, own[axis]);
        } else if (own[axis] != after[axis]) {
          varying[k] |= Int{1} << axis;
          settled = false;
        }
      }
      set_next(g, states[k], without_sparse_mark(g, next[k]));
    }
    if (settled) {
      close_loop(g, loop);
      return {loop, sparse.results(final_values(g, states))};
    }
    g.regions[g.region_of(loop)].is_open = false;
    g.current = g[loop].region;
  }
}

/// The first three operands of every loop's entry; none where one was left out.
struct Limits {
  static constexpr int operand_count = 3;

  NodeId max_iterations;
  NodeId stop_after;
  NodeId checkpoints;

  constexpr Limits(Replay& replay, const Entry& entry)
      : max_iterations(replay.operand(entry, 0)),
        stop_after(replay.operand(entry, 1)),
        checkpoints(replay.operand(entry, 2)) {
    if (stop_after != no_node) stop_after = compute<op::Max>(replay.g, stop_after, replay.g.zero);
    if (checkpoints != no_node) checkpoints = compute<op::CheckCheckpoints>(replay.g, checkpoints);
  }

  [[nodiscard]] constexpr NodeId trips(Builder& g, NodeId count) const {
    if (stop_after != no_node) count = compute<op::Min>(g, count, stop_after);
    return max_iterations == no_node ? count : compute<op::CheckLimit>(g, count, count, max_iterations);
  }

  /// `test`, which throws if it asks for a trip beyond the limit once `done` trips have run.
  [[nodiscard]] constexpr NodeId checked(Builder& g, NodeId test, NodeId done) const {
    if (max_iterations == no_node) return test;
    const NodeId goes_on =
        stop_after == no_node ? test : compute<op::And>(g, test, compute<op::Less>(g, done, stop_after));
    return compute<op::CheckLimit>(g, test, select(g, goes_on, compute<op::Add>(g, done, g.one), g.zero),
                                   max_iterations);
  }
};

/// The loop goes on while this state holds.
constexpr void set_test(Builder& g, NodeId loop, NodeId first, NodeId next) {
  const NodeId test = add_state(g, loop, first, no_axes, test_state);
  set_next(g, test, next);
  g.edit(loop).in[op::While::test] = test;
}

/// After the limits come the test, the body and the state.
constexpr NodeId expand_while(Replay& replay, const Entry& entry) {
  constexpr int test = Limits::operand_count;
  Builder& g = replay.g;
  const Limits limits(replay, entry);
  const Nodes initial = replay.operands(entry, test + 2);
  const NodeId first_test = limits.checked(g, replay.call(entry, test, initial)[0], g.zero);
  const Loop loop = build_loop(g, limits.stop_after, initial, [&](NodeId node, const Nodes& states) {
    Nodes next = replay.call(entry, test + 1, states);
    const NodeId goes_on = replay.call(entry, test, next)[0];
    set_test(g, node, first_test, limits.checked(g, goes_on, compute<op::Add>(g, g.counter_of(node), g.one)));
    g.edit(node).in[op::While::settings] = limits.checkpoints;
    return next;
  });
  return replay.give(entry, loop.finals);
}

/// How many integers lie in [begin, end). Bounds far apart would make the difference wrap round.
constexpr NodeId count_between(Builder& g, NodeId begin, NodeId end) {
  NodeId count = compute<op::Sub>(g, end, begin);
  if (g.is<op::Sub>(count) && count != end && !(is_natural(g, begin) && is_natural(g, end))) {
    const NodeId saturated = select(g, compute<op::Less>(g, count, g.zero), g.integer(INT64_MAX), count);
    count = select(g, compute<op::Less>(g, begin, end), saturated, g.zero);
  }
  return compute<op::Max>(g, count, g.zero);
}

/// After the limits come the body, the bounds and the state.
constexpr NodeId expand_for(Replay& replay, const Entry& entry) {
  constexpr int body = Limits::operand_count;
  Builder& g = replay.g;
  const Limits limits(replay, entry);
  const NodeId begin = index_operand(replay, entry, body + 1);
  const NodeId count = count_between(g, begin, index_operand(replay, entry, body + 2));
  const Nodes initial = replay.operands(entry, body + 3);
  const Loop loop = build_loop(g, limits.trips(g, count), initial, [&](NodeId node, const Nodes& states) {
    Nodes arguments;
    arguments.push(compute<op::Add>(g, begin, g.counter_of(node)));
    arguments.append(states.items, states.size);
    g.edit(node).in[op::While::settings] = limits.checkpoints;
    return replay.call(entry, body, arguments);
  });
  return replay.give(entry, loop.finals);
}

template <class Test, class State>
constexpr bool check_test() {
  constexpr bool callable = StateParts<State>::template accepts<Test>;
  static_assert(callable, "loopgrad: the test needs one parameter for each element of the state");
  if constexpr (callable)
    return check_condition<typename StateParts<State>::template Result<Test>>();
  else
    return false;
}

/// Records `body(before..., state...)`, which gives the next state.
template <class State, class... Before, class Body>
constexpr void take_body(Construct& construct, const Body& body, const Site& site) {
  Recording& recording = construct.recording;
  construct.operands.push(
      record_body<Before..., State>(recording, [&](Table<Int>& results, Before&... before, State& state) {
        intern_as<State>(recording,
                         StateParts<State>::unpack(state, [&](auto&... part) { return body(before..., part...); }),
                         results, site);
      }));
}

}  // namespace detail

/// A lambda or other function object that a construct calls with traced values.
template <class F>
concept TracedFunction = std::is_class_v<F>;

/// `while (test(state...)) state = body(state...);`
template <TracedFunction Test, TracedFunction Body, class Init>
constexpr auto while_loop(Test test, Body body, Init init, const LoopOptions& options = {},
                          detail::Caller caller = detail::Caller::here()) {
  if constexpr (!detail::check_state<Init>()) {
    return init;
  } else if constexpr (!detail::check_test<Test, detail::Lifted<Init>>() ||
                       !detail::check_body<Body, detail::Lifted<Init>>()) {
    return detail::failed_state<Body, detail::Lifted<Init>>();
  } else {
    using State = detail::Lifted<Init>;
    const detail::Site site = caller.in("while_loop");
    const auto gather = [&](detail::Construct& construct) {
      detail::take_options(construct, options);
      construct.operands.push(
          detail::record_body<State>(construct.recording, [&](detail::Table<detail::Int>& results, State& state) {
            detail::intern_leaves(construct.recording, detail::StateParts<State>::unpack(state, test), results);
          }));
      detail::take_body<State>(construct, body, site);
      construct.take(init);
    };
    return detail::record_construct<State>(detail::EntryKind::construct, detail::expand_while, site, gather, init);
  }
}

/// `for (i = begin; i < end; ++i) state = body(i, state...);`
template <TracedFunction Body, class Init>
constexpr auto for_loop(const detail::LocatedIndex& begin, const detail::LocatedIndex& end, Body body, Init init,
                        const LoopOptions& options = {}) {
  using Index = Expr<std::int64_t>;
  if constexpr (!detail::check_state<Init>()) {
    return init;
  } else if constexpr (!detail::check_body<Body, detail::Lifted<Init>, Index>()) {
    return detail::failed_state<Body, detail::Lifted<Init>, Index>();
  } else {
    const detail::Site site = begin.caller.in("for_loop");
    const Index first(begin.handle);
    const Index last(end.handle);
    const auto gather = [&](detail::Construct& construct) {
      detail::take_options(construct, options);
      detail::take_body<detail::Lifted<Init>, Index>(construct, body, site);
      construct.take(first, last, init);
    };
    return detail::record_construct<detail::Lifted<Init>>(detail::EntryKind::construct, detail::expand_for, site,
                                                          gather, first, last, init);
  }
}

}  // namespace loopgrad
