// Copies what the outputs need into a new graph, which folds, shares and hoists as it is built.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/ir/frozen.hpp>
#include <loopgrad/passes/cores.hpp>
#include <loopgrad/passes/loop_inversion.hpp>

namespace loopgrad::detail {

/// Drops what only derivatives need.
constexpr void strip(Vertex& v) {
  const Id value = v.op == code<op::CustomResult> ? v.second : v.first;
  switch (v.op) {
    case code<op::CustomResult>:
    case code<op::StopGradient>:
    case code<op::Sparse>:
    case code<op::LogDet>:
    case code<op::Norm>:
      v.op = code<op::Identity>, v.first = value, v.second = v.third = 0;
      break;
    case code<op::Solve>:
    case code<op::SolveTriangular>:
    case code<op::While>:
      v.third = 0;
      break;
    default:
      break;
  }
}

constexpr int stack_count(const Graph& g, const Vector<Id>& outputs) {
  if (g.regions.size == 1) return 0;
  const Vector<bool> live = live_nodes(g.nodes.items, g.nodes.size, outputs.items, outputs.size);
  int count = 0;
  for (Id node = 1; node < g.nodes.size; ++node)
    count += live.items[node] && g.nodes.items[node].op == code<op::Stack> ? 1 : 0;
  return count;
}

constexpr FrozenGraph copied(const FrozenGraph& derived, Cloner& cloner) {
  Graph& g = cloner.g;
  cloner.copy_region(0);
  const Vector<Id> outputs = derived.output_list();
  for (Id& output : outputs) {
    const Id value = cloner(output);
    const bool sparse = derived.nodes.items[output].op == code<op::Sparse>;
    output = sparse ? g.make(code<op::Sparse>, g[value].type, g[value].shape, value) : value;
  }
  FrozenGraph simple = freeze(g, outputs);
  simple.stacks = stack_count(g, outputs);
  return simple;
}

constexpr FrozenGraph simplified(const FrozenGraph& derived) {
  Vector<Vertex> nodes;
  nodes.append(derived.nodes.items, derived.nodes.size);
  bool is_used[code<op::Block>]{};
  for (int k = 0; k < nodes.size; ++k)
    if (is_used[nodes.items[k].op] = true; nodes.items[k].op < code<op::CheckIndex>) strip(nodes.items[k]);
  Vector<Id> roots = derived.output_list();
  for (const CoreFamily& family : core_families)
    if (is_used[family.slope]) CoreSharing(nodes, roots, family).run(derived.regions.size > 1);

  Graph g = derived.successor();
  if (derived.regions.size == 1) {
    Cloner cloner(g, nodes.items, nodes.size, derived.regions.items, roots);
    return copied(derived, cloner);
  }
  const Graph from = derived.thawed();
  LoopInversion inversion(g, from, nodes, roots);
  return copied(derived, inversion);
}

}  // namespace loopgrad::detail
