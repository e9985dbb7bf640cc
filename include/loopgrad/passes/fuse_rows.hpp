// FuseRows: turns a chain of operations on large tensors into one loop over their rows. Reductions and broadcasts then
// fuse, and later passes can put the rows, rather than a short last axis, in the SIMD lanes.
#pragma once

#include <loopgrad/passes/row_loop.hpp>

namespace loopgrad::detail {

class RowFuser {
 public:
  constexpr RowFuser(Builder& g, const Graph& from)
      : cloner_(g, from), walks_(from, cloner_.live), readers_(from.nodes.size) {
    for (NodeId node{1}; node < from.nodes.size; ++node)
      if (cloner_.live[node])
        for (const NodeId operand : from[node].in) ++readers_[operand];
    for (const NodeId output : from.outputs) ++readers_[output];
  }

  /// Returns whether anything was fused.
  constexpr bool copy_all() {
    copy_region(root_region);
    for (const NodeId output : cloner_.from.outputs) cloner_.g.outputs.push(cloner_(output));
    return has_fused_;
  }

 private:
  constexpr void copy_region(RegionId region) {
    const Nodes nodes = cloner_.members(region);
    Nodes run;
    for (int k = nodes.size - 1; k >= 0; --k) {
      if (!cloner_.from.has(nodes[k], trait::construct)) {
        run.push(nodes[k]);
        continue;
      }
      if (k > 0 && walks_.recognise(nodes[k], nodes[k - 1])) continue;
      copy_run(run);
      run.size = 0;
      cloner_.copy_construct(nodes[k], [this](RegionId inner) { copy_region(inner); });
    }
    copy_run(run);
  }

  /// In a loop over all pairs, the outer loop can fill the SIMD lanes however short the rows are.
  [[nodiscard]] constexpr bool is_seed(NodeId node) const {
    const Graph& from = cloner_.from;
    return may_start_group(from, node) ||
           (from.regions[from[node].region].kind == RegionKind::rows && reduces_rows_of_unknown_length(from, node));
  }

  constexpr void copy_run(const Nodes& run) {
    for (const NodeId node : run)
      if (tries_left_ > 0 && is_seed(node) && try_group(run, node)) return;
    for (const NodeId node : run) {
      if (walks_.includes(node)) cloner_.copy(walks_.loop_of(node));
      cloner_.copy(node);
    }
  }

  constexpr bool try_group(const Nodes& run, NodeId seed) {
    tries_left_ -= run.size;
    const RowGroup group(cloner_, run, seed, readers_, walks_);
    if (!group.gains()) return false;
    has_fused_ = true;
    Nodes before;
    Nodes after;
    for (const NodeId node : run)
      if (!group.is_computed_inside(node)) (group.role(node) == RowRole::before ? before : after).push(node);
    copy_run(before);
    cloner_.g.site = cloner_.from[seed].site;
    RowLoop(cloner_, group, walks_).build(run);
    copy_run(after);
    return true;
  }

  Cloner cloner_;
  RowWalks walks_;
  ByNode<int> readers_;
  int tries_left_ = 600;  // nodes that may still be looked at, which bounds the steps
  bool has_fused_ = false;
};

constexpr bool has_rows_to_fuse(const Graph& g) {
  // The pass copies a graph twice in one constant expression.
  constexpr int most_nodes = 1500;
  for (int k = 1; k < g.nodes.size && g.nodes.size <= most_nodes; ++k)
    if ((g.nodes.items[k].traits & trait::update) != 0U && may_start_group(g, NodeId{k})) return true;
  return false;
}

/// The rows of a matrix of vectors have rows of their own, so it looks twice.
constexpr Builder with_rows_fused(const Graph& from) {
  Builder once = Builder::successor_of(from);
  if (!RowFuser(once, from).copy_all()) return once;
  Builder twice = Builder::successor_of(once);
  RowFuser(twice, once).copy_all();
  return twice;
}

}  // namespace loopgrad::detail
