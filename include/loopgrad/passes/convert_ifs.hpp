// Turns the short branches of an independent loop into masks, so that its trips can share SIMD batches.
#pragma once

#include <loopgrad/passes/branch_analysis.hpp>
#include <loopgrad/passes/lane_analysis.hpp>
#include <loopgrad/passes/loop_rewriter.hpp>

namespace loopgrad::detail {

class Masking : public LoopRewriter {
 public:
  constexpr Masking(Graph& graph, const FrozenGraph& frozen, const Graph& from) : LoopRewriter(graph, frozen, from) {
    replace_loop = [](Cloner& cloner, Id loop) { return static_cast<Masking&>(cloner).try_masks(loop); };
  }

  constexpr bool has_work() {
    for (int region = 1; region < from().regions.size; ++region)
      if (const Id loop = from().regions[region].owner;
          from().is<op::While>(loop) && live[loop] && BranchAnalysis(from(), live.items, loop).can_mask)
        return true;
    return false;
  }

 private:
  /// Masks pay only in a loop that then runs in blocks. Any other attempt is left unused.
  constexpr bool try_masks(Id loop) {
    const BranchAnalysis analysis(from(), live.items, loop);
    if (!analysis.can_mask) return false;
    g.site = from()[loop].site;
    const Id is_safe = all_inside(analysis);
    if (is_safe == g.boolean(false)) return false;
    const Id cond = is_safe == g.boolean(true) ? 0 : open_cond(g, is_safe);
    const Vector<Id> results = results_of(from(), live.items, loop);
    const Vector<Id> values(results.size);
    copy_masked(analysis, loop, g.boolean(true));
    for (int k = 0; k < results.size; ++k) values[k] = copy(results[k]);
    if (!runs_in_blocks(copies[loop], values)) {
      if (cond != 0) open_else(g, cond), close_cond(g, cond);
      return false;
    }
    if (cond != 0) otherwise_plain(cond, loop, results, values);
    give(results, values);
    return true;
  }

  [[nodiscard]] constexpr bool runs_in_blocks(Id loop, const Vector<Id>& values) const {
    const Vector<bool> needed = live_nodes(g.nodes.items, g.nodes.size, values.items, values.size);
    const LaneAnalysis lanes(g, needed.items, loop);
    return lanes.gains && !lanes.is_split;
  }

  /// Whether every trip would pass the checks that are inside branches.
  constexpr Id all_inside(const BranchAnalysis& analysis) {
    Id passes = g.boolean(true);
    for (const Id check : analysis.checks) {
      const Vertex& v = from()[check];
      const Id starts_inside = compute<op::LessEqual>(g, g.zero, extreme(analysis, v.first, false));
      const Id ends_inside = compute<op::Less>(g, extreme(analysis, v.first, true), (*this)(v.second));
      // An index that wraps around would otherwise pass.
      const Id is_ordered = compute<op::LessEqual>(g, g.zero, extreme(analysis, v.first, true));
      passes =
          compute<op::And>(g, passes, compute<op::And>(g, starts_inside, compute<op::And>(g, ends_inside, is_ordered)));
    }
    return passes;
  }

  constexpr Id extreme(const BranchAnalysis& analysis, Id index, bool greatest) {
    const Vertex& v = from()[index];
    if (analysis.is_invariant(index)) return (*this)(index);
    if (v.op == code<op::Counter>)
      return greatest ? compute<op::Sub>(g, (*this)(from()[from().regions[v.region].owner].first), g.one) : g.zero;
    const Id first = extreme(analysis, v.first, greatest);
    return elementwise(g, v.op, v.type, first, extreme(analysis, v.second, greatest == (v.op == code<op::Add>)));
  }

  constexpr void copy_region_masked(const BranchAnalysis& analysis, int region, Id mask) {
    const Vector<Id> nodes = members(region);
    for (int k = nodes.size - 1; k >= 0; --k) copy_masked(analysis, nodes[k], mask);
  }

