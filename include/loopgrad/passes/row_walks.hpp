// Finds the loops that gathers, scatters and their gradients are made of, so that FuseRows can treat each as one
// operation on rows. Such a loop is a walk: it is short, has one result, and trip k meets row k of its tensors.
#pragma once

#include <loopgrad/ir/regions.hpp>
#include <loopgrad/passes/aliases.hpp>

namespace loopgrad::detail {

/// A walk is known by its result, a `Stack` or a `Final`.
class RowWalks {
 public:
  constexpr RowWalks(const Graph& graph, const ByNode<bool>& live)
      : g_(graph), live_(live), row_indices_(graph.nodes.size) {}

  /// Notes whether `loop` is a walk, given the live node that follows it.
  constexpr bool recognise(NodeId loop, NodeId result) {
    constexpr int most_nodes = 16;
    if (!g_.is<op::While>(loop) || !is_counted(g_, loop) || g_[result].shape == no_axes) return false;
    if (const Nodes results = results_of(g_, live_, loop); results.size != 1 || results[0] != result) return false;
    NodeId index = g_.counter_of(loop);
    int count = 0;
    for (const Nodes body = body_of(result); const NodeId node : body) {
      if (++count > most_nodes || !suits_a_walk(node, result)) return false;
      if (g_.is<op::Final>(result) && is_undone_trip(g_, node, loop)) index = node;
    }
    if (g_.is<op::Stack>(result) && g_[result].attribute != stack_of_rows) return false;
    row_indices_[result] = index;
    return true;
  }

  [[nodiscard]] constexpr bool includes(NodeId node) const { return row_indices_.items[node] != no_node; }
  [[nodiscard]] constexpr NodeId loop_of(NodeId walk) const { return g_[walk].in[AnyProjection::producer]; }
  [[nodiscard]] constexpr NodeId count_of(NodeId walk) const { return g_[loop_of(walk)].in[op::While::count]; }

  /// The counter, or what counts down.
  [[nodiscard]] constexpr NodeId row_index_of(NodeId walk) const { return row_indices_.items[walk]; }

  /// Of a `Final`: the one addition that each trip makes, and the tensor that they start from.
  [[nodiscard]] constexpr NodeId addition_of(NodeId walk) const { return next_of(g_, g_[walk].in[op::Final::state]); }
  [[nodiscard]] constexpr NodeId start_of(NodeId walk) const { return initial_of(g_, g_[walk].in[op::Final::state]); }

  /// The live nodes, last first.
  [[nodiscard]] constexpr Nodes body_of(NodeId walk) const {
    Nodes body;
    for (const Nodes all = g_.members(g_.region_of(loop_of(walk))); const NodeId node : all)
      if (live_[node] && !g_.is<op::Counter>(node)) body.push(node);
    return body;
  }

  /// Whether a view or an addition in the walk stays in the trip's own row.
  [[nodiscard]] constexpr bool meets_own_row(NodeId walk, NodeId node) const {
    if (!g_.is<op::View>(node) && !g_.is<op::AddInto>(node)) return false;
    const IndexMap map = map_of(g_, node);
    return map.rank > 0 && map.driver[0] == IndexMap::fixed && map.start[0] == row_index_of(walk) && !map.gather;
  }

  /// Whether the walk looks up rows of a table that a node up to `last` changes in place. Moving it past that node, or
  /// into one loop with it, would cost a copy of the table.
  [[nodiscard]] constexpr bool reads_before_a_change(NodeId walk, NodeId last) const {
    for (const Nodes body = body_of(walk); const NodeId node : body) {
      if (!g_.is<op::View>(node) || meets_own_row(walk, node)) continue;
      const NodeId table = g_[node].in[op::View::base];
      for (const NodeId change : {g_[table].overwriter, g_[owner_of(g_, table)].overwriter})
        if (change > node && change <= last) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] constexpr bool suits_a_walk(NodeId node, NodeId result) const {
    const NodeId state = g_.is<op::Final>(result) ? g_[result].in[op::Final::state] : no_node;
    const Vertex& v = g_[node];
    if (v.op == code<op::State>) return node == state && g_.is<op::AddInto>(next_of(g_, state));
    if (v.op == code<op::AddInto>)
      return state != no_node && node == next_of(g_, state) && v.in[op::AddInto::base] == state &&
             v.in[op::AddInto::value] != state && !is_fresh(v);
    const bool reads_the_sum = state != no_node && (v.in[0] == state || v.in[1] == state || v.in[2] == state);
    return !reads_the_sum &&
           (v.op == code<op::View> || (g_.has(node, trait::elementwise) && !g_.has(node, trait::pinned)));
  }

  const Graph& g_;
  const ByNode<bool>& live_;
  ByNode<NodeId> row_indices_;
};

}  // namespace loopgrad::detail
