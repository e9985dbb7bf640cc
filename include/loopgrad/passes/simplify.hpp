// Simplify: copies what the outputs need into a new graph, which folds, shares and hoists as it is built.
#pragma once

#include <loopgrad/passes/cores.hpp>
#include <loopgrad/passes/loop_inversion.hpp>

namespace loopgrad::detail {

/// Drops the operands that only derivatives read.
constexpr void lower(Vertex& v) {
  if ((v.traits & trait::wrapper) != 0U && v.op != code<op::RowCount> && v.op != code<op::RowIds>)
    become(v, code<op::Identity>, v.in[AnyWrapper::value]);
  else if ((v.traits & trait::call) != 0U)
    v.in[AnyCall::differentiated] = no_node;
  else if (v.op == code<op::CustomResult>)
    become(v, code<op::Identity>, v.in[op::CustomResult::output]);
  else if (v.op == code<op::While>)
    v.in[op::While::settings] = no_node;
  else if (v.op == code<op::Printed>)
    retag(v, code<op::View>);
}

/// Whether `final` comes from a fixed point of no trips, whose body only derivatives read.
constexpr bool is_given_solution(const Graph& g, NodeId final) {
  const NodeId loop = g[final].in[op::Final::loop];
  return g[loop].in[op::While::count] == g.zero && kind_of_loop(g, loop) == RegionKind::fixed_point;
}

/// `derived`, lowered and with cores shared. It serves only to be copied, and may have further outputs.
constexpr Graph lowered(const Graph& derived) {
  Graph g = derived;
  g.live = {};
  bool is_used[graph_operation_count]{};
  for (int k = 1; k < g.nodes.size; ++k)
    if ((g.nodes.items[k].traits & trait::elementwise) != 0U)
      is_used[g.nodes.items[k].op] = true;
    else if (g.nodes.items[k].op == code<op::Final> && is_given_solution(g, NodeId{k}))
      become(g.nodes.items[k], code<op::Identity>, initial_of(g, g.nodes.items[k].in[op::Final::state]));
    else
      lower(g.nodes.items[k]);
  for (const CoreFamily& family : core_families)
    if (is_used[family.slope]) CoreSharing(g, family).run();
  return g;
}

constexpr Builder simplified(const Graph& derived) {
  const Graph source = lowered(derived);
  Builder g = Builder::successor_of(derived);
  LoopRewriter rewriter(g, source);
  if (source.regions.size == 1)
    rewriter.cloner.copy_region(root_region);
  else
    rewriter.copy_region(root_region, LoopInversion(rewriter));
  for (const NodeId output : derived.outputs) {
    const NodeId value = rewriter.cloner(output);
    g.outputs.push(derived.is<op::Sparse>(output) ? marked_sparse(g, value) : value);
  }
  return g;
}

/// How many values the loops of a simplified graph keep.
constexpr int stack_count(const Graph& g) {
  if (g.regions.size == 1) return 0;
  const ByNode<bool> live = live_nodes(g);
  int count = 0;
  for (int k = 1; k < g.nodes.size; ++k) count += live.items[k] && g.nodes.items[k].op == code<op::Stack> ? 1 : 0;
  return count;
}

}  // namespace loopgrad::detail
