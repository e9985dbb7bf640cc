// A part of FuseLoops that saves passes over a large grid: a `concat` of a `concat` is written in place, and a value
// that is added at several offsets, as in the gradient of a stencil, is gathered in one pass.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/ir/sparse_values.hpp>

namespace loopgrad::detail {

constexpr bool outgrows_cache(const Graph& g, NodeId node) {
  constexpr Int fits_in_cache = 16'384;
  return !g.is_static(g[node].shape) || g.static_size(g[node].shape) > fits_in_cache;
}

/// An addition that stays in the current loop, beside the other parts of its tensor.
constexpr NodeId added_here(Builder& g, NodeId whole, const IndexMap& map, NodeId value) {
  const NodeId starts = map_operands(g, map);
  return g.overwriting(
      whole, g.unique(code<op::AddInto>, g[whole].type, g[whole].shape, whole, starts, value, PackedMap::pack(map)));
}

/// The parts that `whole` is joined from, last first; or none.
constexpr Nodes joined_parts(const Graph& g, NodeId whole) {
  Nodes parts;
  for (; g.is<op::AddInto>(whole) && is_fresh(g[whole]); whole = g[whole].in[op::AddInto::base]) parts.push(whole);
  if (!g.is<op::View>(whole) || !g.is<op::Constant>(g[whole].in[op::View::base]) || map_of(g, whole).guard != no_node)
    parts.size = 0;
  return parts;
}

/// The last part of a joined tensor. It is joined anew if a part is itself joined, or if the first parts have left the
/// loop, which would then copy them.
class Joining {
 public:
  constexpr Joining(const Graph& graph, NodeId last) : g_(graph), last_(last), parts_(joined_parts(graph, last)) {}

  [[nodiscard]] constexpr bool applies() const {
    if (g_[last_].overwriter != no_node && is_fresh(g_[g_[last_].overwriter])) return false;
    for (const NodeId part : parts_)
      if (g_[part].region != g_[last_].region || is_nested(part)) return true;
    return false;
  }

  constexpr NodeId build(Cloner& to) const {
    NodeId whole = to(g_[parts_[parts_.size - 1]].in[op::AddInto::base]);
    for (int k = parts_.size - 1; k >= 0; --k) whole = with_part(to, whole, parts_[k], to.map(parts_[k]));
    return whole;
  }

 private:
  [[nodiscard]] constexpr bool is_nested(NodeId part) const {
    const NodeId value = g_[part].in[op::AddInto::value];
    return g_[value].region == g_[last_].region && joined_parts(g_, value).size > 0;
  }

  constexpr NodeId with_part(Cloner& to, NodeId whole, NodeId part, const IndexMap& map) const {
    Builder& g = to.g;
    const NodeId value = g_[part].in[op::AddInto::value];
    if (!is_nested(part)) return added_here(g, whole, map, to(value));
    const Nodes inner = joined_parts(g_, value);
    for (int k = inner.size - 1; k >= 0; --k) whole = with_part(to, whole, inner[k], compose(g, map, to.map(inner[k])));
    return whole;
  }

  const Graph& g_;
  NodeId last_;
  Nodes parts_;
};

/// The last of several additions of one value, each at constant offsets.
class ShiftedSum {
 public:
  constexpr ShiftedSum(const Graph& graph, NodeId last) : g_(graph), value_(value_of(last)) {
    if (is_shifted_value(g_[last].overwriter)) return;
    for (NodeId node = last; is_shifted_value(node) && g_[node].region == g_[last].region;
         node = g_[node].in[op::AddInto::base])
      terms_.push(node);
    for (int axis = 0; axis < g_.rank_of(last) && terms_.size > 0; ++axis) {
      least_[axis] = greatest_[axis] = offset(last, axis);
      for (const NodeId term : terms_) {
        least_[axis] = offset(term, axis) < least_[axis] ? offset(term, axis) : least_[axis];
        greatest_[axis] = offset(term, axis) > greatest_[axis] ? offset(term, axis) : greatest_[axis];
      }
      is_near_ = is_near_ && greatest_[axis] - least_[axis] <= farthest;
    }
  }

