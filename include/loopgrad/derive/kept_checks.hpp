// A check runs only if something reads it, and a derivative need not read all that the value does. Those of the
// value's checks that would be lost become a guard on the derivative.
#pragma once

#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/trace/replay.hpp>

namespace loopgrad::detail {

/// A check of extents, indices or a divisor. The others limit a loop, which need not run at all.
constexpr bool is_check_of_input(int operation) {
  return has_trait(operation, trait::throws) && has_trait(operation, trait::elementwise) &&
         operation != code<op::CheckLimit> && operation != code<op::CheckCheckpoints>;
}

class LostChecks {
 public:
  /// `repeats` gives the node that does the work of an older one again in the derivative, or 0.
  constexpr LostChecks(Graph& graph, const Vector<Id>& values, const Vector<Id>& kept, const Vector<Id>& repeats)
      : g_(graph),
        is_needed_(live_nodes(graph.nodes.items, graph.nodes.size, values.items, values.size)),
        is_kept_(live_nodes(graph.nodes.items, graph.nodes.size, kept.items, kept.size)),
        repeats_(repeats) {}

  /// An integer that runs them all, or the constant 0.
  constexpr Id guard() {
    Id all = guard_of(g_.current);
    for (int region = g_.current; region != 0;) {
      region = g_.regions[region].parent;
      for (const Vector<Id> nodes = g_.members(region); const Id node : nodes)
        if (is_lost(node)) all = compute<op::Add>(g_, all, node);
    }
    return all;
  }

 private:
  [[nodiscard]] constexpr bool is_lost(Id node) const {
    if (node >= is_needed_.size || !is_needed_[node] || is_kept_[node] || !is_check_of_input(g_[node].op)) return false;
    return node >= repeats_.size || repeats_[node] == 0 || !is_kept_[repeats_[node]];
  }

  /// The checks are summed, so that a loop which carries them stays independent.
  constexpr Id guard_of(int region) {
    const int before = g_.enter(region);
    Id all = g_.zero;
    for (const Vector<Id> nodes = g_.members(region); const Id node : nodes) {
      if (node >= is_needed_.size || !is_needed_.items[node]) continue;
      if (is_lost(node)) all = compute<op::Add>(g_, all, node);
      if (g_.is<op::While>(node)) all = compute<op::Add>(g_, all, guard_of_loop(node));
      if (g_.is<op::Cond>(node)) {
        const Id first = guard_of(region_of(g_, node));
        all = compute<op::Add>(g_, all, merge(g_, node, first, guard_of(region_of(g_, node) + 1)));
      }
    }
    g_.current = before;
    return all;
  }

  constexpr Id guard_of_loop(Id loop) {
    const Id trip = guard_of(region_of(g_, loop));
    if (trip == g_.zero) return trip;
    const int before = g_.enter(region_of(g_, loop));
    const Id state = add_state(g_, loop, g_.zero);
    set_next(g_, state, compute<op::Add>(g_, state, trip));
    g_.current = before;
    return final_value(g_, state);
  }

  Graph& g_;
  Vector<bool> is_needed_;
  Vector<bool> is_kept_;
  const Vector<Id>& repeats_;
};

constexpr bool has_checks(const Graph& g) {
  Id node = 1;
  while (node < g.nodes.size && (OperationTable::traits[g.nodes.items[node].op] & trait::throws) == 0U) ++node;
  return node < g.nodes.size;
}

constexpr Id with_guard(Graph& g, Id value, Id guard) {
  if (!g.is<op::Sparse>(value)) return relabel(g, value, g[value].shape, guard);
  return g.make(code<op::Sparse>, g[value].type, g[value].shape, with_guard(g, g[value].first, guard));
}

/// Hands a transformation its results, so that those which are used throw whenever `values` would.
constexpr Id give_checked(Replay& replay, const Entry& entry, const Vector<Id>& values, const Vector<Id>& results,
                          const Vector<Id>& repeats = {}) {
  Graph& g = replay.g;
  if (!has_checks(g)) return replay.give(entry, results);
  Vector<Id> used;
  for (int k = 0; k < results.size; ++k)
    if (replay.is_used(entry, k)) used.push(results[k]);
  const Id guard = LostChecks(g, values, used, repeats).guard();
  Vector<Id> guarded;
  for (const Id value : results) guarded.push(guard == g.zero ? value : with_guard(g, value, guard));
  return replay.give(entry, guarded);
}

}  // namespace loopgrad::detail
