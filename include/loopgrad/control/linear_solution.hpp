// `linear_solution`, which solve/solve.hpp provides. Its derivatives are linear solutions again, by the same search.
//
// In the graph it is a loop of no trips whose state starts at the solution. The body only states what the rules need:
// the equation, `product(x) - b`, and before it the search, in a second such loop. The search has a gap wherever it
// multiplies, and runs as a copy whose gaps are filled with the product or with its transpose.
#pragma once

#include <loopgrad/control/fixed_point.hpp>
#include <loopgrad/derive/kept_checks.hpp>

namespace loopgrad {
namespace detail {

/// Builds the loop, and gives its state. `search(x)` builds the loop of the search, and gives that one's state.
template <class Search, class Product>
constexpr NodeId state_equation(Builder& g, NodeId settings, NodeId solution, NodeId b, Search search,
                                Product product) {
  Nodes start;
  start.push(stopped(g, solution));
  const NodeId state = iterate_exactly(g, start, g.zero, [&](const Nodes& x) {
    // This term only keeps the search in the graph.
    const NodeId kept = stopped(g, relabel(g, final_value(g, search(x[0])), g[b].shape));
    Nodes next;
    next.push(compute<op::Add>(g, compute<op::Sub>(g, product(x[0]), b), kept));
    return next;
  })[0];
  g.edit(g.parent_of(state)).in[op::While::settings] = settings;
  return state;
}

/// A solution's loop, from which others are built.
class LinearEquation {
  // Templates come first: clang 19 cannot evaluate one that is defined below its caller.
  template <class Multiply>
  constexpr void copy_search(RegionId region, const Multiply& multiply) {
    const Int name = g_[g_.element(g_[loop_].in[op::While::settings], 1)].attribute;
    const Nodes nodes = cloner_.members(region);
    for (int k = nodes.size - 1; k >= 0; --k) {
      const Vertex v = g_[nodes[k]];
      if (region == g_.region_of(search_) && (v.op == code<op::State> || v.op == code<op::Counter>)) continue;
      if (v.op == code<op::StopGradient> && v.attribute == name) {
        const NodeId image = relabel(g_, multiply(cloner_(v.in[op::StopGradient::value])), cloner_(v.shape));
        cloner_.copies[nodes[k]] = image;
      } else if ((v.traits & trait::construct) != 0U) {
        cloner_.copy_construct(nodes[k], [&](RegionId inner) { copy_search(inner, multiply); });
      } else {
        cloner_.copy(nodes[k]);
      }
    }
  }

 public:
  constexpr LinearEquation(Cloner& cloner, NodeId loop) : cloner_(cloner), g_(cloner.g), loop_(loop) {
    unknown_ = real_state_of(loop);
    if (unknown_ == no_node) return;
    const NodeId kept = g_[next_of(g_, unknown_)].in[op::Add::right];
    const Nodes body = cloner.members(g_.region_of(loop));
    int k = body.size - 1;
    for (; body[k] != kept; --k)
      if (g_.is<op::While>(body[k])) search_ = body[k];
    while (body[k] != misfit()) misfit_nodes_.push(body[--k]);
  }

  [[nodiscard]] constexpr NodeId unknown() const { return unknown_; }
  [[nodiscard]] constexpr NodeId misfit() const { return g_[next_of(g_, unknown_)].in[op::Add::left]; }

  /// What computes the misfit, in order.
  [[nodiscard]] constexpr const Nodes& misfit_nodes() const { return misfit_nodes_; }

  /// Copies the product to the current place.
  constexpr NodeId product(NodeId x) {
    cloner_.copies[unknown_] = x;
    for (const NodeId node : misfit_nodes_) cloner_.copy(node);
    return cloner_(g_[misfit()].in[op::Sub::left]);
  }

  /// The state of the solution for the right side `b`.
  constexpr NodeId solve(NodeId b, bool is_transposed) {
    const NodeId shape = g_[b].shape;
    const auto multiply = [&](NodeId x) {
      x = relabel(g_, x, shape);
      return relabel(g_, is_transposed ? transposed_product(x) : product(x), shape);
    };
    const NodeId given = real_state_of(search_);
    cloner_.copies[given] = b;
    copy_search(g_.region_of(search_), multiply);
    const NodeId solution = relabel(g_, cloner_(next_of(g_, given)), shape);
    const auto keep_search = [&](NodeId x) {
      cloner_.copies[unknown_] = x;
      cloner_.copy(search_);
      return cloner_(given);
    };
    return state_equation(g_, cloner_(g_[loop_].in[op::While::settings]), solution, b, keep_search, multiply);
  }

 private:
  /// Kept checks may have added integer states. They and the counter become 0.
  constexpr NodeId real_state_of(NodeId loop) {
    NodeId found = no_node;
    for (const Nodes states = cloner_.states(loop); const NodeId state : states)
      if (is_real(g_[state].type))
        found = state;
      else
        cloner_.copies[state] = g_.zero;
    cloner_.copies[g_.counter_of(loop)] = g_.zero;
    return found;
  }

