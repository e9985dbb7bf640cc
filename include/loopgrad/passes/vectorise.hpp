// Vectorise: runs loops a strip of trips at a time, which makes SIMD lines of scalars and matrices of vectors.
#pragma once

#include <loopgrad/passes/lanes.hpp>
#include <loopgrad/passes/loop_rewriter.hpp>

namespace loopgrad::detail {

/// Copies one loop as a loop over strips.
class StripMiner {
 public:
  constexpr StripMiner(Cloner& cloner, const LaneAnalysis& analysis)
      : to_(cloner),
        g_(cloner.g),
        from_(cloner.from),
        analysis_(analysis),
        loop_(analysis.loop()),
        counter_(from_.counter_of(loop_)) {}

  /// Returns what stands for each of the loop's `results`.
  constexpr Nodes copy(NodeId count, const Nodes& results) {
    g_.site = from_[loop_].site;
    const NodeId length = analysis_.is_in_registers() ? register_width(g_, analysis_) : strip_length();
    const NodeId strip_count = groups_of(g_, count, length);
    const NodeId strips = open_loop(g_, strip_count, kind_of_loop(from_, loop_));
    const bool divides = g_.is<op::Constant>(strip_count) && g_[count].attribute % g_[length].attribute == 0;
    const bool overlaps = !divides && strip_count != g_.one && may_overlap(count);
    NodeId first = compute<op::Mul>(g_, g_.counter_of(strips), length);
    if (overlaps) {
      first = compute<op::Min>(g_, first, compute<op::Sub>(g_, count, length));
      g_.edit(strips).in[op::While::settings] = overlapping_strips;
    }
    const NodeId lanes = strip_count == g_.one ? count
                         : divides || overlaps ? length
                                               : compute<op::Min>(g_, length, compute<op::Sub>(g_, count, first));
    to_.copies[counter_] = analysis_.spread(counter_) == Spread::rising
                               ? first
                               : compute<op::Add>(g_, first, compute<op::Sub>(g_, lanes, g_.one));

    Strip strip{to_, analysis_, lanes};
    LaneCopier copier(strip);
    Nodes values = copy_strip(strip, copier, results);
    Nodes offsets(results.size);
    for (int k = 0; k < results.size; ++k) {
      const NodeId rows = values[k];
      if (rows != no_node) offsets[k] = compute<op::Mul>(g_, first, element_count(g_, g_.shape_of(rows), 1));
      if (rows != no_node) values[k] = fresh_identity(g_, rows);
    }
    close_loop(g_, strips);
    for (int k = 0; k < results.size; ++k)
      values[k] = offsets[k] == no_node ? copier.final_of(from_[results[k]].in[op::Final::state])
                                        : project(g_, code<op::Stack>, from_[results[k]].type,
                                                  to_(from_[results[k]].shape), strips, values[k], offsets[k]);
    return values;
  }

  /// Whether strips beat the plain loop.
  constexpr NodeId is_faster(NodeId count) {
    const NodeId are_many = compute<op::LessEqual>(g_, g_.integer(LaneAnalysis::fewest_trips), count);
    if (!analysis_.guesses_short_vectors()) return are_many;
    const NodeId lanes = compute<op::Min>(g_, count, g_.integer(most_lanes));
    return compute<op::And>(g_, are_many, compute<op::LessEqual>(g_, largest_size(), lanes));
  }

 private:
  static constexpr Int most_lanes = 128;
  static constexpr Int batch = 8;

  /// The last strip of a short loop with no sums repeats some trips, which leaves every shape static.
  [[nodiscard]] constexpr bool may_overlap(NodeId count) const {
    constexpr Int most_trips = 64;
    return analysis_.is_in_registers() && g_.is<op::Constant>(count) && g_[count].attribute <= most_trips &&
           to_.states(loop_).size == 0;
  }

  /// The size of the largest value of a trip.
  constexpr NodeId largest_size() {
    NodeId largest = g_.one;
    Nodes sizes;
    for (const NodeId node : analysis_.contents()) {
      if (!analysis_.varies(node)) continue;
      NodeId size = g_.one;
      for (NodeId rest = from_[node].shape; rest != no_axes; rest = from_.tail(rest)) {
        const NodeId extent = from_.head(rest);
        size =
            compute<op::Mul>(g_, size, from_[extent].region < from_.region_of(loop_) ? to_(extent) : g_.integer(batch));
      }
      if (size == g_.one || sizes.contains(size)) continue;
      sizes.push(size);
      largest = compute<op::Max>(g_, largest, size);
    }
    return largest;
  }

  /// As many lanes as keep the largest value of a strip in cache, and fill whole SIMD batches if they can.
  constexpr NodeId strip_length() {
    constexpr Int cached_elements = 32'768;
    const NodeId largest = largest_size();
    const NodeId batches = compute<op::Div>(g_, g_.integer(cached_elements / batch), largest);
    const NodeId lanes =
        compute<op::Mul>(g_, compute<op::Min>(g_, batches, g_.integer(most_lanes / batch)), g_.integer(batch));
    // A value too large for the cache must not be multiplied beyond what memory holds.
    constexpr Int most_elements = Int{1} << 22;
    const NodeId fewest =
        compute<op::Min>(g_, compute<op::Div>(g_, g_.integer(most_elements), largest), g_.integer(2 * batch));
    return compute<op::Max>(g_, lanes, compute<op::Max>(g_, fewest, g_.one));
  }

