// The graph of a linear solve, and its derivatives, which are linear solves again. No traced function can say that, as
// its rule would have to hold itself.
#pragma once

#include <loopgrad/solve/gmres.hpp>
#include <tuple>

namespace loopgrad::detail::solvers {

/// The places in the settings of a solution's loop. Each site is that of a message.
struct LinearSetting {
  enum { rules, kernel, tolerance, limit, limit_site, failure_site };
};

/// Carries `values` as the states of the current loop.
constexpr Nodes carried(Builder& g, NodeId loop, const Nodes& values) {
  Nodes states;
  for (const NodeId value : values) states.push(add_state(g, loop, value));
  return states;
}

/// Runs `Gmres` to its end, and gives its integers, reals and vectors. The outer loop provides the room for a basis.
template <class Product>
constexpr Nodes run_gmres(Builder& g, NodeId settings, NodeId b, Product product) {
  const Type type = g[b].type;
  const NodeId n = g.extent(b, 0);
  const auto room_in = [&](NodeId counts) { return row(g, counts, g.integer(GmresCount::room)); };
  Nodes start;
  start.push(zeros(g, Type::int64, g.list({g.integer(GmresCount::count)})));
  start.push(zeros(g, type, g.list({g.integer(GmresReal::count)})));
  start.push(zeros(g, type, g.list({g.integer(GmresRow::count), n})));

  const NodeId outer = open_loop(g, no_node);
  const Nodes kept = carried(g, outer, start);
  const NodeId room = add_state(g, outer, g.zero);
  Nodes with_basis;
  with_basis.append(kept.items, kept.size);
  with_basis.push(zeros(g, type, g.list({compute<op::Add>(g, room, room), n})));

  const NodeId inner = open_loop(g, no_node);
  const Nodes states = carried(g, inner, with_basis);
  Nodes operands;
  operands.push(b);
  operands.push(product(row(g, states[2], g.integer(GmresRow::next))));
  operands.push(g.element(settings, LinearSetting::tolerance));
  operands.push(g.element(settings, LinearSetting::limit));
  const auto kernel = static_cast<int>(g[g.element(settings, LinearSetting::kernel)].attribute);
  const Nodes results = results_of_call(g, call_callee(g, code<op::External>, kernel, states, operands));
  for (int k = 0; k < states.size; ++k) set_next(g, states[k], results[k]);
  set_test(g, inner, g.boolean(true), compute<op::Equal>(g, room_in(results[0]), room));
  close_loop(g, inner);

  for (int k = 0; k < kept.size; ++k) set_next(g, kept[k], final_value(g, states[k]));
  set_next(g, room, room_in(next_of(g, kept[0])));
  set_test(g, outer, g.boolean(true), compute<op::Less>(g, g.zero, next_of(g, room)));
  close_loop(g, outer);
  return final_values(g, kept);
}

/// The solution that a search has found; it throws if there is none.
constexpr NodeId checked_solution(Builder& g, NodeId settings, const Nodes& search) {
  const NodeId is_solved = compute<op::Equal>(g, row(g, search[0], g.integer(GmresCount::is_solved)), g.one);
  const NodeId iterations = row(g, search[0], g.integer(GmresCount::iterations));
  const NodeId has_time = compute<op::Less>(g, iterations, g.element(settings, LinearSetting::limit));
  const NodeId residual = row(g, search[1], g.integer(GmresReal::relative_residual));
  const int site = g.site;
  const auto check = [&](int place, NodeId test) {
    g.site = static_cast<int>(g[g.element(settings, place)].attribute);
    return requirement(g, g.list({compute<op::Or>(g, is_solved, test), residual, iterations}));
  };
  const NodeId in_time = check(LinearSetting::limit_site, has_time);
  const NodeId not_stuck = check(LinearSetting::failure_site, compute<op::Not>(g, has_time));
  g.site = site;
  return with_guard(g, row(g, search[2], g.integer(GmresRow::solution)), both_guards(g, in_time, not_stuck));
}

/// Solves `product(x) = b`. Gives the state of a loop of no trips that starts at the solution, and whose body,
/// `product(x) - b`, states the equation for the rules.
template <class Product>
constexpr NodeId linear_solution(Builder& g, NodeId settings, NodeId b, Product product) {
  const NodeId shape = g[b].shape;
  const auto fitted = [&](NodeId x) { return conform(g, product(relabel(g, x, shape)), shape); };
  Nodes solution;
  solution.push(stopped(g, relabel(g, checked_solution(g, settings, run_gmres(g, settings, b, fitted)), shape)));
  const NodeId state = iterate_exactly(g, solution, g.zero, [&](const Nodes& x) {
    Nodes misfit;
    misfit.push(compute<op::Sub>(g, fitted(x[0]), b));
    return misfit;
  })[0];
  g.edit(g.parent_of(state)).in[op::While::settings] = settings;
  return state;
}

/// A solution's loop, as a derivative sees it.
class LinearEquation {
 public:
  /// Kept checks may have added integer states.
  constexpr LinearEquation(Cloner& cloner, NodeId loop) : cloner_(cloner), g_(cloner.g), loop_(loop) {
    for (const Nodes states = cloner.states(loop); const NodeId state : states)
      if (is_real(g_[state].type))
        unknown_ = state;
      else
        cloner.copies[state] = g_.zero;
    cloner.copies[g_.counter_of(loop)] = g_.zero;
  }