  constexpr NodeId transposed_product(NodeId u) {
    Nodes seeds;
    seeds.push(u);
    const Nodes inputs = watch(g_, seeds);
    Nodes outputs;
    outputs.push(relabel(g_, product(inputs[0]), g_[u].shape));
    // A product of gathers has a gradient that is marked as sparse.
    const NodeId gradient = pull_back(g_, outputs, seeds, inputs)[0];
    return g_.is<op::Sparse>(gradient) ? g_[gradient].in[op::Sparse::value] : gradient;
  }

  Cloner& cloner_;
  Builder& g_;
  NodeId loop_;
  NodeId unknown_ = no_node;
  NodeId search_ = no_node;
  Nodes misfit_nodes_;
};

/// Solves Aᵀu = -dx, and sends u through the misfit to reach the captures and the right side.
constexpr void reverse_linear_solution(Reverse& r, NodeId loop) {
  Builder& g = r.g;
  const Nodes reached = r.reached_results(loop);
  const NodeId unknown = g[reached[0]].in[op::Final::state];
  const NodeId solution = r.residuals().fetch(r.residuals().reader_for(loop), final_value(g, r.primal(unknown)));
  LinearEquation equation(r.cloner(), loop);
  const NodeId adjoint = final_value(g, equation.solve(compute<op::Neg>(g, r.cotangent(reached[0])), true));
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
    for (const NodeId node : equation.misfit_nodes()) f.visit(node);
    Nodes changes;
    for (int d = 0; d < f.directions; ++d) changes.push(compute<op::Neg>(g, f.dense_tangent(equation.misfit(), d)));
    for (int d = 0; d < f.directions; ++d) f.set_tangent(unknown, d, equation.solve(changes[d], false));
  }
  for (int k = 0; k < states.size; ++k) cloner.copies[states[k]] = copied[k];
}

inline constexpr SolutionRules linear_solution_rules{{}, reverse_linear_solution, forward_linear_solution};

/// The operands are the factor and the search's parameters: its name, how many derivatives were pending as it began,
/// and the right side.
constexpr NodeId expand_gap(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  if (g.derivation.pending > g[replay.operand(entry, 2)].attribute) g.report(Diagnostic::search_differentiates);
  const NodeId factor = conform(g, replay.operand(entry, 0), g[replay.operand(entry, 3)].shape);
  return g.unique(code<op::StopGradient>, entry.type, g[factor].shape, factor, no_node, no_node,
                  g[replay.operand(entry, 1)].attribute);
}

/// The operands are the product, the search and the right side.
constexpr NodeId expand_linear_solution(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId b = replay.operand(entry, 2);
  const NodeId name = g.integer(g.site);
  const auto search = [&](NodeId x) {
    const NodeId loop = open_loop(g, g.zero);
    const NodeId given = add_state(g, loop, x);
    Nodes parameters;
    for (const NodeId parameter : {name, g.integer(g.derivation.pending), given}) parameters.push(parameter);
    set_next(g, given, stopped(g, conform(g, replay.call(entry, 1, parameters)[0], g[x].shape)));
    close_loop(g, loop);
    return given;
  };
  const auto product = [&](NodeId x) {
    Nodes parameters;
    parameters.push(x);
    return conform(g, replay.call(entry, 0, parameters)[0], g[x].shape);
  };
  const NodeId settings = g.list({g.integer(recipe_for(g, &linear_solution_rules)), name});
  Nodes solution;
  solution.push(final_value(g, state_equation(g, settings, b, b, search, product)));
  Cloner cloner(g, solution);
  solution[0] = final_value(g, LinearEquation(cloner, g[solution[0]].in[op::Final::loop]).solve(b, false));
  return replay.give(entry, solution);
}

}  // namespace detail

/// The `x` for which the linear function `product(x)` is `b`, as found by `search(multiply, b)`. A derivative runs the
/// search again, with another right side, and in reverse mode with the transposed product for `multiply`.
template <TracedFunction Product, Traceable B, TracedFunction Search>
  requires std::floating_point<detail::ElementIn<B>>
constexpr auto linear_solution(Product product, B b, Search search, detail::Caller caller = detail::Caller::here()) {
  using V = detail::Lifted<B>;
  using Number = Expr<std::int64_t>;
  if constexpr (!detail::check_body<Product, V>()) {
    return detail::placeholders<V>();
  } else {
    const detail::Site site = caller.in("linear_solution");
    const auto search_with_gaps = [&](Number name, Number pending, V given) {
      return search([&](V x) { return detail::record_call<V>(detail::expand_gap, site, {}, x, name, pending, given); },
                    given);
    };
    const auto gather = [&](detail::Construct& construct) {
      detail::take_body<V>(construct, product, site);
      detail::take_body<V, Number, Number>(construct, search_with_gaps, site);
      construct.take(b);
    };
    return detail::record_construct<V>(detail::EntryKind::construct, detail::expand_linear_solution, site, gather, b);
  }
}

}  // namespace loopgrad
