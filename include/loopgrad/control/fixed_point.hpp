// Iteration to a fixed point. Its derivatives are fixed points too, of the step linearised at the solution.
#pragma once

#include <limits>
#include <loopgrad/control/convergence.hpp>
#include <loopgrad/control/loop.hpp>
#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>
#include <loopgrad/ir/callee.hpp>
#include <loopgrad/ops/reductions.hpp>

namespace loopgrad {

/// When `fixed_point` stops. Each option is a literal or a traced value.
struct FixedPointOptions {
  /// It stops once no element changes by more; 1e-12 by default, or 1e-6 in `float`.
  detail::Option<double> tolerance = {};
  /// Going past it throws `LimitError`; 10,000 by default.
  detail::Option<std::int64_t> max_iterations = {};
};

namespace detail {

inline constexpr Int default_fixed_point_iterations = 10'000;
inline constexpr Int least_derivative_iterations = 40'000;
inline constexpr double coarsest_derivative_tolerance = 1e-6;

/// Builds an open fixed-point loop around `step(states)`, and returns its states. Only a Newton step has a `count`.
template <class Step>
constexpr Nodes open_iteration(Builder& g, NodeId count, const Nodes& initial, Step step) {
  const int site = g.site;
  const NodeId loop = open_loop(g, count, RegionKind::fixed_point);
  Nodes states;
  for (const NodeId value : initial) states.push(add_state(g, loop, value));
  const Nodes next = step(states);
  g.site = site;
  for (int k = 0; k < states.size; ++k) set_next(g, states[k], conform(g, next[k], g[states[k]].shape));
  return states;
}

/// Takes `count` steps, which are known to reach the fixed point, and returns the loop's states.
template <class Step>
constexpr Nodes iterate_exactly(Builder& g, const Nodes& initial, NodeId count, Step step) {
  Nodes states = open_iteration(g, count, initial, step);
  close_loop(g, g.regions[g.current].owner);
  return states;
}

/// Steps until the states settle, and returns them. `settings` lists the tolerance and the most iterations.
template <class Step>
constexpr Nodes iterate(Builder& g, const Nodes& initial, NodeId settings, bool relative, Step step) {
  Nodes states = open_iteration(g, no_node, initial, step);
  const NodeId loop = g.regions[g.current].owner;
  g.edit(loop).in[op::While::settings] = settings;
  Nodes next;
  for (const NodeId state : states) next.push(next_of(g, state));
  const NodeId moving = Convergence(g, g.element(settings, 0), relative).is_moving(states, next);
  const NodeId wanted = select(g, moving, compute<op::Add>(g, g.counter_of(loop), g.integer(2)), g.zero);
  set_test(g, loop, g.boolean(true), compute<op::CheckLimit>(g, moving, wanted, g.element(settings, 1)));
  close_loop(g, loop);
  return states;
}

/// A derivative starts from nothing, so it may need more steps than a solution that was started near. Its tolerance is
/// relative, so one that suits a large solution would be too coarse.
constexpr NodeId derivative_settings(Builder& g, NodeId settings) {
  return g.list({compute<op::Min>(g, g.element(settings, 0), g.number(Type::float64, coarsest_derivative_tolerance)),
                 compute<op::Max>(g, g.element(settings, 1), g.integer(least_derivative_iterations))});
}

/// Iterates the linearised `step` of `loop`. That of a Newton step ignores its state, and needs only `exact_count`
/// trips.
template <class Step>
constexpr Nodes iterate_derivative(Cloner& cloner, NodeId loop, const Nodes& initial, NodeId exact_count, Step step) {
  Builder& g = cloner.g;
  if (is_counted(g, loop)) return iterate_exactly(g, initial, exact_count, step);
  return iterate(g, initial, derivative_settings(g, cloner(g[loop].in[op::While::settings])), true, step);
}

/// The operands are the step and the solution.
constexpr NodeId expand_implicit_solution(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  Nodes solution = replay.operands(entry, 1);
  for (NodeId& value : solution) value = stopped(g, value);
  const auto step = [&](const Nodes& states) { return replay.call(entry, 0, states); };
  return replay.give(entry, final_values(g, iterate_exactly(g, solution, g.zero, step)));
}

/// The operands are the tolerance, the most iterations, the step and the state.
constexpr NodeId expand_fixed_point(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  Nodes initial = replay.operands(entry, 3);
  double tolerance = 1e-12;
  for (NodeId& value : initial) {
    if (g[value].type == Type::float32) tolerance = 1e-6;
    if (is_real(g[value].type)) value = g.make(code<op::StopGradient>, g[value].type, g[value].shape, value);
  }
  const NodeId settings =
      g.list({replay.has_operand(entry, 0) ? replay.operand(entry, 0) : g.number(Type::float64, tolerance),
              replay.has_operand(entry, 1) ? replay.operand(entry, 1) : g.integer(default_fixed_point_iterations)});
  const auto step = [&](const Nodes& states) { return replay.call(entry, 2, states); };
  return replay.give(entry, final_values(g, iterate(g, initial, settings, false, step)));
}

/// The rules of a solution that is differentiated in a way of its own. Its loop has no trips, and the first of its
/// settings is the recipe for these.
struct SolutionRules : Callee {
  void (*reverse)(Reverse&, NodeId loop);
  void (*forward)(Forward&, NodeId loop);
};

constexpr bool has_own_rules(const Graph& g, NodeId loop) {
  return is_counted(g, loop) && g[loop].in[op::While::settings] != no_node;
}

constexpr const SolutionRules& own_rules(const Graph& g, NodeId loop) {
  const auto recipe = static_cast<int>(g[g.head(g[loop].in[op::While::settings])].attribute);
  return static_cast<const SolutionRules&>(callee_of(g, recipe));
}

/// Solves u = dy + Jᵀu, and sends u through the step once to reach the captures.
constexpr void reverse_fixed_point(Reverse& r, NodeId loop) {
  Builder& g = r.g;
  if (has_own_rules(g, loop)) return own_rules(g, loop).reverse(r, loop);
  Cloner& cloner = r.cloner();
  const RegionId body = g.region_of(loop);
  const Nodes all = cloner.states(loop);
  const Nodes reached = r.reached_results(loop);
  Nodes states;
  Nodes solution;
  Nodes seeds;
  for (const NodeId state : all) {
    const NodeId value = r.residuals().fetch(r.residuals().reader_for(loop), final_value(g, r.primal(state)));
    cloner.copies[state] = relabel(g, value, r.primal_shape(state));
    if (!r.is_active(state)) continue;
    states.push(state);
    solution.push(cloner.copies[state]);
    const NodeId final = final_among(g, reached, state);
    seeds.push(final != no_node ? r.cotangent(final) : zeros_like(g, cloner.copies[state]));
  }
  cloner.copies[g.counter_of(loop)] = g.zero;
  const auto step_from = [&](const Nodes& values) {
    for (int k = 0; k < states.size; ++k) cloner.copies[states[k]] = values[k];
    cloner.inline_region(body);
  };

  const Nodes adjoints = iterate_derivative(cloner, loop, seeds, g.zero, [&](const Nodes& u) {
    const Nodes inputs = watch(g, solution);
    step_from(inputs);
    Nodes outputs;
    for (const NodeId state : states) outputs.push(r.primal(next_of(g, state)));
    Nodes next = pull_back(g, outputs, u, inputs);
    for (int k = 0; k < next.size; ++k) next[k] = compute<op::Add>(g, seeds[k], next[k]);
    return next;
  });
  step_from(solution);
  for (int k = 0; k < states.size; ++k) r.add(next_of(g, states[k]), final_value(g, adjoints[k]), r.gate_of(reached));
  r.visit_region(body);
}

/// Copies a loop's body with tangents to the current place; the caller has said what its states stand for.
constexpr void visit_step(Forward& f, NodeId loop) {
  const Nodes nodes = f.cloner().members(f.g.region_of(loop));
  for (int k = nodes.size - 1; k >= 0; --k)
    if (!f.g.is<op::State>(nodes[k]) && !f.g.is<op::Counter>(nodes[k])) f.visit(nodes[k]);
}

/// Solves t = Jt + the captures' tangents.
constexpr void forward_fixed_point(Forward& f, NodeId loop) {
  Builder& g = f.g;
  if (has_own_rules(g, loop)) return own_rules(g, loop).forward(f, loop);
  Cloner& cloner = f.cloner();
  cloner.copy(loop);
  const Nodes all = cloner.states(loop);
  Nodes copied;
  Nodes states;
  Nodes initial;
  for (const NodeId state : all) {
    copied.push(cloner.copies[state]);
    cloner.copies[state] = final_value(g, cloner.copies[state]);
    if (f.is_active(state)) states.push(state);
    for (int d = 0; d < f.directions && f.is_active(state); ++d) initial.push(zeros_like(g, cloner.copies[state]));
  }
  cloner.copies[g.counter_of(loop)] = g.zero;
  iterate_derivative(cloner, loop, initial, g.one, [&](const Nodes& t) {
    for (int k = 0; k < t.size; ++k) f.set_tangent(states[k / f.directions], k % f.directions, t[k]);
    visit_step(f, loop);
    Nodes next;
    for (int k = 0; k < t.size; ++k) next.push(f.dense_tangent(next_of(g, states[k / f.directions]), k % f.directions));
    return next;
  });
  for (int k = 0; k < all.size; ++k) cloner.copies[all[k]] = copied[k];
}

}  // namespace detail

/// Repeats `x = step(x)` until it settles. The step's captures are differentiated at the solution; `init` gets zero.
template <TracedFunction Step, class Init>
constexpr auto fixed_point(Step step, Init init, const FixedPointOptions& options = {},
                           detail::Caller caller = detail::Caller::here()) {
  if constexpr (!detail::check_state<Init>()) {
    return init;
  } else if constexpr (!detail::check_body<Step, detail::Lifted<Init>>()) {
    return detail::placeholders<Init>();
  } else {
    const detail::Site site = caller.in("fixed_point");
    const auto gather = [&](detail::Construct& construct) {
      construct.operands.push(options.tolerance.intern(construct.recording));
      construct.operands.push(options.max_iterations.intern(construct.recording));
      detail::take_body<detail::Lifted<Init>>(construct, step, site);
      construct.take(init);
    };
    return detail::record_construct<detail::Lifted<Init>>(detail::EntryKind::construct, detail::expand_fixed_point,
                                                          site, gather, init);
  }
}

/// `solution`, with the derivatives of the fixed point of `newton_step`, whose slope must be 0 there.
template <TracedFunction Step, TraceableGroup Solution>
constexpr auto implicit_solution(Step newton_step, Solution solution, detail::Caller caller = detail::Caller::here()) {
  using State = detail::Lifted<Solution>;
  if constexpr (!detail::check_body<Step, State>()) {
    return detail::placeholders<State>();
  } else {
    const detail::Site site = caller.in("implicit_solution");
    const auto gather = [&](detail::Construct& construct) {
      detail::take_body<State>(construct, newton_step, site);
      construct.take(solution);
    };
    return detail::record_construct<State>(detail::EntryKind::construct, detail::expand_implicit_solution, site, gather,
                                           solution);
  }
}

}  // namespace loopgrad
