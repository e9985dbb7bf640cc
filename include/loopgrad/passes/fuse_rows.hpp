// FuseRows: turns a chain of operations on large tensors into one loop over their rows. Reductions and broadcasts then
// fuse, and later passes can put the rows, rather than a short last axis, in the SIMD lanes.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/passes/row_group.hpp>
#include <utility>

namespace loopgrad::detail {

/// Builds the loop of one group.
class RowLoop {
 public:
  constexpr RowLoop(Cloner& cloner, const RowGroup& group)
      : to_(cloner),
        g_(cloner.g),
        from_(cloner.from),
        group_(group),
        rows_(from_.nodes.size),
        states_(from_.nodes.size),
        partial_sums_(from_.nodes.size) {}

  /// Returns the loop.
  constexpr NodeId build(const Nodes& run) {
    loop_ = open_loop(g_, to_(group_.row_count()), RegionKind::internal_loop);
    for (const NodeId node : run)
      if (group_.is_computed_inside(node)) {
        g_.site = from_[node].site;
        const NodeId value = group_.role(node) == RowRole::accumulator ? accumulate(node) : compute_row(node);
        rows_[node] = value;
      }
    close_loop(g_, loop_);
    for (const NodeId node : run) {
      if (!group_.is_computed_inside(node)) continue;
      g_.site = from_[node].site;
      const NodeId whole = states_[node] != no_node ? final_sum(node) : stack_of(g_, loop_, rows_[node]);
      to_.copies[node] = relabel(g_, whole, to_(from_[node].shape));
    }
    return loop_;
  }

 private:
  constexpr NodeId row_shape(NodeId node) { return to_(from_.tail(from_[node].shape)); }

  /// The map of `node` from this trip's row of its index space, into the whole base or into that row of it.
  constexpr IndexMap map_from_row(NodeId node, bool into_row) {
    const IndexMap given = to_.map(node);
    IndexMap map = given;
    map.rank = 0;
    map.whole = given.whole && into_row;
    map.fresh = given.fresh && into_row;
    for (int a = into_row ? 1 : 0; a < given.rank; ++a) {
      map.reversed[map.rank] = given.reversed[a] && given.driver[a] != 0;
      if (given.driver[a] != 0)
        map.add(given.driver[a] == IndexMap::fixed ? IndexMap::fixed : given.driver[a] - 1, given.start[a]);
      else
        map.add(IndexMap::fixed, elementwise(g_, given.reversed[a] ? code<op::Sub> : code<op::Add>, Type::int64,
                                             given.start[a], g_.counter_of(loop_)));
    }
    return map;
  }

  /// This trip's row of a tensor; a scalar as it is.
  constexpr NodeId row_of(NodeId node) {
    if (from_[node].shape == no_axes) return to_(node);
    if (group_.role(node) == RowRole::row) return rows_[node];
    if (from_.is<op::Zeros>(node)) return zeros(g_, from_[node].type, row_shape(node));
    if (is_outer_operation(from_, node)) return compute_row(node);
    if (!from_.is<op::View>(node) || (group_.role(node) != RowRole::alias && is_stored(node)))
      return row(g_, to_(node), g_.counter_of(loop_));
    const NodeId base = from_[node].in[op::View::base];
    const bool by_rows = group_.is_view_by_rows(node);
    const NodeId source = by_rows ? row_of(base) : to_(base);
    return view(g_, source, map_from_row(node, by_rows), row_shape(node));
  }

  /// Whether a view is a copy, because its base may since have been updated in place.
  [[nodiscard]] constexpr bool is_stored(NodeId view) const {
    return from_[from_[view].in[op::View::base]].overwriter != no_node &&
           !map_of(from_, view).stretches(from_.rank_of(view));
  }

  constexpr NodeId compute_row(NodeId node) {
    const Vertex& v = from_[node];
    const NodeId first = row_of(v.in[0]);
    if (from_.has(node, trait::update)) {
      const NodeId value = row_of(v.in[AnyUpdate::value]);
      return update(g_, v.op, first, map_from_row(node, true), value);
    }
    const NodeId second = row_of(v.in[1]);
    const NodeId third = row_of(v.in[2]);
    return broadcast(g_, elementwise(g_, v.op, v.type, first, second, third, v.attribute), row_shape(node));
  }