  /// `mask` holds in the trips that would run `node`.
  constexpr void copy_masked(const BranchAnalysis& analysis, Id node, Id mask) {
    const Vertex& v = from()[node];
    g.site = v.site;
    if (v.op == code<op::While>) {
      begin_loop(node);
      copy_region_masked(analysis, region_of(from(), node), mask);
      end_loop(node);
    } else if (v.op == code<op::Cond>) {
      copy_branches(analysis, node, mask);
    } else if (v.op == code<op::Merge>) {
      if (!analysis.is_sum(node)) copies[node] = chosen(v);
    } else if (mask != g.boolean(true) && analysis.is_sum(node)) {
      copies[node] = added(analysis, v, mask);
    } else if (mask != g.boolean(true) && has_trait(v.op, trait::elementwise)) {
      const Id first = tamed(v.first, v, mask);
      const Id second = tamed(v.second, v, mask);
      copies[node] = elementwise(g, v.op, v.type, first, second, tamed(v.third, v, mask), v.attribute);
    } else {
      copy(node);
    }
  }

  /// The second branch adds to what the first made of each sum.
  constexpr void copy_branches(const BranchAnalysis& analysis, Id cond, Id mask) {
    const Id test = (*this)(from()[cond].first);
    copy_region_masked(analysis, region_of(from(), cond), compute<op::And>(g, mask, test));
    Vector<Id> sums;
    Vector<Id> before;
    for (const Vector<Id> results = results_of(from(), live.items, cond); const Id result : results)
      if (analysis.is_sum(result)) {
        const Id start = analysis.sum_before(cond, from()[result].third);
        sums.push(result), before.push(copies[start]);
        copies[start] = copies[from()[result].second];
      }
    copy_region_masked(analysis, region_of(from(), cond) + 1, compute<op::And>(g, mask, compute<op::Not>(g, test)));
    for (int k = 0; k < sums.size; ++k) {
      const Id last = from()[sums[k]].third;
      copies[sums[k]] = copies[last];
      copies[analysis.sum_before(cond, last)] = before[k];
    }
  }

  constexpr Id chosen(const Vertex& result) {
    const Id test = (*this)(from()[result.first].first);
    const Id if_true = (*this)(result.second);
    const Id if_false = (*this)(result.third);
    if (result.type != Type::boolean) return select(g, test, if_true, if_false);
    const Id by_first = compute<op::And>(g, test, if_true);
    return compute<op::Or>(g, by_first, compute<op::And>(g, compute<op::Not>(g, test), if_false));
  }

  constexpr Id added(const BranchAnalysis& analysis, const Vertex& v, Id mask) {
    const bool is_update = v.op == code<op::AddInto>;
    const Id total = analysis.is_sum(v.first) ? v.first : v.second;
    const Id whole = (*this)(is_update ? v.third : v.first + v.second - total);
    const Id term = v.type == Type::boolean ? compute<op::And>(g, mask, whole) : materialise(g, {whole, mask});
    return is_update ? update(g, v.op, copies[total], unpack_map(g, (*this)(v.second), v.attribute), term)
                     : elementwise(g, v.op, v.type, copies[total], term);
  }

  /// A trip that chose otherwise computes on a number in every function's domain, so that it can neither overflow
  /// nor take a slow path.
  constexpr Id tamed(Id operand, const Vertex& reader, Id mask) {
    constexpr double harmless = 0.5;
    const Vertex& v = from()[operand];
    const bool is_tame = v.region == reader.region && has_trait(v.op, trait::elementwise) &&
                         !has_trait(reader.op, trait::costly) && reader.op != code<op::Div>;
    if (!is_real(v.type) || v.op == code<op::Constant> || is_tame) return (*this)(operand);
    return select(g, mask, (*this)(operand), g.number(v.type, harmless));
  }
};

constexpr bool has_branch_in_loop(const FrozenGraph& frozen) {
  for (int region = 1; region < frozen.regions.size; ++region)
    if (const Region& own = frozen.regions.items[region]; own.kind == RegionKind::branch && own.parent != 0)
      return true;
  return false;
}

/// The same graph if no loop has such branches.
constexpr FrozenGraph with_masks(const FrozenGraph& frozen) {
  if (!has_branch_in_loop(frozen)) return frozen;
  const Graph from = frozen.thawed();
  Graph g = frozen.successor();
  Masking masking(g, frozen, from);
  return masking.has_work() ? masking.rewritten() : frozen;
}

}  // namespace loopgrad::detail