  [[nodiscard]] constexpr NodeId unknown() const { return unknown_; }
  [[nodiscard]] constexpr NodeId misfit() const { return next_of(g_, unknown_); }

  /// Copies the body to the current place.
  constexpr NodeId product(NodeId x) {
    cloner_.copies[unknown_] = x;
    cloner_.inline_region(g_.region_of(loop_));
    return cloner_(g_[misfit()].in[op::Sub::left]);
  }

  constexpr NodeId transposed_product(NodeId u) {
    Nodes seeds;
    seeds.push(u);
    const Nodes inputs = watch(g_, seeds);
    Nodes outputs;
    outputs.push(relabel(g_, product(inputs[0]), g_[u].shape));
    return through_wrapper(pull_back(g_, outputs, seeds, inputs)[0]);
  }

  /// The state of the solution for the right side `-b`.
  constexpr NodeId solve_negated(NodeId b, bool is_transposed) {
    return linear_solution(g_, cloner_(g_[loop_].in[op::While::settings]), compute<op::Neg>(g_, b),
                           [&](NodeId x) { return is_transposed ? transposed_product(x) : product(x); });
  }

 private:
  /// A product of gathers has a gradient that is marked as sparse.
  [[nodiscard]] constexpr NodeId through_wrapper(NodeId gradient) const {
    return g_.is<op::Sparse>(gradient) ? g_[gradient].in[op::Sparse::value] : gradient;
  }

  Cloner& cloner_;
  Builder& g_;
  NodeId loop_;
  NodeId unknown_ = no_node;
};

/// Solves Aᵀu = -dx, and sends u through the body to reach the captures and the right side.
constexpr void reverse_linear_solution(Reverse& r, NodeId loop) {
  Builder& g = r.g;
  const Nodes reached = r.reached_results(loop);
  const NodeId unknown = g[reached[0]].in[op::Final::state];
  const NodeId solution = r.residuals().fetch(r.residuals().reader_for(loop), final_value(g, r.primal(unknown)));
  LinearEquation equation(r.cloner(), loop);
  const NodeId adjoint = final_value(g, equation.solve_negated(r.cotangent(reached[0]), true));
  equation.product(relabel(g, solution, r.primal_shape(unknown)));
  r.add(equation.misfit(), adjoint, r.gate_of(reached));
  r.visit_region(g.region_of(loop));
}

/// Solves At = db - dA x.
constexpr void forward_linear_solution(Forward& f, NodeId loop) {
  Builder& g = f.g;
  Cloner& cloner = f.cloner();
  cloner.copy(loop);
  const Nodes states = cloner.states(loop);
  Nodes copied;
  for (const NodeId state : states) copied.push(cloner.copies[state]);
  LinearEquation equation(cloner, loop);
  if (const NodeId unknown = equation.unknown(); unknown != no_node && f.is_active(unknown)) {
    cloner.copies[unknown] = final_value(g, cloner.copies[unknown]);
    for (int d = 0; d < f.directions; ++d) f.set_tangent(unknown, d, no_node);
    visit_step(f, loop);
    Nodes changes;
    for (int d = 0; d < f.directions; ++d) changes.push(f.dense_tangent(equation.misfit(), d));
    for (int d = 0; d < f.directions; ++d) f.set_tangent(unknown, d, equation.solve_negated(changes[d], false));
  }
  for (int k = 0; k < states.size; ++k) cloner.copies[states[k]] = copied[k];
}

inline constexpr SolutionRules linear_solution_rules{{}, reverse_linear_solution, forward_linear_solution};

/// An entry whose value is its own site.
constexpr NodeId expand_site(Replay& replay, const Entry& /*entry*/) { return replay.g.integer(replay.g.site); }

/// The operands are the product, the right side, and the settings from the tolerance on.
template <class T>
constexpr NodeId expand_linear_solution(Replay& replay, const Entry& entry) {
  using Results = std::tuple<Expr<Int, dyn>, Expr<T, dyn>, Expr<T, dyn, dyn>, Expr<T, dyn, dyn>>;
  using Kernel = ExternalKernel<Gmres<T>, Results, Expr<T, dyn>, Expr<T, dyn>, Expr<T>, Expr<Int>>;
  Builder& g = replay.g;
  Nodes settings;
  settings.push(g.integer(recipe_for(g, &linear_solution_rules)));
  settings.push(g.integer(recipe_for(g, NamedCallee<Kernel, &Kernel::callee>::address)));
  for (const Nodes given = replay.operands(entry, 2); const NodeId setting : given) settings.push(setting);
  const auto product = [&](NodeId x) {
    Nodes arguments;
    arguments.push(x);
    return replay.call(entry, 0, arguments)[0];
  };
  Nodes solution;
  solution.push(final_value(g, linear_solution(g, g.list(settings), replay.operand(entry, 1), product)));
  return replay.give(entry, solution);
}

}  // namespace loopgrad::detail::solvers