  /// Two additions cost as much as storing the value and gathering it.
  [[nodiscard]] constexpr bool applies() const { return terms_.size >= 3 && is_near_; }

  /// The value goes inside a border of zeros, of which each term reads one window.
  constexpr NodeId build(Cloner& to) const {
    Builder& g = to.g;
    const NodeId value = to(value_);
    Shape padded = g.shape_of(value);
    Shape window = padded;
    IndexMap inside = same_axes(padded.rank);
    IndexMap target = inside;
    for (int axis = 0; axis < padded.rank; ++axis) {
      inside.start[axis] = g.integer(greatest_[axis] - least_[axis]);
      target.start[axis] = g.integer(least_[axis]);
      window.extents[axis] = compute<op::Add>(g, window[axis], inside.start[axis]);
      padded.extents[axis] = compute<op::Add>(g, window[axis], inside.start[axis]);
    }
    inside.fresh = true;
    const NodeId grid = update(g, code<op::AddInto>, zeros(g, g[value].type, g.list(padded)), inside, value);
    NodeId sum = no_node;
    for (const NodeId term : terms_) {
      IndexMap map = same_axes(padded.rank);
      for (int axis = 0; axis < padded.rank; ++axis) map.start[axis] = g.integer(greatest_[axis] - offset(term, axis));
      const NodeId part = view(g, grid, map, g.list(window));
      sum = sum == no_node ? part : compute<op::Add>(g, sum, part);
      target.guard = both_guards(g, target.guard, checks_of(to, term));
    }
    return update(g, code<op::AddInto>, to(g_[terms_[terms_.size - 1]].in[op::AddInto::base]), target, sum);
  }

 private:
  static constexpr Int farthest = 8;

  /// Under any names for its extents.
  [[nodiscard]] constexpr NodeId value_of(NodeId term) const {
    NodeId value = g_[term].in[op::AddInto::value];
    while (is_relabelling(g_, value)) value = g_[value].in[op::View::base];
    return value;
  }

  /// -1 if it is not constant.
  [[nodiscard]] constexpr Int offset(NodeId term, int axis) const {
    NodeId start = g_.element(g_[term].in[op::AddInto::starts], 1 + axis);
    if (g_.is<op::CheckSlice>(start)) start = g_[start].in[op::CheckSlice::begin];
    return g_.is<op::Constant>(start) ? g_[start].attribute : -1;
  }

  /// All that vouches for the place and the extents of a term.
  constexpr NodeId checks_of(Cloner& to, NodeId term) const {
    const IndexMap map = to.map(term);
    NodeId guard = map.guard;
    for (int axis = 0; axis < map.rank; ++axis) guard = both_guards(to.g, guard, map.start[axis]);
    for (NodeId view = g_[term].in [op::AddInto::value]; view != value_; view = g_[view].in[op::View::base])
      guard = both_guards(to.g, guard, to.map(view).guard);
    return guard;
  }

  [[nodiscard]] constexpr bool is_shifted_value(NodeId node) const {
    const Vertex& v = g_[node];
    if (v.op != code<op::AddInto> || value_of(node) != value_ || !is_real(v.type) || is_fresh(v) ||
        !map_of(g_, node).keeps_axes(g_.rank_of(value_)))
      return false;
    for (int axis = 0; axis < g_.rank_of(node); ++axis)
      if (offset(node, axis) < 0) return false;
    return true;
  }

  const Graph& g_;
  NodeId value_;
  Nodes terms_;
  Int least_[max_rank + 1]{};
  Int greatest_[max_rank + 1]{};
  bool is_near_ = true;
};

/// Whether either of the two may apply to a node.
constexpr bool adds_to_a_grid(const Graph& g, NodeId node) {
  const Vertex& v = g.nodes.items[node];
  return v.op == code<op::AddInto> && v.shape != no_axes && g.nodes.items[v.in[op::AddInto::base]].op == v.op &&
         outgrows_cache(g, node);
}

/// What `use` makes of the rewrite that suits such a node.
template <class Use>
constexpr auto with_grid_rewrite(const Graph& g, NodeId node, const Use& use) {
  return is_fresh(g[node]) ? use(Joining(g, node)) : use(ShiftedSum(g, node));
}

}  // namespace loopgrad::detail
