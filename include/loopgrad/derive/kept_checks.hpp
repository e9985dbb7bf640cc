// A check runs only if something reads it, and a derivative need not read all that the value does. Those of the
// value's checks that would be lost become a guard on the derivative.
#pragma once

#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/trace/replay.hpp>

namespace loopgrad::detail {

/// A check of extents, indices or a divisor. The others limit a loop, which need not run at all.
constexpr bool is_check_of_input(const Vertex& v) {
  return (v.traits & trait::check) == trait::check && v.op != code<op::CheckLimit> &&
         v.op != code<op::CheckCheckpoints>;
}

/// A check, and a node of the derivative that does its work again, or none.
struct RepeatedCheck {
  NodeId check;
  NodeId copy;
};

class LostChecks {
 public:
  constexpr LostChecks(Builder& graph, const Nodes& values, const Nodes& kept, const Table<RepeatedCheck>& repeats)
      : g_(graph), is_needed_(live_nodes(graph, values)), is_kept_(live_nodes(graph, kept)) {
    for (const RepeatedCheck& repeat : repeats)
      if (repeat.copy != no_node && is_kept_[repeat.copy]) is_kept_[repeat.check] = true;
  }

  /// An integer that runs them all, or the constant 0.
  constexpr NodeId guard() {
    NodeId all = guard_of(g_.current);
    for (RegionId region = g_.current; region != root_region;) {
      region = g_.regions[region].parent;
      for (const Nodes nodes = g_.members(region); const NodeId node : nodes)
        if (is_lost(node)) all = compute<op::Add>(g_, all, node);
    }
    return all;
  }

 private:
  [[nodiscard]] constexpr bool is_lost(NodeId node) const {
    return node < is_needed_.size && is_needed_[node] && !is_kept_[node] && is_check_of_input(g_[node]);
  }

  /// The checks are summed, so that a loop which carries them stays independent.
  constexpr NodeId guard_of(RegionId region) {
    const RegionId before = g_.enter(region);
    NodeId all = g_.zero;
    for (const Nodes nodes = g_.members(region); const NodeId node : nodes) {
      if (node >= is_needed_.size || !is_needed_.items[node]) continue;
      if (is_lost(node)) all = compute<op::Add>(g_, all, node);
      if (g_.is<op::While>(node)) all = compute<op::Add>(g_, all, guard_of_loop(node));
      if (g_.is<op::Cond>(node)) {
        const NodeId first = guard_of(g_.region_of(node));
        all = compute<op::Add>(g_, all, merge(g_, node, first, guard_of(g_.else_of(node))));
      }
    }
    g_.current = before;
    return all;
  }

  constexpr NodeId guard_of_loop(NodeId loop) {
    const NodeId trip = guard_of(g_.region_of(loop));
    if (trip == g_.zero) return trip;
    const RegionId before = g_.enter(g_.region_of(loop));
    const NodeId state = add_state(g_, loop, g_.zero);
    set_next(g_, state, compute<op::Add>(g_, state, trip));
    g_.current = before;
    return final_value(g_, state);
  }

  Builder& g_;
  ByNode<bool> is_needed_;
  ByNode<bool> is_kept_;
};

constexpr NodeId with_guard(Builder& g, NodeId value, NodeId guard) {
  if (!g.is<op::Sparse>(value)) return relabel(g, value, g[value].shape, guard);
  return marked_sparse(g, with_guard(g, g[value].in[op::Sparse::value], guard));
}

/// Hands a transformation its results, so that those which are used throw whenever `values` would.
constexpr NodeId give_checked(Replay& replay, const Entry& entry, const Nodes& values, const Nodes& results,
                              const Table<RepeatedCheck>& repeats = {}) {
  Builder& g = replay.g;
  if (first_with(g, trait::throws) == no_node) return replay.give(entry, results);
  Nodes used;
  for (int k = 0; k < results.size; ++k)
    if (replay.is_used(entry, k)) used.push(results[k]);
  const NodeId guard = LostChecks(g, values, used, repeats).guard();
  Nodes guarded;
  for (const NodeId value : results) guarded.push(guard == g.zero ? value : with_guard(g, value, guard));
  return replay.give(entry, guarded);
}

}  // namespace loopgrad::detail
