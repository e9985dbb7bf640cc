// Finds a chain of tensor operations that can run one row at a time, so that what lies between them is never stored.
#pragma once

#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

constexpr bool is_long_extent(const Graph& g, NodeId extent) {
  constexpr Int shortest = 32;
  return !g.is<op::Constant>(extent) || g[extent].attribute >= shortest;
}

constexpr int count_long_axes(const Graph& g, NodeId shape) {
  int count = 0;
  for (; shape != no_axes; shape = g.tail(shape)) count += is_long_extent(g, g.head(shape)) ? 1 : 0;
  return count;
}

/// What a node's statement runs over.
constexpr NodeId index_space(const Graph& g, NodeId node) {
  return g[g.has(node, trait::update) ? g[node].in[AnyUpdate::value] : node].shape;
}

/// Whether `map` takes each row of its index space to the same row of its base, and to no other.
constexpr bool keeps_rows(const IndexMap& map) {
  for (int a = 1; a < map.rank; ++a)
    if (map.driver[a] == 0) return false;
  return map.rank > 0 && map.driver[0] == 0 && !map.reversed[0] && map.start[0] == Graph::zero;
}

/// Whether `node` combines smaller tensors into a larger one, as a matrix of differences does.
constexpr bool is_outer_operation(const Graph& g, NodeId node) {
  if (!g.has(node, trait::elementwise) || g.has(node, trait::costly | trait::throws)) return false;
  int stretched = 0;
  for (const NodeId operand : g[node].in) {
    if (g[operand].shape == no_axes) continue;
    if (!g.is<op::View>(operand) || !map_of(g, operand).stretches(g.rank_of(operand))) return false;
    ++stretched;
  }
  return stretched >= 2;
}

constexpr bool comes_from_outer_operation(const Graph& g, NodeId node, int depth = 5) {
  if (depth == 0 || g[node].shape == no_axes || !g.has(node, trait::elementwise)) return false;
  if (is_outer_operation(g, node)) return true;
  for (const NodeId operand : g[node].in)
    if (comes_from_outer_operation(g, operand, depth - 1)) return true;
  return false;
}

/// Whether `node` reduces an axis that is too short for SIMD, in each of many rows.
constexpr bool reduces_short_rows(const Graph& g, NodeId node) {
  constexpr Int longest = 4;
  const Shape space = g.unpack(index_space(g, node));
  const NodeId last = space[space.rank - 1];
  const IndexMap map = map_of(g, node);
  return g.is<op::Constant>(last) && g[last].attribute > 1 && g[last].attribute <= longest && keeps_rows(map) &&
         !map.drives(space.rank - 1);
}

/// Whether `node` reduces each row of a matrix whose rows may turn out to be short.
constexpr bool reduces_rows_of_unknown_length(const Graph& g, NodeId node) {
  if (!g.has(node, trait::update) || !is_real(g[node].type)) return false;
  const Shape space = g.unpack(index_space(g, node));
  return space.rank == 2 && is_long_extent(g, space[0]) && !g.is<op::Constant>(space[1]) &&
         keeps_rows(map_of(g, node)) && !map_of(g, node).drives(1);
}

/// Whether `node` is a reduction around which a group may be worth forming.
constexpr bool may_start_group(const Graph& g, NodeId node) {
  constexpr Int fits_in_cache = 16'384;
  if (!g.has(node, trait::update) || !is_real(g[node].type)) return false;
  const NodeId space = index_space(g, node);
  if (space == no_axes || g.tail(space) == no_axes || !is_long_extent(g, g.head(space))) return false;
  if (reduces_short_rows(g, node)) return true;
  return count_long_axes(g, space) >= 2 && (!g.is_static(space) || g.static_size(space) > fits_in_cache) &&
         map_of(g, node).stretches(g.unpack(space).rank) && comes_from_outer_operation(g, g[node].in[AnyUpdate::value]);
}

/// Where a node goes, beside the loop over the rows.
enum class RowRole : unsigned char {
  before,
  row,          // the loop computes it, a row in each trip
  accumulator,  // each trip adds to it
  alias,        // a view of a `row` that keeps the rows
  after,
};

/// The group around `seed` among `run`, which is nodes of one region, in order, with no construct between them.
class RowGroup {
 public:
  /// `readers` counts the readers of each node.
  constexpr RowGroup(const Graph& graph, const Nodes& run, NodeId seed, const ByNode<int>& readers)
      : g_(graph), run_(run), seed_(seed), readers_(readers), roles_(graph.nodes.size), is_excluded_(graph.nodes.size) {
    exclude_what_the_seed_needs_whole();
    assign_roles();
    if (exclude_rows_that_are_only_stored()) assign_roles();
  }

  [[nodiscard]] constexpr RowRole role(NodeId node) const { return roles_.items[node]; }
  [[nodiscard]] constexpr NodeId row_count() const { return g_.head(index_space(g_, seed_)); }

  /// One reduction alone is a single sweep in any case.
  [[nodiscard]] constexpr bool gains() const {
    int updates = 0;
    for (const NodeId node : run_) updates += is_computed_inside(node) && g_.has(node, trait::update) ? 1 : 0;
    return is_computed_inside(seed_) && updates >= 2;
  }

  [[nodiscard]] constexpr bool is_computed_inside(NodeId node) const {
    return role(node) == RowRole::row || role(node) == RowRole::accumulator;
  }

  /// Whether a view reads a row of its base for each of its own.
  [[nodiscard]] constexpr bool is_view_by_rows(NodeId node) const {
    if (!g_.is<op::View>(node) || g_[node].shape == no_axes || !keeps_rows(map_of(g_, node))) return false;
    return is_whole(g_[node]) || g_.extent(node, 0) == g_.extent(g_[node].in[op::View::base], 0);
  }

