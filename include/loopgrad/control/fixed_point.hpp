// Iteration to a fixed point. Its derivatives are fixed points too, of the step linearised at the solution.
#pragma once

#include <limits>
#include <loopgrad/control/convergence.hpp>
#include <loopgrad/control/loop.hpp>
#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>

namespace loopgrad {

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

/// Iterates `step(states)` and returns the loop's states. `settings` lists the tolerance and the most iterations.
template <class Step>
constexpr Vector<Id> iterate(Graph& g, const Vector<Id>& initial, Id settings, bool relative, Step step) {
  const int site = g.site;
  const Id loop = open_loop(g, 0, RegionKind::fixed_point);
  g[loop].third = settings;
  Vector<Id> states;
  for (const Id value : initial) states.push(add_state(g, loop, value));
  const Vector<Id> next = step(states);
  g.site = site;
  for (int k = 0; k < states.size; ++k) {
    next[k] = conform(g, next[k], g[states[k]].shape);
    set_next(g, states[k], next[k]);
  }
  const Id moving = Convergence(g, g.element(settings, 0), relative).is_moving(states, next);
  const Id wanted = select(g, moving, compute<op::Add>(g, counter_of(g, loop), g.integer(2)), g.zero);
  set_test(g, loop, g.boolean(true), compute<op::CheckLimit>(g, moving, wanted, g.element(settings, 1)));
  close_loop(g, loop);
  return states;
}

/// A derivative starts from nothing, so it may need more steps than a solution that was started near. Its tolerance is
/// relative, so one that suits a large solution would be too coarse.
constexpr Id derivative_settings(Graph& g, Id settings) {
  return g.list({compute<op::Min>(g, g.element(settings, 0), g.number(Type::float64, coarsest_derivative_tolerance)),
                 compute<op::Max>(g, g.element(settings, 1), g.integer(least_derivative_iterations))});
}

/// The operands are the tolerance, the most iterations, the step and the state.
constexpr Id expand_fixed_point(Replay& replay, const Entry& entry) {
  Graph& g = replay.g;
  const Vector<Id> initial = replay.operands(entry, 3);
  double tolerance = 1e-12;
  for (Id& value : initial) {
    if (g[value].type == Type::float32) tolerance = 1e-6;
    if (is_real(g[value].type)) value = g.make(code<op::StopGradient>, g[value].type, g[value].shape, value);
  }
  const Id settings =
      g.list({replay.has_operand(entry, 0) ? replay.operand(entry, 0) : g.number(Type::float64, tolerance),
              replay.has_operand(entry, 1) ? replay.operand(entry, 1) : g.integer(default_fixed_point_iterations)});
  const auto step = [&](const Vector<Id>& states) { return replay.call(entry, 2, states); };
  return replay.give(entry, final_values(g, iterate(g, initial, settings, false, step)));
}

/// Solves u = dy + Jᵀu, and sends u through the step once to reach the captures.
constexpr void reverse_fixed_point(Reverse& r, Id loop) {
  Graph& g = r.g;
  const int body = region_of(g, loop);
  const Vector<Id> all = r.states(loop);
  const Vector<Id> reached = r.results_of(loop);
  Vector<Id> states;
  Vector<Id> solution;
  Vector<Id> seeds;
  for (const Id state : all) {
    const Id value = r.fetch(r.reader_for(loop), final_value(g, r.primal(state)));
    r.copies[state] = relabel(g, value, r.primal_shape(state));
    if (!r.active[state]) continue;
    states.push(state);
    solution.push(r.copies[state]);
    Id seed = zeros_like(g, r.copies[state]);
    for (const Id outcome : reached) seed = g[outcome].second == state ? r.cotangent(outcome) : seed;
    seeds.push(seed);
  }
  r.copies[counter_of(g, loop)] = g.zero;
  const auto step_from = [&](const Vector<Id>& values) {
    for (int k = 0; k < states.size; ++k) r.copies[states[k]] = values[k];
    r.inline_region(body);
  };

  const Vector<Id> adjoints =
      iterate(g, seeds, derivative_settings(g, r.primal(g[loop].third)), true, [&](const Vector<Id>& u) {
        const Vector<Id> inputs = watch(g, solution);
        step_from(inputs);
        Vector<Id> outputs;
        for (const Id state : states) outputs.push(r.primal(g[state].second));
        Vector<Id> next = reverse_sweep(g, outputs, u, inputs);
        for (int k = 0; k < next.size; ++k) next[k] = compute<op::Add>(g, seeds[k], next[k]);
        return next;
      });
  step_from(solution);
  for (int k = 0; k < states.size; ++k) r.add(g[states[k]].second, final_value(g, adjoints[k]), r.gate_of(reached));
  r.sweep(body);
}

/// Solves t = Jt + the captures' tangents.
constexpr void forward_fixed_point(Forward& f, Id loop) {
  Graph& g = f.g;
  f.copy(loop);
  const Vector<Id> all = f.states(loop);
  Vector<Id> copied;
  Vector<Id> states;
  Vector<Id> initial;
  for (const Id state : all) {
    copied.push(f.copies[state]);
    f.copies[state] = final_value(g, f.copies[state]);
    if (f.active[state]) states.push(state);
    for (int d = 0; d < f.directions && f.active[state]; ++d) initial.push(zeros_like(g, f.copies[state]));
  }
  f.copies[counter_of(g, loop)] = g.zero;
  iterate(g, initial, derivative_settings(g, f.primal(g[loop].third)), true, [&](const Vector<Id>& t) {
    for (int k = 0; k < t.size; ++k) f.tangent(states[k / f.directions], k % f.directions) = t[k];
    const Vector<Id> nodes = f.members(region_of(g, loop));
    for (int k = nodes.size - 1; k >= 0; --k)
      if (!g.is<op::State>(nodes[k]) && !g.is<op::Counter>(nodes[k])) f.visit(nodes[k]);
    Vector<Id> next;
    for (int k = 0; k < t.size; ++k) next.push(f.dense_tangent(g[states[k / f.directions]].second, k % f.directions));
    return next;
  });
  for (int k = 0; k < all.size; ++k) f.copies[all[k]] = copied[k];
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

}  // namespace loopgrad
