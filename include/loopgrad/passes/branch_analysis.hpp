// Decides whether the branches in an independent loop on scalars can run under masks. All that is in them must be
// short, and harmless in a trip that chose otherwise.
#pragma once

#include <loopgrad/passes/independence.hpp>

namespace loopgrad::detail {

class BranchAnalysis {
 public:
  constexpr BranchAnalysis(const Graph& graph, const ByNode<bool>& live, NodeId loop)
      : g_(graph), independence_(graph, live.items), live_(live), body_(graph.region_of(loop)) {
    can_mask_ = independence_.holds(loop) && are_branches_harmless(loop);
  }

  [[nodiscard]] constexpr bool can_mask() const { return can_mask_; }

  /// The checks of indices inside branches. They may run in every trip only if none of them would fail.
  [[nodiscard]] constexpr const Nodes& checks() const { return checks_; }

  [[nodiscard]] constexpr const Independence& sums() const { return independence_; }
  [[nodiscard]] constexpr bool is_sum(NodeId node) const { return independence_.is_sum(node); }
  [[nodiscard]] constexpr bool is_invariant(NodeId node) const { return !g_.encloses(body_, g_[node].region); }

  /// The running sum as it was before `cond`, given what one of its branches made of it.
  [[nodiscard]] constexpr NodeId sum_before(NodeId cond, NodeId node) const {
    while (g_.encloses(g_.region_of(cond), g_[node].region) || g_.encloses(g_.else_of(cond), g_[node].region)) {
      const Vertex& v = g_[node];
      node = is_sum(v.in[0]) ? v.in[0] : is_sum(v.in[1]) ? v.in[1] : v.in[2];
    }
    return node;
  }

 private:
  // A branch that is seldom taken would cost more in every lane than it does when it is skipped.
  static constexpr int most_work = 64;

  /// False also if there is none.
  constexpr bool are_branches_harmless(NodeId loop) {
    Table<int, RegionId> work(g_.regions.size);
    bool has_branch = false;
    for (const Nodes all = independence_.contents(loop); const NodeId node : all) {
      if (!is_scalar_work(node) || (g_.is<op::Cond>(node) && !continues_its_sums(node))) return false;
      has_branch = has_branch || g_.is<op::Cond>(node);
      const RegionId branch = outermost_branch(node);
      if (branch == root_region) continue;
      work[branch] += work_of(node);
      if (!is_harmless(node, branch) || work[branch] > most_work) return false;
      if (g_.is<op::CheckIndex>(node)) checks_.push(node);
    }
    return has_branch;
  }

  /// The branch in the loop that holds `node`, or else the root.
  [[nodiscard]] constexpr RegionId outermost_branch(NodeId node) const {
    RegionId found = root_region;
    for (RegionId region = g_[node].region; region != body_; region = g_.regions[region].parent)
      if (!g_.is_loop(region)) found = region;
    return found;
  }

  /// Tensors, however small, cost about as much to lay out by lanes as masks save.
  [[nodiscard]] constexpr bool is_scalar_work(NodeId node) const {
    const Vertex& v = g_[node];
    if (v.op == code<op::Stack>) return g_[v.in[op::Stack::value]].shape == no_axes;
    if (g_.has(node, trait::update) && g_[v.in[AnyUpdate::value]].shape != no_axes) return false;
    return v.shape == no_axes || is_sum(node);
  }

  /// Whether both branches carry each sum on from one place, and no two results share that place.
  [[nodiscard]] constexpr bool continues_its_sums(NodeId cond) const {
    Nodes starts;
    for (const Nodes results = results_of(g_, live_, cond); const NodeId result : results) {
      if (!is_sum(result)) continue;
      const NodeId if_true = g_[result].in[op::Merge::if_true];
      const NodeId if_false = g_[result].in[op::Merge::if_false];
      if (g_[if_true].shape != g_[result].shape || g_[if_false].shape != g_[result].shape) return false;
      const NodeId before = sum_before(cond, if_true);
      if (before != sum_before(cond, if_false) || starts.contains(before)) return false;
      starts.push(before);
    }
    return true;
  }

  [[nodiscard]] constexpr bool is_harmless(NodeId node, RegionId branch) const {
    const Vertex& v = g_[node];
    if (v.op == code<op::Cond> || v.op == code<op::Merge>) return true;
    if (v.op == code<op::CheckIndex>)
      return is_invariant(v.in[op::CheckIndex::extent]) && has_known_range(v.in[op::CheckIndex::index]);
    // Adding zeros to a row of a sparse gradient would list that row.
    if (v.op == code<op::AddInto>) return is_sum(node) && !is_gather(v) && stays_inside(node, branch);
    if (v.op == code<op::View>) return !is_sum(node) && stays_inside(node, branch);
    return v.shape == no_axes && g_.has(node, trait::elementwise) && !g_.has(node, trait::throws | trait::lane_wise);
  }

  /// Whether the index map of `node` is inside its base, whichever way the trip went.
  [[nodiscard]] constexpr bool stays_inside(NodeId node, RegionId branch) const {
    const IndexMap map = map_of(g_, node);
    const Shape base = g_.shape_of(g_[node].in[op::View::base]);
    bool is_inside = map.guard == no_node || !g_.encloses(branch, g_[map.guard].region);
    for (int a = 0; a < map.rank; ++a)
      is_inside = is_inside && (g_.is<op::Constant>(map.start[a])
                                    ? g_.is<op::Constant>(base[a])
                                    : map.driver[a] == IndexMap::fixed && is_index_of(map.start[a], base[a]));
    return is_inside;
  }

  [[nodiscard]] constexpr bool is_index_of(NodeId index, NodeId extent) const {
    const Vertex& v = g_[index];
    if (v.op == code<op::CheckIndex>) return v.in[op::CheckIndex::extent] == extent;
    if (v.op != code<op::Sub>) return is_within_counted_loop(g_, index, extent);
    return is_last_trip(g_, v.in[op::Sub::left], extent) && is_within_counted_loop(g_, v.in[op::Sub::right], extent);
  }

  /// Whether the least and the greatest `index` can be found before the loop.
  [[nodiscard]] constexpr bool has_known_range(NodeId index) const {
    const Vertex& v = g_[index];
    if (is_invariant(index)) return true;
    if (v.op == code<op::Counter>) {
      const NodeId count = g_[g_.parent_of(index)].in[op::While::count];
      return count != no_node && is_invariant(count);
    }
    return (v.op == code<op::Add> || v.op == code<op::Sub>) && has_known_range(v.in[op::Add::left]) &&
           has_known_range(v.in[op::Add::right]);
  }

  [[nodiscard]] constexpr int work_of(NodeId node) const {
    constexpr int of_a_costly_function = 8;
    if (g_.has(node, trait::costly)) return of_a_costly_function;
    return g_.has(node, trait::elementwise | trait::update) ? 1 : 0;
  }

  const Graph& g_;
  Independence independence_;
  const ByNode<bool>& live_;
  RegionId body_;
  Nodes checks_;
  bool can_mask_ = false;
};

}  // namespace loopgrad::detail
