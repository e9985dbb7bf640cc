// How a loop in registers keeps the sums that an inner loop adds to, which that loop must not pay for in each trip.
#pragma once

#include <loopgrad/passes/lane_analysis.hpp>

namespace loopgrad::detail {

/// An inner loop sums floats in registers for this many trips, and then adds them to memory, where they can spill.
inline constexpr Int trips_in_a_block = 32;

/// Whether `loop`, which is inside the one of `analysis`, only sums floats, and may be long.
constexpr bool sums_in_blocks(const Graph& g, const ByNode<bool>& live, const LaneAnalysis& analysis, NodeId loop) {
  for (const Nodes results = results_of(g, live, loop); const NodeId result : results)
    if (!g.is<op::Final>(result)) return false;
  bool has_scalar_sum = false;
  for (const Nodes body = g.members(g.region_of(loop)); const NodeId node : body) {
    const bool is_scalar_sum = live[node] && g.is<op::State>(node) && g[node].shape == no_axes && analysis.varies(node);
    if ((live[node] && g.has(node, trait::construct)) || (is_scalar_sum && g[node].type != Type::float32)) return false;
    has_scalar_sum = has_scalar_sum || is_scalar_sum;
  }
  return has_scalar_sum;
}

/// In a loop over all pairs, the inner loop adds what every lane has to one element of a table. Summing across lanes is
/// slow, so such a table gets a column for each lane, and the columns are summed once, at the end.
class WideSums {
 public:
  constexpr WideSums(const Graph& graph, const LaneAnalysis& analysis) : g_(graph), analysis_(analysis) {
    if (!analysis.is_in_registers()) return;
    for (const NodeId node : analysis.contents())
      if (g_.nodes.items[node].op == code<op::AddInto> && analysis.is_sum(node) && meets_each_partner(node))
        if (const NodeId state = analysis.sums().state_of(node); !states_.contains(state) && can_widen(state))
          states_.push(state);
  }

  /// Whether `node` is one of the values of such a sum.
  [[nodiscard]] constexpr bool includes(NodeId node) const {
    return states_.size > 0 && states_.contains(analysis_.sums().state_of(node));
  }

 private:
  [[nodiscard]] constexpr bool meets_each_partner(NodeId update) const {
    const Region& inner = g_.regions[g_[update].region];
    const NodeId loop = analysis_.loop();
    return g_[update].shape != no_axes && inner.counter != no_node && inner.parent == g_.region_of(loop) &&
           map_of(g_, update).start[0] == inner.counter &&
           g_[inner.owner].in[op::While::count] == g_[loop].in[op::While::count];
  }

  /// Each element must take only a few additions in a strip.
  [[nodiscard]] constexpr bool can_widen(NodeId state) const {
    const Int row_size = g_.static_size(g_.tail(g_[state].shape));
    constexpr Int longest_row = 16;
    if (row_size < 0 || row_size > longest_row) return false;
    for (const NodeId node : analysis_.contents()) {
      if (analysis_.sums().state_of(node) != state || g_.is<op::State>(node) || g_.is<op::Final>(node)) continue;
      if (!g_.is<op::AddInto>(node) || analysis_.goes_lane_by_lane(node) || is_gather(g_[node]) ||
          g_[g_[node].in[op::AddInto::value]].shape != no_axes ||
          (g_[node].region != g_[state].region && !meets_each_partner(node)))
        return false;
    }
    return true;
  }

  const Graph& g_;
  const LaneAnalysis& analysis_;
  Nodes states_;
};

}  // namespace loopgrad::detail
