// Builds the loop that computes a group of operations one row at a time.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/passes/row_group.hpp>

namespace loopgrad::detail {

class RowLoop {
 public:
  constexpr RowLoop(Cloner& cloner, const RowGroup& group, const RowWalks& walks)
      : to_(cloner),
        g_(cloner.g),
        from_(cloner.from),
        group_(group),
        walks_(walks),
        rows_(from_.nodes.size),
        states_(from_.nodes.size),
        partial_sums_(from_.nodes.size),
        joints_(from_.nodes.size) {}

  constexpr void build(const Nodes& run) {
    for (const NodeId node : run)
      if (group_.joins_scatters(node))
        joints_[from_[node].in[op::Add::left]] = joints_[from_[node].in[op::Add::right]] = node;
    loop_ = open_loop(g_, checked_row_count(run), RegionKind::rows);
    for (const NodeId node : run)
      if (group_.is_computed_inside(node)) {
        g_.site = from_[node].site;
        const NodeId value = walks_.includes(node)                       ? walk(node)
                             : group_.role(node) == RowRole::accumulator ? accumulate(node)
                                                                         : compute_row(node);
        rows_[node] = value;
      }
    close_loop(g_, loop_);
    for (const NodeId node : run) {
      if (!group_.is_computed_inside(node)) continue;
      g_.site = from_[node].site;
      const NodeId whole = states_[node] != no_node ? final_sum(node) : stack_of(g_, loop_, rows_[node]);
      to_.copies[node] = relabel(g_, whole, to_(from_[node].shape));
    }
  }

 private:
  constexpr NodeId checked_row_count(const Nodes& run) {
    bool has_other_count = false;
    for (const NodeId node : run)
      has_other_count = has_other_count || (walks_.includes(node) && group_.is_computed_inside(node));
    NodeId count = to_(group_.row_count());
    for (int k = 0; has_other_count && k < group_.checks().size; ++k)
      count = compute<op::After>(g_, count, to_(group_.checks()[k]));
    return count;
  }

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

  /// The sum that an accumulator adds to in this trip.
  constexpr NodeId sum_before(NodeId node) {
    const Vertex& joint = from_[joints_[node]];
    const NodeId partner = joint.in[joint.in[op::Add::left] == node ? op::Add::right : op::Add::left];
    const NodeId base = joints_[node] != no_node && partner < node ? partner : group_.start_of(node);
    const bool continues = group_.role(base) == RowRole::accumulator;
    states_[node] = continues ? states_[base] : add_state(g_, loop_, to_(base));
    return continues ? rows_[base] : states_[node];
  }

  /// The map of a node that meets the trip's own row of a walk, into that row.
  constexpr IndexMap map_within_row(NodeId node) {
    const IndexMap given = to_.map(node);
    IndexMap map;
    map.guard = given.guard;
    for (int a = 1; a < given.rank; ++a) {
      map.reversed[map.rank] = given.reversed[a];
      map.add(given.driver[a], given.start[a]);
    }
    return map;
  }

  /// Runs the trip of a walk that meets this row.
  constexpr NodeId walk(NodeId node) {
    const NodeId counter = from_.counter_of(walks_.loop_of(node));
    const NodeId last = compute<op::Sub>(g_, to_(walks_.count_of(node)), g_.one);
    to_.copies[counter] = compute<op::Sub>(g_, last, g_.counter_of(loop_));
    to_.copies[walks_.row_index_of(node)] = g_.counter_of(loop_);
    const Nodes body = walks_.body_of(node);
    for (int k = body.size - 1; k >= 0; --k)
      if (body[k] != walks_.row_index_of(node)) {
        const NodeId value = step_of_walk(node, body[k]);
        to_.copies[body[k]] = value;
      }
    if (from_.is<op::Stack>(node)) return to_(from_[node].in[op::Stack::value]);
    if (states_[node] != no_node) set_next(g_, states_[node], to_(walks_.addition_of(node)));
    return to_(walks_.addition_of(node));
  }

  [[nodiscard]] constexpr bool is_right_of_joint(NodeId node) const {
    return joints_[node] != no_node && from_[joints_[node]].in[op::Add::right] == node;
  }

  constexpr NodeId step_of_walk(NodeId walk, NodeId node) {
    const Vertex& v = from_[node];
    const bool gives_rows = group_.role(walk) == RowRole::row;
    g_.site = v.site;
    if (v.op == code<op::State>) return gives_rows ? row_of(group_.start_of(walk)) : sum_before(walk);
    const NodeId base = v.in[op::View::base];
    if (v.op == code<op::AddInto> && from_.is<op::Sub>(joints_[walk]) && is_right_of_joint(walk))
      return update(g_, v.op, to_(base), to_.map(node), compute<op::Neg>(g_, to_(v.in[op::AddInto::value])));
    // The gradient of a difference would look up rows in a table and in its negative.
    if (v.op == code<op::View> && from_.is<op::Neg>(base) && group_.role(base) == RowRole::before && !is_gather(v))
      return compute<op::Neg>(g_, view(g_, to_(from_[base].in[op::Neg::x]), to_.map(node), to_(v.shape)));
    if (!walks_.meets_own_row(walk, node)) return to_.copy(node);
    if (v.op == code<op::AddInto>)
      return gives_rows ? update(g_, v.op, to_(base), map_within_row(node), to_(v.in[op::AddInto::value]))
                        : to_.copy(node);
    if (group_.role(base) == RowRole::before) return to_.copy(node);
    return view(g_, row_of(base), map_within_row(node), to_(v.shape));
  }

  constexpr NodeId accumulate(NodeId node) {
    const NodeId sum = sum_before(node);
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
    if (is_right_of_joint(node)) return to_(group_.start_of(node));
    const NodeId base = group_.start_of(node);
    const NodeId sum = group_.role(base) == RowRole::accumulator ? to_(base) : final_value(g_, states_[node]);
    if (partial_sums_[node] == no_node) return sum;
    return update(g_, code<op::AddInto>, sum, map_from_row(node, false), final_value(g_, partial_sums_[node]));
  }

  Cloner& to_;
  Builder& g_;
  const Graph& from_;
  const RowGroup& group_;
  const RowWalks& walks_;
  NodeId loop_ = no_node;
  ByNode<NodeId> rows_;
  ByNode<NodeId> states_;
  ByNode<NodeId> partial_sums_;
  ByNode<NodeId> joints_;  // the sum or difference of two scatters, for each of them
};

}  // namespace loopgrad::detail