  /// Copies the body, and returns this strip's rows of each of `results` that is a stack.
  constexpr Nodes copy_strip(Strip& strip, LaneCopier& copier, const Nodes& results) {
    Nodes rows(results.size);
    if (analysis_.is_split()) {
      copier.copy_ahead();
      copy_trip_by_trip(strip, results, rows);
      return rows;
    }
    copier.copy_body(loop_);
    for (int k = 0; k < results.size; ++k)
      if (from_.is<op::Stack>(results[k])) rows[k] = strip.by_rows(from_[results[k]].in[op::Stack::value]);
    return rows;
  }

  /// Runs what was not computed ahead in a loop over the lanes.
  constexpr void copy_trip_by_trip(Strip& strip, const Nodes& results, Nodes& rows) {
    const Nodes states = to_.states(loop_);
    const NodeId strips = g_.regions[g_.current].owner;
    const NodeId inner = open_loop(g_, strip.count, RegionKind::internal_loop);
    const NodeId lane = analysis_.spread(counter_) == Spread::falling
                            ? compute<op::Sub>(g_, compute<op::Sub>(g_, strip.count, g_.one), g_.counter_of(inner))
                            : g_.counter_of(inner);
    for (const NodeId node : analysis_.contents())
      if (analysis_.varies(node) && node != counter_ && !from_.has(node, trait::call))
        to_.copies[node] = strip.in_lane(node, lane);
    to_.copies[counter_] = strip.in_lane(counter_, lane);

    Nodes outer_states;
    const Nodes nodes = to_.members(from_.region_of(loop_));
    for (int k = nodes.size - 1; k >= 0; --k)
      if (from_.is<op::State>(nodes[k]))
        outer_states.push(copy_state(nodes[k], strips, inner));
      else if (!analysis_.varies(nodes[k]))
        to_.copy(nodes[k]);
    for (const NodeId state : states) set_next(g_, to_.copies[state], to_(next_of(from_, state)));
    close_loop(g_, inner);

    for (int k = 0; k < results.size; ++k)
      if (from_.is<op::Stack>(results[k])) rows[k] = stack_of(g_, inner, to_(from_[results[k]].in[op::Stack::value]));
    for (int k = 0; k < states.size; ++k) {
      set_next(g_, outer_states[k], final_value(g_, to_.copies[states[k]]));
      to_.copies[states[k]] = outer_states[k];
    }
  }

  /// A state becomes one of each loop. Returns that of the outer.
  constexpr NodeId copy_state(NodeId state, NodeId strips, NodeId inner) {
    const NodeId initial = to_(initial_of(from_, state));
    Shape shape = from_.shape_of(state);
    Shape outer_shape = shape;
    for (int axis = 0; axis < shape.rank; ++axis) {
      const bool is_state = varies_in(from_, shape[axis], loop_) && from_.is<op::State>(shape[axis]);
      shape.extents[axis] = to_(shape[axis]);
      outer_shape.extents[axis] = is_state ? initial_of(g_, shape[axis]) : shape[axis];
    }
    const NodeId outer = add_state(g_, strips, initial, g_.list(outer_shape));
    to_.copies[state] = add_state(g_, inner, outer, g_.list(shape));
    return outer;
  }

  Cloner& to_;
  Builder& g_;
  const Graph& from_;
  const LaneAnalysis& analysis_;
  NodeId loop_;
  NodeId counter_;
};

constexpr bool is_in_a_loop(const Graph& g, NodeId node) {
  for (RegionId region = g[node].region; region != root_region; region = g.regions[region].parent)
    if (g.is_loop(region)) return true;
  return false;
}

constexpr bool try_strips(LoopRewriter& rewriter, NodeId loop) {
  Cloner& cloner = rewriter.cloner;
  Builder& g = cloner.g;
  const LaneAnalysis analysis(cloner.from, cloner.live, loop, holding_of(cloner.from, loop));
  if (!analysis.gains()) return false;
  const Nodes results = analysis.results();
  const NodeId count = cloner(cloner.from[loop].in[op::While::count]);
  // A few lanes are slower than a plain loop, which shows only if that happens again and again. A loop over rows
  // stands for whole-tensor operations, which were no faster.
  const bool may_be_few = !g.is<op::Constant>(count) && !analysis.is_in_registers() &&
                          kind_of_loop(cloner.from, loop) != RegionKind::rows &&
                          (is_in_a_loop(cloner.from, loop) || analysis.has_inner_loop());
  const bool keeps_plain = may_be_few || analysis.guesses_short_vectors();
  StripMiner miner(cloner, analysis);
  const NodeId cond = keeps_plain ? open_cond(g, miner.is_faster(count)) : no_node;
  Nodes values = miner.copy(count, results);
  if (keeps_plain) rewriter.otherwise_plain(cond, loop, results, values);
  rewriter.give(results, values);
  return true;
}

constexpr bool has_loops_to_vectorise(const Graph& g) {
  return any_loop(g, [&](NodeId loop, const ByNode<bool>& live) {
    return holding_of(g, loop) == Holding::in_registers || LaneAnalysis(g, live, loop, Holding::in_strips).gains();
  });
}

constexpr Builder vectorised(const Graph& from) {
  Builder g = Builder::successor_of(from);
  LoopRewriter rewriter(g, from);
  rewriter.copy_all([&](NodeId loop) { return try_strips(rewriter, loop); });
  return g;
}

}  // namespace loopgrad::detail
