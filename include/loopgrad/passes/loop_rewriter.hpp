// Copies a graph, and lets a pass build some of its loops in another way.
#pragma once

#include <loopgrad/ir/cloner.hpp>

namespace loopgrad::detail {

class LoopRewriter {
 public:
  Cloner cloner;

  constexpr LoopRewriter(Builder& g, const Graph& from) : cloner(g, from), is_given_(from.nodes.size) {}

  /// Copies a region. `replace(loop)` may build a loop itself; it then calls `give`, and returns true.
  template <class Replace>
  constexpr void copy_region(RegionId region, const Replace& replace) {
    const Nodes nodes = cloner.members(region);
    for (int k = nodes.size - 1; k >= 0; --k)
      if (const NodeId node = nodes.items[k]; (cloner.from.nodes.items[node].traits & trait::construct) == 0U) {
        if (!is_given_.items[node]) cloner.copy(node);
      } else {
        cloner.g.site = cloner.from[node].site;
        if (!cloner.from.is<op::While>(node) || !replace(node))
          cloner.copy_construct(node, [&](RegionId inner) { copy_region(inner, replace); });
      }
  }

  /// The same for the whole program.
  template <class Replace>
  constexpr void copy_all(const Replace& replace) {
    copy_region(root_region, replace);
    for (const NodeId output : cloner.from.outputs) cloner.g.outputs.push(cloner(output));
  }

  /// Copies a loop as it is, but for the loops inside it.
  template <class Replace>
  constexpr void copy_loop(NodeId loop, const Replace& replace) {
    cloner.copy_construct(loop, [&](RegionId body) { copy_region(body, replace); });
  }

  /// The live results of a loop, last first.
  [[nodiscard]] constexpr Nodes results(NodeId loop) const { return results_of(cloner.from, cloner.live, loop); }

  /// Ends `cond`, whose first branch made `values` for the `results` of `loop`, with the loop as it was written.
  constexpr void otherwise_plain(NodeId cond, NodeId loop, const Nodes& results, Nodes& values) {
    open_else(cloner.g, cond);
    cloner.copy(loop);
    for (int k = results.size - 1; k >= 0; --k) cloner.copy(results[k]);
    close_cond(cloner.g, cond);
    for (int k = 0; k < results.size; ++k) values[k] = merge(cloner.g, cond, values[k], cloner.copies[results[k]]);
  }

  /// Makes `values` stand for the `results` of a loop that was replaced.
  constexpr void give(const Nodes& results, const Nodes& values) {
    for (int k = 0; k < results.size; ++k) {
      cloner.copies[results[k]] = values[k];
      is_given_[results[k]] = true;
    }
  }

 private:
  ByNode<bool> is_given_;
};

/// Whether `suits(loop, live)` holds for any loop that the program needs.
template <class Suits>
constexpr bool any_loop(const Graph& g, const Suits& suits) {
  if (g.regions.size == 1) return false;
  const ByNode<bool> live = live_nodes(g);
  for (RegionId region{1}; region < g.regions.size; ++region)
    if (const NodeId loop = g.regions[region].owner; g.is_loop(region) && live[loop] && suits(loop, live)) return true;
  return false;
}

}  // namespace loopgrad::detail
