// Finds the tables that can be stored by rows: they grow from zeros by gathered rows, and are read only a row at a
// time. Tensors that may take over each other's memory form a family, and are stored alike.
#pragma once

#include <loopgrad/ir/sparse_values.hpp>
#include <loopgrad/passes/uses.hpp>

namespace loopgrad::detail {

class RowStorage {
 public:
  constexpr RowStorage(const Graph& graph, const Schedule& schedule) : g_(graph), families_(graph.nodes.size) {
    for (NodeId node{1}; node < g_.nodes.size; ++node)
      if (const Vertex& v = g_.nodes.items[node];
          schedule.live.items[node] && (v.shape != no_axes || (v.traits & trait::elementwise) == 0U))
        visit(node, v);
    for (const NodeId output : g_.outputs)
      if (g_.is<op::Sparse>(output))
        family_of(output).is_returned = true;
      else
        read_whole(output);
  }

  constexpr void mark(ByNode<Use>& uses) {
    for (const NodeId node : members_)
      if (is_by_rows(node)) {
        uses[node].is_by_rows = true;
        uses[node].is_lazy = false;
      }
    // A later addition may move the rows.
    for (const NodeId view : row_reads_)
      if (is_by_rows(g_[view].in[op::View::base])) uses[view].is_lazy = false;
  }

 private:
  struct Family {
    NodeId parent;
    bool is_read_whole;
    bool takes_rows;
    bool gives_rows;
    bool is_returned;
  };

  constexpr NodeId root_of(NodeId node) {
    node = g_.resolved(node);
    while (is_relabelling(g_, node)) node = g_.resolved(g_[node].in[op::View::base]);
    while (families_.items[node].parent != no_node) node = families_.items[node].parent;
    return node;
  }

  constexpr Family& family_of(NodeId node) { return families_[root_of(node)]; }

  constexpr bool is_by_rows(NodeId node) {
    const Family& family = family_of(node);
    return !family.is_read_whole && (family.is_returned || (family.takes_rows && family.gives_rows));
  }

  constexpr void read_whole(NodeId node) {
    if (g_.nodes.items[node].shape != no_axes) family_of(node).is_read_whole = true;
  }

  constexpr void join(NodeId node, NodeId other) {
    const NodeId a = root_of(node);
    const NodeId b = root_of(other);
    if (a == b) return;
    Family& older = families_[a < b ? a : b];
    Family& newer = families_[a < b ? b : a];
    newer.parent = a < b ? a : b;
    older.is_read_whole = older.is_read_whole || newer.is_read_whole;
    older.takes_rows = older.takes_rows || newer.takes_rows;
    older.gives_rows = older.gives_rows || newer.gives_rows;
  }

  /// Returns whether `node` only hands a table on, or adds a row to it.
  constexpr bool joins_a_family(NodeId node, const Vertex& v) {
    switch (v.op) {
      case code<op::Zeros>:
        return true;
      case code<op::AddInto>:
        if (!is_gather(v) || map_of(g_, node).driver[0] != IndexMap::fixed) return false;
        join(node, v.in[op::AddInto::base]);
        family_of(node).takes_rows = true;
        read_whole(v.in[op::AddInto::value]);
        return true;
      case code<op::State>:
        join(node, v.in[op::State::initial]);
        join(node, v.in[op::State::next]);
        return true;
      case code<op::Final>:
        join(node, v.in[op::Final::state]);
        return true;
      case code<op::Merge>:
        join(node, v.in[op::Merge::if_true]);
        join(node, v.in[op::Merge::if_false]);
        return true;
      default:
        return false;
    }
  }

  [[nodiscard]] constexpr bool reads_one_row(NodeId node, const Vertex& v) const {
    return v.op == code<op::View> && !is_whole(v) && g_[v.in[op::View::base]].shape != no_axes &&
           map_of(g_, node).driver[0] == IndexMap::fixed;
  }

  constexpr void visit(NodeId node, const Vertex& v) {
    if ((v.traits & trait::transparent) != 0U || is_relabelling(g_, node)) return;
    if (v.shape != no_axes && joins_a_family(node, v)) return static_cast<void>(members_.push(node));
    read_whole(node);
    if (v.op == code<op::RowCount> || v.op == code<op::RowIds>) {
      family_of(v.in[op::RowIds::table]).gives_rows = true;
    } else if (reads_one_row(node, v)) {
      family_of(v.in[op::View::base]).gives_rows = true;
      row_reads_.push(node);
    } else {
      for (const NodeId operand : v.in) read_whole(operand);
    }
  }

  const Graph& g_;
  ByNode<Family> families_;
  Nodes members_;
  Nodes row_reads_;
};

constexpr bool may_have_sparse_tables(const Graph& g) {
  for (int k = 1; k < g.nodes.size; ++k)
    if (const Vertex& v = g.nodes.items[k]; v.op == code<op::Sparse> || (v.op == code<op::AddInto> && is_gather(v)))
      return true;
  return false;
}

}  // namespace loopgrad::detail
