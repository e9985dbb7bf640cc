// FuseLoops: joins an independent loop to its backward loop, if that needs none of its results. The backward loop
// computes each trip's values again, and in one body they are computed once. A mean of losses under `vmap` is so.
#pragma once

#include <loopgrad/passes/independence.hpp>
#include <loopgrad/passes/late_scatter.hpp>
#include <loopgrad/passes/loop_rewriter.hpp>

namespace loopgrad::detail {

/// A loop, and the later one in its region that undoes it.
class LoopPair {
 public:
  constexpr LoopPair(const Graph& graph, const ByNode<bool>& live, NodeId first)
      : g_(graph), live_(live), first_(first), waits_(graph.nodes.size) {
    // All that lies between the two is looked at, so this bounds the steps.
    constexpr int farthest = 8;
    if (!has_plain_body(first) || !has_heavy_work()) return;
    const RegionId body = g_.region_of(first);
    for (RegionId region{body + 1}; region < g_.regions.size && region <= body + farthest && second_ == no_node;
         ++region)
      if (const NodeId loop = g_.regions[region].owner; g_.is_loop(region) && live[loop] && may_undo(loop))
        second_ = loop;
    if (second_ != no_node && !can_join()) second_ = no_node;
  }

  /// None if there is no such loop, or the two cannot be joined.
  [[nodiscard]] constexpr NodeId second() const { return second_; }

  /// Whether a node between the two must wait for the first.
  [[nodiscard]] constexpr bool waits(NodeId node) const { return waits_.items[node]; }

 private:
  [[nodiscard]] constexpr bool has_plain_body(NodeId loop) const {
    // A longer body would be too long for strips.
    constexpr int most_nodes = 400;
    int count = 0;
    for (NodeId node = g_.regions[g_.region_of(loop)].last; node != no_node; node = g_.nodes.items[node].previous)
      if (live_.items[node] && (++count > most_nodes || (g_.nodes.items[node].traits & trait::construct) != 0U))
        return false;
    return is_counted(g_, loop);
  }

  [[nodiscard]] constexpr bool has_heavy_work() const {
    for (const Nodes body = g_.members(g_.region_of(first_)); const NodeId node : body)
      if (live_[node] && (g_.has(node, trait::costly) || g_.is<op::MatMul>(node))) return true;
    return false;
  }

  [[nodiscard]] constexpr bool may_undo(NodeId loop) const {
    if (g_[loop].region != g_[first_].region || g_[loop].site != g_[first_].site ||
        g_[loop].in[op::While::count] != g_[first_].in[op::While::count] || !has_plain_body(loop))
      return false;
    for (const Nodes results = results_of(g_, live_, loop); const NodeId result : results)
      if (g_.is<op::Stack>(result)) return false;
    return true;
  }

  /// Work that is moved ahead of the first loop must not change what that reads.
  [[nodiscard]] constexpr bool may_go_first(NodeId node) const {
    if (g_.has(node, trait::construct | trait::call)) return false;
    return !g_.has(node, trait::update) || g_[node].shape == no_axes || g_[node].in[AnyUpdate::base] > first_;
  }

  constexpr bool can_join() {
    Independence independence(g_, live_.items);
    if (!independence.holds(first_) || !independence.holds(second_)) return false;
    const RegionId home = g_[first_].region;
    waits_[first_] = true;
    for (NodeId node{first_ + 1}; node <= g_.regions[g_.region_of(second_)].last; ++node) {
      const Vertex& v = g_.nodes.items[node];
      if (!live_.items[node] || !(g_.reads_marked(v, waits_.items) || waits_.items[v.shape])) continue;
      waits_[node] = true;
      for (RegionId region = v.region; region != home && g_.encloses(home, region); region = g_.regions[region].parent)
        waits_[g_.regions[region].owner] = true;
    }
    for (NodeId node = g_[second_].previous; node != first_; node = g_[node].previous)
      if (live_[node] && !waits(node) && !may_go_first(node)) return false;
    return !waits(second_);
  }

  const Graph& g_;
  const ByNode<bool>& live_;
  NodeId first_;
  NodeId second_ = no_node;
  ByNode<bool> waits_;
};

class LoopFuser {
 public:
  constexpr LoopFuser(Builder& graph, const Graph& from) : g_(graph), from_(from), to_(graph, from) {}

