// A sparse value is a table that is 0 but in some rows. In the graph it is an ordinary tensor, made by adding those
// rows to zeros, and carries a mark. Work on it goes through its rows, and passes/row_storage.hpp then stores no
// others.
#pragma once

#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

/// Rows of a table, and the distinct indices at which they stand.
struct RowSet {
  NodeId ids;
  NodeId rows;
};

/// Whether `node` is its base under other names for the extents.
constexpr bool is_relabelling(const Graph& g, NodeId node) {
  return g.is<op::View>(node) && is_whole(g[node]) && map_of(g, node).keeps_axes(g.rank_of(node));
}

/// It does not see through an `Identity`, since a derivative by a sparse value is not sparse.
constexpr bool is_sparse_value(const Graph& g, NodeId node) {
  while (is_relabelling(g, node)) node = g[node].in[op::View::base];
  return g.is<op::Sparse>(node) || g.is<op::SparseValue>(node);
}

/// Marks `table`, and notes its rows if they are at hand.
constexpr NodeId as_sparse_value(Builder& g, NodeId table, RowSet known = {}) {
  if (is_sparse_value(g, table) && known.ids == no_node) return table;
  ++g.derivation.sparse_values;
  return g.make(code<op::SparseValue>, g[table].type, g[table].shape, table, known.ids, known.rows);
}

constexpr NodeId without_sparse_mark(const Graph& g, NodeId node) {
  return g.is<op::SparseValue>(node) ? g[node].in[op::SparseValue::value] : node;
}

constexpr IndexMap map_of_row(Builder& g, NodeId table, NodeId ids, NodeId position, bool is_sparse) {
  IndexMap map = row_map(g.rank_of(table), row(g, ids, position));
  map.gather = is_sparse;
  return map;
}

/// The rows of any table at `ids`, which are in range.
constexpr NodeId rows_at(Builder& g, NodeId table, NodeId ids) {
  return stack_rows(g, g.extent(ids, 0), [&](NodeId k) {
    return view(g, table, map_of_row(g, table, ids, k, is_sparse_value(g, table)), g.tail(g[table].shape));
  });
}

/// The rows of a sparse value. If it has to be stored whole after all, they are all of its rows.
constexpr RowSet rows_of(Builder& g, NodeId value) {
  if (const Vertex& v = g[value]; v.op == code<op::SparseValue> && v.in[op::SparseValue::ids] != no_node)
    return {v.in[op::SparseValue::ids], v.in[op::SparseValue::rows]};
  const NodeId count = g.make(code<op::RowCount>, Type::int64, no_axes, g.extent(value, 0), value);
  const NodeId all = iota(g, count);
  const NodeId ids = g.make(code<op::RowIds>, Type::int64, g[all].shape, all, value);
  return {ids, rows_at(g, value, ids)};
}

/// `table` with `added` added to it, in place if nothing needs it as it was.
constexpr NodeId with_rows_added(Builder& g, NodeId table, RowSet added, bool is_sparse) {
  const NodeId loop = open_loop(g, g.extent(added.ids, 0), RegionKind::internal_loop);
  const NodeId state = add_state(g, loop, table);
  const IndexMap map = map_of_row(g, table, added.ids, g.counter_of(loop), is_sparse);
  set_next(g, state, update(g, code<op::AddInto>, state, map, row(g, added.rows, g.counter_of(loop))));
  close_loop(g, loop);
  return final_value(g, state);
}

constexpr NodeId sparse_value(Builder& g, NodeId shape, RowSet set) {
  return as_sparse_value(g, with_rows_added(g, zeros(g, g[set.rows].type, shape), set, true), set);
}

constexpr bool is_all_zeros(Builder& g, NodeId node) {
  return g[node].shape != no_axes && is_real(g[node].type) && g.is_number(without_broadcast(g, node), 0);
}

/// A sparse value as it is, and zeros as a sparse value with no rows.
constexpr NodeId sparse_or_empty(Builder& g, NodeId node) {
  return is_sparse_value(g, node) ? node : zeros_like(g, node);
}

/// What a sum or a norm of all of `x` depends on.
constexpr NodeId nonzero_part(Builder& g, NodeId x, int axis) {
  return axis == every_axis && is_sparse_value(g, x) ? rows_of(g, x).rows : x;
}

}  // namespace loopgrad::detail