 private:
  [[nodiscard]] constexpr bool is_row_operation(NodeId node) const {
    return g_.has(node, trait::elementwise) && !g_.has(node, trait::throws | trait::pinned) &&
           g_[node].shape != no_axes;
  }

  /// Whether an update gives each row of its result from one row of its value.
  [[nodiscard]] constexpr bool is_update_by_rows(NodeId node) const {
    const NodeId space = index_space(g_, node);
    if (!keeps_rows(map_of(g_, node)) || g_.tail(space) == no_axes || g_.head(space) != g_.extent(node, 0))
      return false;
    // A sum that goes on across the rows is best kept in one place from its start.
    const NodeId next = g_[node].overwriter;
    return next == no_node || !g_.is<op::AddInto>(next) || index_space(g_, next) == no_axes || is_update_by_rows(next);
  }

  /// Calls `visit(operand, by_rows)`, for the elements of lists too.
  template <class Visit>
  constexpr void for_each_operand(NodeId node, bool by_rows, const Visit& visit) const {
    const Vertex& v = g_[node];
    for (NodeId operand : {v.in[0], v.in[1], v.in[2], v.shape}) {
      if (!g_.is<op::List>(operand) && operand < node) visit(operand, by_rows && g_[operand].shape != no_axes);
      for (; g_.is<op::List>(operand) && !g_.is_static(operand); operand = g_.tail(operand))
        visit(g_.head(operand), false);
    }
  }

  constexpr void exclude_what_the_seed_needs_whole() {
    ByNode<bool> is_needed(g_.nodes.size);
    is_needed[seed_] = true;
    for (int k = run_.size - 1; k >= 0; --k) {
      const NodeId node = run_[k];
      if (!is_needed[node]) continue;
      const bool is_update = g_.has(node, trait::update) && index_space(g_, node) != no_axes;
      const bool by_rows = !is_excluded_[node] && (node == seed_ || is_row_operation(node) || is_view_by_rows(node) ||
                                                   (is_update && is_update_by_rows(node)));
      is_excluded_[node] = !by_rows;
      for_each_operand(node, by_rows, [&](NodeId operand, bool is_by_rows) {
        is_needed[operand] = true;
        is_excluded_[operand] = is_excluded_[operand] || !is_by_rows;
      });
    }
  }

  /// A result that no other part of the group reads is better left to the sweeps. Returns whether there was one.
  constexpr bool exclude_rows_that_are_only_stored() {
    ByNode<bool> is_read(g_.nodes.size);
    bool found = false;
    for (int k = run_.size - 1; k >= 0; --k) {
      const NodeId node = run_[k];
      if (role(node) == RowRole::before || role(node) == RowRole::after) continue;
      if (is_read[node] || g_.has(node, trait::update))
        for (const NodeId operand : g_[node].in) is_read[operand] = true;
      else
        found = is_excluded_[node] = true;
    }
    return found;
  }

  /// What `node` could be in the loop, whatever its operands are.
  [[nodiscard]] constexpr RowRole possible_role(NodeId node) const {
    if (is_excluded_[node] || index_space(g_, node) == no_axes) return RowRole::after;
    if (is_view_by_rows(node)) return RowRole::alias;
    // An outer operation is cheap enough to compute again in each group that reads it.
    if (is_row_operation(node)) return is_outer_operation(g_, node) ? RowRole::alias : RowRole::row;
    if (!g_.has(node, trait::update) || !is_real(g_[node].type) || is_gather(g_[node])) return RowRole::after;
    const NodeId base = g_[node].in[AnyUpdate::base];
    const bool starts_in_the_loop = role(base) == RowRole::row || g_.is<op::Zeros>(base) ||
                                    (g_.is<op::View>(base) && g_[g_[base].in[op::View::base]].shape == no_axes);
    if (starts_in_the_loop && is_update_by_rows(node)) return RowRole::row;
    return g_.is<op::AddInto>(node) ? RowRole::accumulator : RowRole::after;
  }

  [[nodiscard]] constexpr bool is_as_wide_as_the_seed(NodeId node) const {
    const NodeId space = index_space(g_, node);
    return g_.head(space) == row_count() && g_.tail(space) != no_axes &&
           count_long_axes(g_, space) >= count_long_axes(g_, index_space(g_, seed_));
  }

  [[nodiscard]] constexpr RowRole role_for(NodeId node) const {
    const RowRole wanted = possible_role(node);
    const NodeId sum = wanted == RowRole::accumulator ? g_[node].in[AnyUpdate::base] : no_node;
    bool reads_a_row = false;
    bool must_wait = false;
    bool continues_a_sum = false;
    for_each_operand(node, wanted != RowRole::after, [&](NodeId operand, bool by_rows) {
      if (role(operand) == RowRole::before) return;
      if (operand == sum && role(sum) == RowRole::accumulator && readers_[sum] == 1)
        continues_a_sum = true;
      else if (by_rows && operand != sum && (role(operand) == RowRole::row || role(operand) == RowRole::alias))
        reads_a_row = true;
      else
        must_wait = true;
    });
    if (must_wait) return RowRole::after;
    if (reads_a_row || (wanted != RowRole::after && wanted != RowRole::alias && is_as_wide_as_the_seed(node)))
      return wanted;
    return continues_a_sum ? RowRole::after : RowRole::before;
  }

  constexpr void assign_roles() {
    for (const NodeId node : run_) roles_[node] = role_for(node);
  }

  const Graph& g_;
  const Nodes& run_;
  NodeId seed_;
  const ByNode<int>& readers_;
  ByNode<RowRole> roles_;
  ByNode<bool> is_excluded_;
};

}  // namespace loopgrad::detail