  constexpr void copy_all() {
    copy_region(root_region);
    for (const NodeId output : from_.outputs) g_.outputs.push(to_(output));
  }

 private:
  template <class Rewrite>
  constexpr void copy_with(const Rewrite& rewrite, NodeId node) {
    g_.site = from_[node].site;
    to_.copies[node] = rewrite.applies() ? rewrite.build(to_) : to_.copy(node);
  }

  constexpr void copy_region(RegionId region) {
    const Nodes nodes = to_.members(region);
    for (int k = nodes.size - 1; k >= 0; --k)
      if (from_.is<op::While>(nodes.items[k]))
        k = copy_loop(nodes, k);
      else
        copy(nodes.items[k]);
  }

  constexpr void copy(NodeId node) {
    if (from_.has(node, trait::construct))
      to_.copy_construct(node, [this](RegionId inner) { copy_region(inner); });
    else if (from_.nodes.items[node].op == code<op::Add> && from_[node].shape != no_axes)
      copy_with(LateScatter(from_, to_.live, node), node);
    else if (adds_to_a_grid(from_, node))
      with_grid_rewrite(from_, node, [&](const auto& rewrite) { copy_with(rewrite, node); });
    else
      to_.copy(node);
  }

  /// `nodes` are last first. Returns the position of the last that it has copied.
  constexpr int copy_loop(const Nodes& nodes, int position) {
    const LoopPair pair(from_, to_.live, nodes[position]);
    if (pair.second() == no_node) {
      copy(nodes[position]);
      return position;
    }
    int end = position - 1;
    for (; nodes[end] != pair.second(); --end)
      if (!pair.waits(nodes[end])) copy(nodes[end]);
    join(pair, nodes[position]);
    for (int k = position - 1; k > end; --k)
      if (pair.waits(nodes[k])) copy(nodes[k]);
    return end;
  }

  constexpr void join(const LoopPair& pair, NodeId first) {
    const NodeId second = pair.second();
    g_.site = from_[first].site;
    const NodeId loop = to_.begin_loop(first);
    to_.copies[second] = loop;
    to_.copy_region(from_.region_of(first));
    const NodeId last = compute<op::Sub>(g_, g_[loop].in[op::While::count], g_.one);
    const Nodes nodes = to_.members(from_.region_of(second));
    for (int k = nodes.size - 1; k >= 0; --k)
      if (from_.is<op::Counter>(nodes[k]))
        to_.copies[nodes[k]] = compute<op::Sub>(g_, last, g_.counter_of(loop));
      else if (is_undone_trip(from_, nodes[k], second))
        to_.copies[nodes[k]] = g_.counter_of(loop);
      else
        to_.copy(nodes[k]);
    for (const Nodes states = to_.states(second); const NodeId state : states)
      set_next(g_, to_(state), to_(next_of(from_, state)));
    to_.end_loop(first);
  }

  Builder& g_;
  const Graph& from_;
  Cloner to_;
};

constexpr bool has_passes_to_save(const Graph& g) {
  Nodes sums;
  for (int k = 1; k < g.nodes.size; ++k)
    if (g.nodes.items[k].shape != no_axes &&
        (g.nodes.items[k].op == code<op::Add> ? g.regions.size > 1 : adds_to_a_grid(g, NodeId{k})))
      sums.push(NodeId{k});
  if (sums.size == 0) return false;
  const ByNode<bool> live = live_nodes(g);
  for (const NodeId sum : sums)
    if (live[sum] &&
        (g.is<op::Add>(sum) ? LateScatter(g, live, sum).applies()
                            : with_grid_rewrite(g, sum, [](const auto& rewrite) { return rewrite.applies(); })))
      return true;
  return false;
}

constexpr bool has_loops_to_fuse(const Graph& g) {
  if (has_passes_to_save(g)) return true;
  return g.regions.size > 2 && any_loop(g, [&](NodeId loop, const ByNode<bool>& live) {
           return LoopPair(g, live, loop).second() != no_node;
         });
}

constexpr Builder with_loops_fused(const Graph& from) {
  Builder g = Builder::successor_of(from);
  LoopFuser(g, from).copy_all();
  return g;
}

}  // namespace loopgrad::detail
