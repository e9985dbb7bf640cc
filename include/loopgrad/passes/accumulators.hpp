// Finds the sums that can be held in a cheaper form: gradients of gathers by rows, and sums of products as operands.
#pragma once

#include <loopgrad/passes/fusion.hpp>
#include <loopgrad/passes/long_sums.hpp>
#include <loopgrad/passes/tiling.hpp>

namespace loopgrad::detail {

/// Holds a sparse output by rows, if it grows from zeros by gathered rows alone and nothing else reads it on the way.
constexpr void hold_by_rows(const Graph& g, Vector<Use>& uses, Id output) {
  Vector<Id> members;
  int own_reads = 0;
  bool valid = true;
  const auto add = [&](Id node) {
    for (const Id member : members)
      if (member == node) return;
    members.push(node);
  };
  const auto follow = [&](Id node) {
    const Id owner = owner_of(g, node);
    valid = valid && g.shape_of(owner).rank == g.shape_of(output).rank && !g.is<op::Reshape>(resolved(g, node));
    ++own_reads;
    add(owner);
  };
  follow(output);
  int all_reads = 0;
  for (int k = 0; k < members.size && valid; ++k) {
    const Vertex& v = g[members[k]];
    all_reads += uses[members[k]].reads;
    switch (v.op) {
      case code<op::Zeros>:
        break;
      case code<op::AddInto>:
        valid = (v.attribute & gather_bit) != 0, follow(v.first);
        break;
      case code<op::Final>:
        add(v.second);
        break;
      case code<op::State>:
        follow(v.first), follow(v.second);
        break;
      case code<op::Merge>:
        follow(v.second), follow(v.third);
        break;
      default:
        valid = false;
    }
  }
  if (!valid || all_reads != own_reads) return;
  for (const Id member : members) uses[member].by_rows = true, uses[member].lazy = false;
}

/// Marks a state to which each trip only adds products, and those products.
constexpr void defer_products(const Graph& g, Vector<Use>& uses, Id state) {
  const Id last = owner_of(g, g[state].second);
  Id node = last;
  while (g.is<op::MatMul>(node) && g[node].third != 0 && uses[node].reads == 1 && g[node].region == g[state].region &&
         !g.is<op::Pack>(g[node].second) && g[node].shape == g[state].shape)
    node = owner_of(g, g[node].third);
  if (node != state || last == state || uses[state].reads != 1 || g.shape_of(state).rank != 2) return;
  for (node = last; node != state; node = owner_of(g, g[node].third)) uses[node].deferred = true;
  uses[state].deferred = true;
}

constexpr Uses find_uses(const FrozenGraph& graph, const Schedule& schedule) {
  Graph g = graph.thawed();
  Fusion fusion(g, schedule);
  for (int k = 0; k < schedule.steps.size; ++k)
    if (const Step& step = schedule.steps.items[k]; step.kind != StepKind::value) {
      if (step.kind == StepKind::output && g.is<op::Sparse>(step.node)) hold_by_rows(g, fusion.uses, step.node);
      if (step.kind == StepKind::start && g[step.node].shape != 0) defer_products(g, fusion.uses, step.node);
    }
  for (int region = 1; region < g.regions.size; ++region)
    if (const Id loop = g.regions[region].owner; g.is_loop(region) && schedule.live.items[loop])
      find_long_sums(g, schedule, fusion.uses, loop);
  for (Id node = graph.nodes.size - 1; node > 0; --node)
    if (g.nodes.items[node].op == code<op::AddInto> && schedule.live.items[node] && g[node].shape != 0 &&
        !fusion.uses[node].in_chain)
      find_tiling(g, fusion.uses, node);
  Uses uses;
  uses.of.fill(fusion.uses);
  uses.reads.fill(fusion.reads);
  return uses;
}

}  // namespace loopgrad::detail
