// Builds the graph of a unit's derivative from its recording and the steps of a recipe.
#pragma once

#include <loopgrad/derive/unit_rules.hpp>
#include <loopgrad/trace/replay.hpp>

namespace loopgrad::detail {

/// The graph's outputs are the results of the unit itself, and then those of the last step.
class UnitDerivative {
 public:
  constexpr UnitDerivative(Builder& graph, const FrozenRecording& recording, const Callee& unit, const Int* words,
                           int length)
      : g_(graph), recording_(recording), unit_(unit), replay_(graph, recording), counts_(recording.inputs) {
    for (int k = 0; k < length; k += Step{words + k}.length()) steps_.push({words + k});
  }

  constexpr void build() {
    const Nodes results = differentiated(steps_.size, inputs());
    g_.outputs.append(values_.items, values_.size);
    g_.outputs.append(results.items, results.size);
  }

 private:
  using Step = DerivativeStep;

  constexpr NodeId new_input(Type type, NodeId shape) {
    const int place = counts_.add(shape == no_axes ? Storage::input_scalar : Storage::input_tensor, type);
    return g_.make(code<op::Input>, type, shape, no_node, no_node, no_node, place);
  }

  /// All the operands, in the order in which a call lists them.
  constexpr Nodes inputs() {
    Nodes arguments;
    for (int k = 1; k <= unit_.argument_count; ++k) {
      g_.site = k;
      arguments.push(recording_.entries[k].expand(replay_, recording_.entries[k]));
    }
    Nodes operands = with_extents(g_, unit_, arguments);
    Nodes results = blank_results(g_, unit_, operands);
    for (const Step step : steps_) {
      for (int k = 0; k < step.operand_count() && step.is_forward(); ++k)
        if (step.of_operand(k) != Step::unused) operands.push(new_input(g_[operands[k]].type, g_[operands[k]].shape));
      for (int k = 0; k < step.result_count() && !step.is_forward(); ++k) {
        if (step.of_result(k) != Step::unused) operands.push(new_input(g_[results[k]].type, g_[results[k]].shape));
        if (step.of_result(k) == Step::with_mask) operands.push(new_input(Type::boolean, g_[results[k]].shape));
        if (step.of_result(k) == Step::with_gate) operands.push(new_input(Type::boolean, no_axes));
      }
      const Nodes next = blank_results(g_, step, operands, results);
      results.size = 0;
      results.append(next.items, next.size);
    }
    return operands;
  }

  constexpr Nodes replayed(const Nodes& operands) {
    for (int k = 0, operand = 0; k < unit_.argument_count; ++k) {
      replay_.set(1 + k, operands[operand++]);
      for (int axis = 0; axis < unit_.arguments[k].rank; ++axis)
        operand += unit_.arguments[k].extents[axis] < 0 ? 1 : 0;
    }
    replay_.run(1 + unit_.argument_count, recording_.entries.size);
    Nodes results;
    for (int k = 0; k < recording_.outputs.size; ++k) results.push(replay_.value(recording_.outputs[k]));
    values_.append(results.items, results.size);
    return results;
  }

  /// The results after `order` steps.
  constexpr Nodes differentiated(int order, const Nodes& operands) {
    if (order == 0) return replayed(operands);
    const Step step = steps_[order - 1];
    Nodes inputs;
    Nodes inner;
    for (int k = 0; k < step.operand_count(); ++k) {
      inner.push(step.of_operand(k) == Step::unused ? operands[k] : fresh_identity(g_, operands[k]));
      if (step.of_operand(k) != Step::unused) inputs.push(inner[k]);
      // An input's own gradient forgets its mask, so it is read through a cast that changes nothing.
      if (step.of_operand(k) == Step::with_mask)
        inner[k] = g_.unique(code<op::Cast>, g_[inner[k]].type, g_[inner[k]].shape, inner[k]);
    }
    const NodeId first_node{g_.nodes.size};
    ++g_.derivation.pending;
    const Nodes results = differentiated(order - 1, inner);
    --g_.derivation.pending;
    if (step.is_forward()) return tangents(step, operands, inputs, results, first_node);
    return gradients(step, operands, inner, inputs, results);
  }

  constexpr Nodes tangents(Step step, const Nodes& operands, const Nodes& inputs, const Nodes& results,
                           NodeId first_node) {
    Nodes wanted;
    for (int k = 0; k < results.size; ++k)
      if (step.of_result(k) != Step::unused) wanted.push(results[k]);
    Forward forward(g_, wanted, inputs, 1);
    for (int k = 0; k < inputs.size; ++k) forward.set_tangent(inputs[k], 0, operands[step.operand_count() + k]);
    if (step.has_structural_zeros()) forward.mask_seeds(inputs);
    forward.visit_region(root_region, first_node);
    for (NodeId& value : values_) value = forward.primal(value);
    for (NodeId& result : wanted) result = forward.dense_tangent(result, 0);
    return wanted;
  }

  /// `operand` in the shape of `result`, which may be a scalar.
  constexpr NodeId shaped_like(NodeId operand, NodeId result) {
    return g_[result].shape == no_axes ? reshape(g_, operand, no_axes) : relabel(g_, operand, g_[result].shape);
  }

  constexpr Nodes gradients(Step step, const Nodes& operands, const Nodes& inner, const Nodes& inputs,
                            const Nodes& results) {
    Nodes seeded;
    Nodes seeds;
    for (int k = 0, next = step.operand_count(); k < results.size; ++k) {
      if (step.of_result(k) == Step::unused) continue;
      seeds.push(shaped_like(operands[next++], results[k]));
      seeded.push(results[k]);
      if (step.of_result(k) == Step::used) continue;
      const NodeId mask =
          step.of_result(k) == Step::with_gate ? operands[next] : shaped_like(operands[next], results[k]);
      seeded[seeded.size - 1] = select(g_, mask, results[k], g_.constant(g_[results[k]].type, 0));
      ++next;
    }
    Reverse reverse(g_, seeded, inputs, step.has_structural_zeros() ? SeedZeros::structural : SeedZeros::numbers);
    for (int k = 0; k < seeds.size; ++k) reverse.seed(seeded[k], seeds[k]);
    reverse.visit_region(root_region);

    Nodes found;
    for (int k = 0, next = 0; k < step.operand_count(); ++k) {
      if (step.of_operand(k) != Step::unused) found.push(reverse.cotangent(inputs[next++]));
      if (step.of_operand(k) == Step::with_mask)
        found.push(relabel(g_, where_reached(g_, reverse.adjoint(inner[k])), g_[inner[k]].shape));
    }
    return found;
  }

  Builder& g_;
  const FrozenRecording& recording_;
  const Callee& unit_;
  Replay replay_;
  SlotCounts counts_;
  Table<Step> steps_;
  Nodes values_;
};

}  // namespace loopgrad::detail
