// ConvertIfs: turns the short branches of an independent loop into masks, so that its trips can share SIMD batches.
#pragma once

#include <loopgrad/passes/branch_analysis.hpp>
#include <loopgrad/passes/lane_analysis.hpp>
#include <loopgrad/passes/loop_rewriter.hpp>

namespace loopgrad::detail {

/// Copies one loop with masks for its branches.
class IfConverter {
 public:
  constexpr IfConverter(Cloner& cloner, const BranchAnalysis& analysis)
      : to_(cloner), g_(cloner.g), from_(cloner.from), analysis_(analysis) {}

  /// Whether every trip would pass the checks that are inside branches.
  constexpr NodeId all_inside() {
    NodeId passes = g_.boolean(true);
    for (const NodeId check : analysis_.checks()) {
      const NodeId index = from_[check].in[op::CheckIndex::index];
      const NodeId starts_inside = compute<op::LessEqual>(g_, g_.zero, extreme(index, false));
      const NodeId greatest = extreme(index, true);
      const NodeId ends_inside = compute<op::Less>(g_, greatest, to_(from_[check].in[op::CheckIndex::extent]));
      // An index that wraps around would otherwise pass.
      const NodeId is_ordered = compute<op::LessEqual>(g_, g_.zero, greatest);
      passes = compute<op::And>(g_, passes,
                                compute<op::And>(g_, starts_inside, compute<op::And>(g_, ends_inside, is_ordered)));
    }
    return passes;
  }

  /// `mask` holds in the trips that would run `node`.
  constexpr void copy(NodeId node, NodeId mask) {
    const Vertex& v = from_[node];
    g_.site = v.site;
    if (v.op == code<op::While>) {
      to_.begin_loop(node);
      copy_region(from_.region_of(node), mask);
      to_.end_loop(node);
    } else if (v.op == code<op::Cond>) {
      copy_branches(node, mask);
    } else if (v.op == code<op::Merge>) {
      if (!analysis_.is_sum(node)) to_.copies[node] = chosen(v);
    } else if (mask != g_.boolean(true) && analysis_.is_sum(node)) {
      to_.copies[node] = added(v, mask);
    } else if (mask != g_.boolean(true) && from_.has(node, trait::elementwise)) {
      const NodeId operands[] = {safe_operand(v.in[0], v, mask), safe_operand(v.in[1], v, mask),
                                 safe_operand(v.in[2], v, mask)};
      to_.copies[node] = elementwise(g_, v.op, v.type, operands[0], operands[1], operands[2], v.attribute);
    } else {
      to_.copy(node);
    }
  }

 private:
  constexpr NodeId extreme(NodeId index, bool greatest) {
    const Vertex& v = from_[index];
    if (analysis_.is_invariant(index)) return to_(index);
    if (v.op == code<op::Counter>)
      return greatest ? compute<op::Sub>(g_, to_(from_[from_.parent_of(index)].in[op::While::count]), g_.one) : g_.zero;
    const NodeId left = extreme(v.in[op::Add::left], greatest);
    return elementwise(g_, v.op, v.type, left, extreme(v.in[op::Add::right], greatest == (v.op == code<op::Add>)));
  }

  constexpr void copy_region(RegionId region, NodeId mask) {
    const Nodes nodes = to_.members(region);
    for (int k = nodes.size - 1; k >= 0; --k) copy(nodes[k], mask);
  }

  /// The second branch adds to what the first made of each sum.
  constexpr void copy_branches(NodeId cond, NodeId mask) {
    const NodeId test = to_(from_[cond].in[op::Cond::test]);
    copy_region(from_.region_of(cond), compute<op::And>(g_, mask, test));
    Nodes sums;
    Nodes before;
    for (const Nodes results = results_of(from_, to_.live, cond); const NodeId result : results)
      if (analysis_.is_sum(result)) {
        const NodeId start = analysis_.sum_before(cond, from_[result].in[op::Merge::if_false]);
        sums.push(result);
        before.push(to_.copies[start]);
        to_.copies[start] = to_.copies[from_[result].in[op::Merge::if_true]];
      }
    copy_region(from_.else_of(cond), compute<op::And>(g_, mask, compute<op::Not>(g_, test)));
    for (int k = 0; k < sums.size; ++k) {
      const NodeId last = from_[sums[k]].in[op::Merge::if_false];
      to_.copies[sums[k]] = to_.copies[last];
      to_.copies[analysis_.sum_before(cond, last)] = before[k];
    }
  }

