// Finds a chain of tensor operations that can run one row at a time, so that what lies between them is never stored.
#pragma once

#include <loopgrad/control/equal_extents.hpp>
#include <loopgrad/passes/row_counts.hpp>
#include <loopgrad/passes/row_seeds.hpp>
#include <loopgrad/passes/row_walks.hpp>

namespace loopgrad::detail {

/// Where a node goes, beside the loop over the rows.
enum class RowRole : unsigned char {
  before,
  row,          // the loop computes it, a row in each trip
  accumulator,  // each trip adds to it
  alias,        // a view of a `row` that keeps the rows
  after,
};

/// The group around `seed` among `run`, which is nodes of one region, in order, with no construct between them
/// but the loops of walks.
class RowGroup {
 public:
  /// `readers` counts the readers of each node.
  constexpr RowGroup(const Cloner& cloner, const Nodes& run, NodeId seed, const ByNode<int>& readers,
                     const RowWalks& walks)
      : g_(cloner.from),
        run_(run),
        seed_(seed),
        readers_(readers),
        walks_(walks),
        row_counts_(g_, early_checks(cloner, run, walks), row_count()),
        roles_(g_.nodes.size),
        is_excluded_(g_.nodes.size) {
    exclude_what_the_seed_needs_whole();
    assign_roles();
    if (exclude_rows_that_are_only_stored()) assign_roles();
  }

  [[nodiscard]] constexpr RowRole role(NodeId node) const { return roles_.items[node]; }
  [[nodiscard]] constexpr NodeId row_count() const { return g_.head(index_space(g_, seed_)); }

  /// What shows that the walks in the group have as many trips.
  [[nodiscard]] constexpr const Nodes& checks() const { return row_counts_.checks; }

  /// What an accumulator adds to.
  [[nodiscard]] constexpr NodeId start_of(NodeId node) const {
    return walks_.includes(node) ? walks_.start_of(node) : g_[node].in[AnyUpdate::base];
  }

  /// Whether `node` adds or subtracts two scatters into zeros, which then need only one table.
  [[nodiscard]] constexpr bool joins_scatters(NodeId node) const {
    const auto is_plain_scatter = [&](NodeId operand) {
      if (!walks_.includes(operand) || role(operand) != RowRole::accumulator || readers_[operand] != 1) return false;
      const NodeId start = start_of(operand);
      return g_.is<op::View>(start) && g_.is_number(g_[start].in[op::View::base], 0);
    };
    return (g_.is<op::Add>(node) || g_.is<op::Sub>(node)) && is_plain_scatter(g_[node].in[op::Add::left]) &&
           is_plain_scatter(g_[node].in[op::Add::right]);
  }

  /// One reduction alone is a single sweep in any case.
  [[nodiscard]] constexpr bool gains() const {
    int updates = 0;
    for (const NodeId node : run_)
      updates += is_computed_inside(node) && (g_.has(node, trait::update) || walks_.includes(node)) ? 1 : 0;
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

  [[nodiscard]] constexpr bool is_walk_over_the_rows(NodeId node) const {
    return walks_.includes(node) && row_counts_.extents.contains(walks_.count_of(node)) &&
           !walks_.reads_before_a_change(node, run_[run_.size - 1]);
  }

  /// Whether each trip of a walk gives one row of its result.
  [[nodiscard]] constexpr bool gives_rows(NodeId walk) const {
    return g_.is<op::Stack>(walk) ||
           (walks_.meets_own_row(walk, walks_.addition_of(walk)) && row_counts_.extents.contains(g_.extent(walk, 0)));
  }

  /// Calls `visit(operand, by_rows)`, for the elements of lists too.
  template <class Visit>
  constexpr void for_each_own_operand(NodeId node, bool by_rows, const Visit& visit) const {
    const Vertex& v = g_[node];
    for (NodeId operand : {v.in[0], v.in[1], v.in[2], v.shape}) {
      if (operand == no_node) continue;
      if (const Vertex& read = g_.nodes.items[operand]; read.op == code<op::List>)
        for (; !g_.is_static(operand); operand = g_.tail(operand)) visit(g_.head(operand), false);
      else if (operand < node)
        visit(operand, by_rows && read.shape != no_axes);
    }
  }

  /// The operands of a walk are what its loop reads.
  template <class Visit>
  constexpr void for_each_operand(NodeId node, bool by_rows, const Visit& visit) const {
    if (!walks_.includes(node)) return for_each_own_operand(node, by_rows, visit);
    const NodeId loop = walks_.loop_of(node);
    const auto visit_outer = [&](NodeId operand, bool is_by_rows) {
      if (operand < loop) visit(operand, is_by_rows);
    };
    for_each_own_operand(loop, false, visit_outer);
    for_each_own_operand(node, false, visit_outer);
    for (const Nodes body = walks_.body_of(node); const NodeId inner : body) {
      const bool is_row =
          g_.is<op::State>(inner) ? gives_rows(node) : g_.is<op::View>(inner) && walks_.meets_own_row(node, inner);
      for_each_own_operand(inner, by_rows && is_row, visit_outer);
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
                                                   (is_update && is_update_by_rows(node)) ||
                                                   (is_walk_over_the_rows(node) && gives_rows(node)));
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
      if (is_read[node] || g_.has(node, trait::update) || role(node) == RowRole::accumulator)
        for_each_operand(node, false, [&](NodeId operand, bool /*by_rows*/) { is_read[operand] = true; });
      else
        found = is_excluded_[node] = true;
    }
    return found;
  }

  /// What `node` could be in the loop, whatever its operands are.
  [[nodiscard]] constexpr RowRole possible_role(NodeId node) const {
    if (is_excluded_[node] || index_space(g_, node) == no_axes) return RowRole::after;
    if (is_view_by_rows(node)) return RowRole::alias;
    if (is_walk_over_the_rows(node)) return gives_rows(node) ? RowRole::row : RowRole::accumulator;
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
    if (walks_.includes(node)) return gives_rows(node);
    const NodeId space = index_space(g_, node);
    return g_.head(space) == row_count() && g_.tail(space) != no_axes &&
           count_long_axes(g_, space) >= count_long_axes(g_, index_space(g_, seed_));
  }

  [[nodiscard]] constexpr RowRole role_for(NodeId node) const {
    const RowRole wanted = possible_role(node);
    const NodeId sum = wanted == RowRole::accumulator ? start_of(node) : no_node;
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
  const RowWalks& walks_;
  EqualExtents row_counts_;
  ByNode<RowRole> roles_;
  ByNode<bool> is_excluded_;
};

}  // namespace loopgrad::detail