  constexpr NodeId accumulate(NodeId node) {
    const NodeId base = from_[node].in[op::AddInto::base];
    const bool continues = group_.role(base) == RowRole::accumulator;
    states_[node] = continues ? states_[base] : add_state(g_, loop_, to_(base));
    const NodeId sum = continues ? rows_[base] : states_[node];
    const NodeId term = row_of(from_[node].in[op::AddInto::value]);
    const IndexMap map = map_from_row(node, false);
    NodeId next = sum;
    if (meets_one_small_part(node)) {
      partial_sums_[node] = add_state(g_, loop_, broadcast(g_, g_.constant(g_[term].type, 0), g_[term].shape));
      set_next(g_, partial_sums_[node], compute<op::Add>(g_, partial_sums_[node], term));
    } else if (g_[sum].shape == no_axes && g_[term].shape == no_axes && map.guard == no_node) {
      next = compute<op::Add>(g_, sum, term);
    } else {
      next = update(g_, code<op::AddInto>, sum, map, term);
    }
    set_next(g_, states_[node], next);
    return next;
  }

  /// Such terms are summed apart, where they can stay in registers, and added once.
  [[nodiscard]] constexpr bool meets_one_small_part(NodeId node) const {
    constexpr Int most_elements = 4;
    const NodeId part = from_.tail(index_space(from_, node));
    const Int size = from_.static_size(part);
    const bool may_be_small = size < 0 ? from_.tail(part) == no_axes && from_.rank_of(node) > 1 : size <= most_elements;
    return from_[node].shape != no_axes && !map_of(from_, node).drives(0) && size != 0 && may_be_small;
  }

  constexpr NodeId final_sum(NodeId node) {
    const NodeId base = from_[node].in[op::AddInto::base];
    const NodeId sum = group_.role(base) == RowRole::accumulator ? to_(base) : final_value(g_, states_[node]);
    if (partial_sums_[node] == no_node) return sum;
    return update(g_, code<op::AddInto>, sum, map_from_row(node, false), final_value(g_, partial_sums_[node]));
  }

  Cloner& to_;
  Builder& g_;
  const Graph& from_;
  const RowGroup& group_;
  NodeId loop_ = no_node;
  ByNode<NodeId> rows_;
  ByNode<NodeId> states_;
  ByNode<NodeId> partial_sums_;
};

class RowFuser {
 public:
  /// `row_loops` are those that an earlier look at `from` has made.
  constexpr RowFuser(Builder& g, const Graph& from, const Nodes& row_loops)
      : cloner_(g, from, from.outputs), row_loops_(row_loops), readers_(from.nodes.size) {
    for (NodeId node{1}; node < from.nodes.size; ++node)
      if (cloner_.live[node])
        for (const NodeId operand : from[node].in) ++readers_[operand];
    for (const NodeId output : from.outputs) ++readers_[output];
  }

  /// Returns the loops that it has made.
  constexpr Nodes copy_all() {
    copy_region(root_region);
    for (const NodeId output : cloner_.from.outputs) cloner_.g.outputs.push(cloner_(output));
    return std::move(made_);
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
           (row_loops_.contains(from.parent_of(node)) && reduces_rows_of_unknown_length(from, node));
  }

  constexpr void copy_run(const Nodes& run) {
    for (const NodeId node : run)
      if (tries_left_ > 0 && is_seed(node) && try_group(run, node)) return;
    for (const NodeId node : run) cloner_.copy(node);
  }

  constexpr bool try_group(const Nodes& run, NodeId seed) {
    tries_left_ -= run.size;
    const RowGroup group(cloner_.from, run, seed, readers_);
    if (!group.gains()) return false;
    Nodes before;
    Nodes after;
    for (const NodeId node : run)
      if (!group.is_computed_inside(node)) (group.role(node) == RowRole::before ? before : after).push(node);
    copy_run(before);
    cloner_.g.site = cloner_.from[seed].site;
    made_.push(RowLoop(cloner_, group).build(run));
    copy_run(after);
    return true;
  }

  Cloner cloner_;
  const Nodes& row_loops_;
  ByNode<int> readers_;
  int tries_left_ = 600;  // nodes that may still be looked at, which bounds the steps
  Nodes made_;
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
  const Nodes row_loops = RowFuser(once, from, Nodes{}).copy_all();
  if (row_loops.size == 0) return once;
  Builder twice = Builder::successor_of(once);
  RowFuser(twice, once, row_loops).copy_all();
  return twice;
}

}  // namespace loopgrad::detail
