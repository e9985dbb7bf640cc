// Decides whether the branches in an independent loop on scalars can run under masks. All that is in them must be
// short, and harmless in a trip that chose otherwise.
#pragma once

#include <loopgrad/ir/regions.hpp>
#include <loopgrad/passes/independence.hpp>

namespace loopgrad::detail {

class BranchAnalysis {
 public:
  /// The checks of indices inside branches. They may run in every trip only if none of them would fail.
  Vector<Id> checks;
  bool can_mask = false;

  constexpr BranchAnalysis(const Graph& graph, const bool* live, Id loop)
      : g_(graph), independence_(graph, live), live_(live), body_(region_of(graph, loop)) {
    if (!independence_.holds(loop)) return;
    Vector<int> work(g_.regions.size);
    bool has_branch = false;
    for (const Vector<Id> all = independence_.contents(loop); const Id node : all) {
      if (!is_scalar_work(node) || (g_.is<op::Cond>(node) && !continues_its_sums(node))) return;
      has_branch = has_branch || g_.is<op::Cond>(node);
      const int branch = outermost_branch(node);
      if (branch == 0) continue;
      if (!is_harmless(node, branch) || (work[branch] += work_of(node)) > most_work) return;
      if (g_.is<op::CheckIndex>(node)) checks.push(node);
    }
    can_mask = has_branch;
  }

  [[nodiscard]] constexpr bool is_sum(Id node) const { return independence_.is_sum(node); }
  [[nodiscard]] constexpr bool is_invariant(Id node) const { return !g_.encloses(body_, g_[node].region); }

  /// The running sum as it was before `cond`, given what one of its branches made of it.
  [[nodiscard]] constexpr Id sum_before(Id cond, Id node) const {
    const int first = region_of(g_, cond);
    while (g_.encloses(first, g_[node].region) || g_.encloses(first + 1, g_[node].region))
      node = is_sum(g_[node].first) ? g_[node].first : is_sum(g_[node].second) ? g_[node].second : g_[node].third;
    return node;
  }

 private:
  // A branch that is seldom taken would cost more in every lane than it does when it is skipped.
  static constexpr int most_work = 64;

  /// The branch in the loop that holds `node`, or 0.
  [[nodiscard]] constexpr int outermost_branch(Id node) const {
    int found = 0;
    for (int region = g_[node].region; region != body_; region = g_.regions[region].parent)
      if (!g_.is_loop(region)) found = region;
    return found;
  }

  /// Tensors, however small, cost about as much to lay out by lanes as masks save.
  [[nodiscard]] constexpr bool is_scalar_work(Id node) const {
    const Vertex& v = g_[node];
    if (v.op == code<op::Stack>) return g_[v.second].shape == 0;
    if (has_trait(v.op, trait::update) && g_[v.third].shape != 0) return false;
    return v.shape == 0 || is_sum(node);
  }

  /// Whether both branches carry each sum on from one place, and no two results share that place.
  [[nodiscard]] constexpr bool continues_its_sums(Id cond) const {
    Vector<Id> sums;
    for (const Vector<Id> results = results_of(g_, live_, cond); const Id result : results) {
      if (!is_sum(result)) continue;
      const Vertex& v = g_[result];
      if (g_[v.second].shape != v.shape || g_[v.third].shape != v.shape) return false;
      const Id before = sum_before(cond, v.second);
      if (before != sum_before(cond, v.third)) return false;
      for (const Id known : sums)
        if (known == before) return false;
      sums.push(before);
    }
    return true;
  }

  [[nodiscard]] constexpr bool is_harmless(Id node, int branch) const {
    const Vertex& v = g_[node];
    if (v.op == code<op::Cond> || v.op == code<op::Merge>) return true;
    if (v.op == code<op::CheckIndex>) return is_invariant(v.second) && has_known_range(v.first);
    // Adding zeros to a row of a sparse gradient would list that row.
    if (v.op == code<op::AddInto>) return is_sum(node) && (v.attribute & gather_bit) == 0 && stays_inside(node, branch);
    if (v.op == code<op::View>) return !is_sum(node) && stays_inside(node, branch);
    return v.shape == 0 && has_trait(v.op, trait::elementwise) && !has_trait(v.op, trait::throws | trait::lane_wise);
  }

  /// Whether the index map of `node` is inside its base, whichever way the trip went.
  [[nodiscard]] constexpr bool stays_inside(Id node, int branch) const {
    const IndexMap map = map_of(g_, node);
    const Shape base = g_.shape_of(g_[node].first);
    bool is_inside = map.guard == 0 || !g_.encloses(branch, g_[map.guard].region);
    for (int a = 0; a < map.rank; ++a)
      is_inside = is_inside && (g_.is<op::Constant>(map.start[a])
                                    ? g_.is<op::Constant>(base[a])
                                    : map.driver[a] == IndexMap::fixed && is_index_of(map.start[a], base[a]));
    return is_inside;
  }

  [[nodiscard]] constexpr bool is_index_of(Id index, Id extent) const {
    const Vertex& v = g_[index];
    if (v.op == code<op::CheckIndex>) return v.second == extent;
    if (v.op != code<op::Sub>) return is_within_counted_loop(g_, index, extent);
    return is_last_trip(g_, v.first, extent) && is_within_counted_loop(g_, v.second, extent);
  }

  /// Whether the least and the greatest `index` can be found before the loop.
  [[nodiscard]] constexpr bool has_known_range(Id index) const {
    const Vertex& v = g_[index];
    if (is_invariant(index)) return true;
    if (v.op == code<op::Counter>) {
      const Id count = g_[g_.regions[v.region].owner].first;
      return count != 0 && is_invariant(count);
    }
    return (v.op == code<op::Add> || v.op == code<op::Sub>) && has_known_range(v.first) && has_known_range(v.second);
  }

  [[nodiscard]] constexpr int work_of(Id node) const {
    constexpr int of_a_costly_function = 8;
    if (has_trait(g_[node].op, trait::costly)) return of_a_costly_function;
    return has_trait(g_[node].op, trait::elementwise | trait::update) ? 1 : 0;
  }

  const Graph& g_;
  Independence independence_;
  const bool* live_;
  int body_;
};

}  // namespace loopgrad::detail
