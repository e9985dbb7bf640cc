// The derivative of a call of a unit is a call of the same unit, with one more step in its recipe.
#pragma once

#include <loopgrad/derive/projections.hpp>
#include <loopgrad/ir/callee.hpp>

namespace loopgrad {
namespace detail {

class UnitGradient {
 public:
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const Differentiated call(g, node);
    Nodes operands;
    for (const NodeId operand : call.operands) operands.push(r.primal(operand));

    Table<Int> result_roles(call.results.size);
    ResultSet seeded = 0;
    ResultSet unmasked = 0;
    for (int k = 0; k < call.results.size; ++k) {
      if (!r.is_reached(call.results[k])) continue;
      seeded |= only_result(k);
      result_roles[k] = pass_gradient(r, call.results[k], operands);
      if (result_roles[k] == Step::used) unmasked |= only_result(k);
    }

    Table<Int> roles(call.operands.size);
    bool has_work = false;
    for (int k = 0; k < roles.size; ++k) {
      const Reach reach = call.reach(g, k);
      if (!r.is_active(call.operands[k]) || (reach.at_all & seeded) == 0U) continue;
      const bool needs_mask = (reach.unmasked & unmasked) == 0U && takes_mask(r, call.operands[k]);
      roles[k] = needs_mask ? Step::with_mask : Step::used;
      has_work = true;
    }
    if (has_work)
      hand_on(r, call, roles, call.derivative(g, Step::reverse, r.has_structural_zeros(), roles, result_roles),
              operands);
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int position, int direction) {
    Builder& g = f.g;
    const Differentiated call(g, node);
    Nodes operands;
    for (const NodeId operand : call.operands) operands.push(f.primal(operand));

    Table<Int> roles(call.operands.size);
    ResultSet changed = 0;
    for (int k = 0; k < roles.size; ++k) {
      const NodeId tangent = f.tangent(call.operands[k], direction);
      if (tangent == no_node || call.reach(g, k).at_all == 0U) continue;
      roles[k] = Step::used;
      changed |= call.reach(g, k).at_all;
      operands.push(tangent);
    }
    if ((changed & only_result(position)) == 0U) return no_node;

    Table<Int> result_roles(call.results.size);
    Nodes results;
    int own = 0;
    for (int k = 0; k < call.results.size; ++k) {
      results.push(f.primal(call.results[k]));
      if (!f.is_active(call.results[k]) || (changed & only_result(k)) == 0U) continue;
      result_roles[k] = Step::used;
      own += k < position ? 1 : 0;
    }
    const int recipe = call.derivative(g, Step::forward, f.has_structural_zeros(), roles, result_roles);
    const Nodes blanks = blank_results(g, call.last_step(g, recipe), operands, results);
    return result_of_call(g, call_callee(g, code<op::Unit>, recipe, blanks, operands), own);
  }

 private:
  using Step = DerivativeStep;

  struct Differentiated {
    NodeId node;
    int recipe;
    Nodes operands;
    Nodes results;

    constexpr Differentiated(const Graph& g, NodeId call)
        : node(call),
          recipe(recipe_of(g, call)),
          operands(operands_for_callee(g, call)),
          results(results_of_call(g, call)) {}

    /// Of a derivative, nothing is known but whether it can have masks.
    [[nodiscard]] constexpr Reach reach(const Graph& g, int operand) const {
      const Callee& unit = callee_of(g, recipe);
      if (!is_derivative(g, recipe)) return unit.reaches[operand];
      constexpr ResultSet all = ~ResultSet{0};
      return {all, all, unit.has_masks ? 0U : all};
    }

    /// A known recipe that gives further gradients serves as well, and spares a plan.
    constexpr int derivative(Builder& g, Step::Mode mode, bool has_structural_zeros, const Table<Int>& roles,
                             const Table<Int>& result_roles) const {
      Table<Int> words = copy_of_recipe(g, recipe);
      words.push(mode);
      words.push(roles.size);
      words.push(result_roles.size);
      // A unit takes every 0 that it is given for structural, which a further derivative would not.
      words.push(has_structural_zeros && g.derivation.pending == 0 ? 1 : 0);
      const int first_role = words.size;
      words.append(roles.items, roles.size);
      words.append(result_roles.items, result_roles.size);
      return recipe_for(g, words, first_role, mode == Step::reverse ? first_role + roles.size : 0);
    }

    /// It lasts until the next recipe is added.
    [[nodiscard]] constexpr Step last_step(const Graph& g, int derived) const {
      return {g.words.items + derived + recipe_length(g, recipe)};
    }
  };

  static constexpr bool takes_mask(const Reverse& r, NodeId operand) {
    const Graph& g = r.g;
    const NodeId value = g.resolved(operand);
    return r.takes_mask(operand) || (g.is<op::Result>(value) && g.is<op::Unit>(g[value].in[op::Result::call]));
  }

  /// Adds the gradient of `result` to `operands`, with its mask if it has one, and returns its role.
  static constexpr Int pass_gradient(Reverse& r, NodeId result, Nodes& operands) {
    operands.push(r.cotangent(result));
    const NodeId mask = r.adjoint(result).mask;
    if (mask == no_node || r.g.is_number(mask, 1)) return Step::used;
    operands.push(mask);
    return r.g[mask].shape == no_axes ? Step::with_gate : Step::with_mask;
  }

  static constexpr void hand_on(Reverse& r, const Differentiated& call, const Table<Int>& roles, int recipe,
                                const Nodes& operands) {
    Builder& g = r.g;
    const Step step = call.last_step(g, recipe);
    const Nodes blanks = blank_results(g, step, operands, call.results);
    const Nodes results = results_of_call(g, call_callee(g, code<op::Unit>, recipe, blanks, operands));
    const NodeId gate = r.gate_of(r.reached_results(call.node));
    for (int k = 0, next = 0; k < roles.size; ++k) {
      if (step.of_operand(k) == Step::unused) continue;
      const int first = next;
      next += step.of_operand(k) == Step::with_mask ? 2 : 1;
      if (roles[k] == Step::unused) continue;
      const NodeId shape = g[operands[k]].shape;
      NodeId mask = roles[k] == Step::with_mask ? reshape(g, results[first + 1], shape) : no_node;
      if (mask != no_node && gate != no_node) mask = compute<op::And>(g, mask, gate);
      r.add(call.operands[k], reshape(g, results[first], shape), mask);
    }
  }
};

}  // namespace detail

template <>
struct Gradient<op::Unit> : detail::UnitGradient {};

}  // namespace loopgrad
