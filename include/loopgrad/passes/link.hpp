// Link: calls the two halves of each unit's derivative in place of the whole. The early half also stands for the call
// of the unit itself on the same operands, so that its work is done once.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/passes/halves.hpp>

namespace loopgrad::detail {

/// How the derivative with this recipe is cut.
struct KnownCut {
  int recipe;
  const Bundle* bundles;
  const Form* forms;
};

class Linker {
 public:
  constexpr Linker(Builder& graph, const Graph& source, const KnownCut* cuts)
      : g_(graph),
        from_(source),
        to_(graph, source),
        cuts_(cuts),
        next_(source.nodes.size),
        derivatives_(source.nodes.size) {
    for (NodeId node{source.nodes.size - 1}; node > 0; --node)
      if (source.nodes.items[node].op == code<op::Unit> && to_.live[node] &&
          is_derivative(source, recipe_of(source, node))) {
        NodeId& first = derivatives_[newest_operand(node)];
        next_[node] = first;
        first = node;
      }
  }

  constexpr void run() {
    copy_region(root_region);
    for (const NodeId output : from_.outputs) g_.outputs.push(to_(output));
  }

 private:
  /// The operands of the unit itself, which come first.
  [[nodiscard]] constexpr Nodes early_operands(NodeId call) const {
    Nodes operands = operands_for_callee(from_, call);
    operands.size = callee_of(from_, recipe_of(from_, call)).operand_count;
    return operands;
  }

  [[nodiscard]] constexpr NodeId newest_operand(NodeId call) const {
    NodeId newest = no_node;
    for (const Nodes operands = early_operands(call); const NodeId operand : operands)
      newest = operand > newest ? operand : newest;
    return newest;
  }

  [[nodiscard]] constexpr bool is_part_of_one_operation(RegionId region) const {
    const RegionKind kind = from_.regions[region].kind;
    return from_.is_loop(region) && kind != RegionKind::loop && kind != RegionKind::fixed_point;
  }

  /// Where the early half of a derivative goes: out of the loops over a Jacobian's rows or columns.
  [[nodiscard]] constexpr RegionId early_region(NodeId call) const {
    RegionId limit = root_region;
    for (const Nodes operands = early_operands(call); const NodeId operand : operands)
      limit = from_[operand].region > limit ? from_[operand].region : limit;
    RegionId region = from_[call].region;
    while (region > limit && is_part_of_one_operation(region)) region = from_.regions[region].parent;
    return region;
  }

  /// A derivative whose early half does the work of `call`, or none.
  [[nodiscard]] constexpr NodeId partner_of(NodeId call) const {
    const Nodes operands = early_operands(call);
    for (NodeId other = derivatives_[newest_operand(call)]; other != no_node; other = next_[other]) {
      if (from_.words[recipe_of(from_, other) + Recipe::function] !=
          from_.words[recipe_of(from_, call) + Recipe::function])
        continue;
      const Nodes others = early_operands(other);
      int same = 0;
      while (same < operands.size && operands[same] == others[same]) ++same;
      if (same == operands.size && early_region(other) == from_[call].region) return other;
    }
    return no_node;
  }

  constexpr int recipe_of_half(int whole, Half half) {
    Table<Int> words = copy_of_recipe(from_, whole);
    words[Recipe::half] = half;
    return recipe_for(g_, words);
  }

  constexpr NodeId size_of(const KnownCut& cut, const Bundle& bundle, const Nodes& integers) {
    NodeId size = g_.integer(bundle.static_size);
    for (int k = 0; k < bundle.tensors && integers.size > 0; ++k)
      if (const NodeId shape = g_.list(shape_from(g_, cut.forms[bundle.first_form + k], integers));
          !g_.is_static(shape))
        size = compute<op::Add>(g_, size, element_count(g_, g_.unpack(shape)));
    return size;
  }

  constexpr NodeId call_early_half(NodeId derivative) {
    const int recipe = recipe_of(from_, derivative);
    const KnownCut* cut = cuts_;
    while (cut->recipe != recipe) ++cut;
    Nodes operands = early_operands(derivative);
    for (NodeId& operand : operands) operand = to_(operand);
    const Nodes integers = integers_among(g_, operands);
    Nodes blanks = blank_results(g_, callee_of(from_, recipe), operands);
    for (int k = 0; k < type_count; ++k)
      if (cut->bundles[k].is_used)
        blanks.push(blank_result(g_, static_cast<Type>(k), g_.list({size_of(*cut, cut->bundles[k], integers)})));
    return call_callee(g_, code<op::Unit>, recipe_of_half(recipe, early_half), blanks, operands);
  }

  constexpr NodeId call_halves(NodeId call) {
    const RegionId here = g_.current;
    for (int out = from_.regions[from_[call].region].depth - from_.regions[early_region(call)].depth; out > 0; --out)
      g_.current = g_.regions[g_.current].parent;
    const Nodes early = results_of_call(g_, call_early_half(call));
    g_.current = here;

    const int recipe = recipe_of(from_, call);
    const int value_count = callee_of(from_, recipe).result_count;
    Nodes operands = operands_for_callee(from_, call);
    for (NodeId& operand : operands) operand = to_(operand);
    operands.append(early.items + value_count, early.size - value_count);
    const Nodes blanks = g_.elements(to_(from_[call].in[AnyCall::overwritten]));
    return call_callee(g_, code<op::Unit>, recipe_of_half(recipe, late_half), blanks, operands);
  }

  constexpr NodeId linked_call(NodeId call) {
    if (is_derivative(from_, recipe_of(from_, call))) return to_.follow_call(call, call_halves(call));
    const NodeId partner = partner_of(call);
    return partner != no_node ? to_.follow_call(call, call_early_half(partner)) : to_.copy(call);
  }

  constexpr void copy_region(RegionId region) {
    const Nodes nodes = to_.members(region);
    for (int k = nodes.size - 1; k >= 0; --k) {
      const NodeId node = nodes.items[k];
      const Vertex& v = from_.nodes.items[node];
      g_.site = v.site;
      if (v.op == code<op::Unit>)
        to_.copies.items[node] = linked_call(node);
      else if ((v.traits & trait::construct) != 0U)
        to_.copy_construct(node, [this](RegionId inner) { copy_region(inner); });
      else
        to_.copy(node);
    }
  }

  Builder& g_;
  const Graph& from_;
  Cloner to_;
  const KnownCut* cuts_;
  ByNode<NodeId> next_;
  ByNode<NodeId> derivatives_;  // lists of them, by their newest early operand
};

constexpr Builder linked(const Graph& from, const KnownCut* cuts) {
  Builder g = Builder::successor_of(from);
  Linker(g, from, cuts).run();
  return g;
}

}  // namespace loopgrad::detail