  constexpr NodeId chosen(const Vertex& merged) {
    const NodeId test = to_(from_[merged.in[op::Merge::cond]].in[op::Cond::test]);
    const NodeId if_true = to_(merged.in[op::Merge::if_true]);
    const NodeId if_false = to_(merged.in[op::Merge::if_false]);
    if (merged.type != Type::boolean) return select(g_, test, if_true, if_false);
    const NodeId by_first = compute<op::And>(g_, test, if_true);
    return compute<op::Or>(g_, by_first, compute<op::And>(g_, compute<op::Not>(g_, test), if_false));
  }

  constexpr NodeId added(const Vertex& v, NodeId mask) {
    const bool is_update = v.op == code<op::AddInto>;
    const NodeId sum = to_(is_update ? v.in[op::AddInto::base] : analysis_.sums().sum_operand(v));
    const NodeId whole = to_(is_update ? v.in[op::AddInto::value] : analysis_.sums().term_operand(v));
    const NodeId term = v.type == Type::boolean ? compute<op::And>(g_, mask, whole) : materialise(g_, {whole, mask});
    return is_update ? update(g_, v.op, sum, unpack_map(g_, to_(v.in[op::AddInto::starts]), v.attribute), term)
                     : elementwise(g_, v.op, v.type, sum, term);
  }

  /// A trip that chose otherwise computes on a number in every function's domain, so that it can neither overflow
  /// nor take a slow path.
  constexpr NodeId safe_operand(NodeId operand, const Vertex& reader, NodeId mask) {
    constexpr double harmless = 0.5;
    const Vertex& v = from_[operand];
    const bool is_safe = v.region == reader.region && from_.has(operand, trait::elementwise) &&
                         (reader.traits & trait::costly) == 0U && reader.op != code<op::Div>;
    if (!is_real(v.type) || v.op == code<op::Constant> || is_safe) return to_(operand);
    return select(g_, mask, to_(operand), g_.number(v.type, harmless));
  }

  Cloner& to_;
  Builder& g_;
  const Graph& from_;
  const BranchAnalysis& analysis_;
};

constexpr bool is_vectorised_whole(const Graph& g, NodeId loop, const Nodes& values) {
  const ByNode<bool> needed = live_nodes(g, values);
  const LaneAnalysis lanes(g, needed, loop, Holding::in_strips);
  return lanes.gains() && !lanes.is_split();
}

/// Masks pay only in a loop that is then vectorised. Any other attempt is left unused.
constexpr bool try_masks(LoopRewriter& rewriter, NodeId loop) {
  Cloner& cloner = rewriter.cloner;
  Builder& g = cloner.g;
  const BranchAnalysis analysis(cloner.from, cloner.live, loop);
  if (!analysis.can_mask()) return false;
  IfConverter converter(cloner, analysis);
  const NodeId is_safe = converter.all_inside();
  if (is_safe == g.boolean(false)) return false;

  const NodeId cond = is_safe == g.boolean(true) ? no_node : open_cond(g, is_safe);
  const Nodes results = rewriter.results(loop);
  Nodes values(results.size);
  converter.copy(loop, g.boolean(true));
  for (int k = results.size - 1; k >= 0; --k) values[k] = cloner.copy(results[k]);
  if (!is_vectorised_whole(g, cloner.copies[loop], values)) {
    if (cond != no_node) {
      open_else(g, cond);
      close_cond(g, cond);
    }
    return false;
  }
  if (cond != no_node) rewriter.otherwise_plain(cond, loop, results, values);
  rewriter.give(results, values);
  return true;
}

constexpr bool has_ifs_to_convert(const Graph& g) {
  bool has_inner_branch = false;
  for (const Region& region : g.regions)
    has_inner_branch = has_inner_branch || (region.kind == RegionKind::branch && region.parent != root_region);
  return has_inner_branch &&
         any_loop(g, [&](NodeId loop, const ByNode<bool>& live) { return BranchAnalysis(g, live, loop).can_mask(); });
}

constexpr Builder with_ifs_converted(const Graph& from) {
  Builder g = Builder::successor_of(from);
  LoopRewriter rewriter(g, from);
  rewriter.copy_all([&](NodeId loop) { return try_masks(rewriter, loop); });
  return g;
}

}  // namespace loopgrad::detail
