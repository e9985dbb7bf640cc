// Runs loops a block of trips at a time, which makes SIMD lines of scalars and matrices of vectors.
#pragma once

#include <loopgrad/passes/lanes.hpp>
#include <loopgrad/passes/loop_rewriter.hpp>

namespace loopgrad::detail {

class Blocking : public LoopRewriter {
 public:
  constexpr Blocking(Graph& graph, const FrozenGraph& frozen, const Graph& from) : LoopRewriter(graph, frozen, from) {
    replace_loop = [](Cloner& cloner, Id loop) { return static_cast<Blocking&>(cloner).try_blocks(loop); };
  }

  constexpr bool has_work() {
    for (int region = 1; region < from().regions.size; ++region)
      if (const Id loop = from().regions[region].owner;
          from().is<op::While>(loop) && live[loop] && LaneAnalysis(from(), live.items, loop).gains)
        return true;
    return false;
  }

 private:
  [[nodiscard]] constexpr bool is_nested(Id loop) const {
    for (int region = from()[loop].region; region != 0; region = from().regions[region].parent)
      if (from().is_loop(region)) return true;
    return false;
  }

  constexpr bool try_blocks(Id loop) {
    const LaneAnalysis analysis(from(), live.items, loop);
    if (!analysis.gains) return false;
    const Vector<Id> results = analysis.results();
    const Id count = (*this)(from()[loop].first);
    // A few lanes are slower than a plain loop, which shows only if that happens again and again.
    const bool keeps_plain = !g.is<op::Constant>(count) && (is_nested(loop) || analysis.has_inner_loop());
    const Id cond =
        keeps_plain ? open_cond(g, compute<op::LessEqual>(g, g.integer(LaneAnalysis::fewest_trips), count)) : 0;
    const int already_given = given.size;
    const Vector<Id> values = copy_in_blocks(analysis, count, results);
    given.size = already_given;
    if (keeps_plain) otherwise_plain(cond, loop, results, values);
    give(results, values);
    return true;
  }

  /// As many lanes as keep the largest value of a block in cache, and fill whole SIMD batches if they can.
  constexpr Id block_length(const LaneAnalysis& analysis) {
    constexpr Int most_lanes = 128;
    constexpr Int cached_elements = 32'768;
    constexpr Int batch = 8;
    Id largest = g.one;
    for (const Id node : analysis.contents) {
      if (!analysis.varies(node)) continue;
      Id size = g.one;
      for (Id rest = from()[node].shape; rest != 0; rest = from()[rest].second)
        size = compute<op::Mul>(g, size,
                                from()[from()[rest].first].region < region_of(from(), analysis.loop)
                                    ? (*this)(from()[rest].first)
                                    : g.integer(batch));
      largest = compute<op::Max>(g, largest, size);
    }
    const Id batches = compute<op::Div>(g, g.integer(cached_elements / batch), largest);
    const Id lanes = compute<op::Mul>(g, compute<op::Min>(g, batches, g.integer(most_lanes / batch)), g.integer(batch));
    // A value too large for the cache must not be multiplied beyond what memory holds.
    constexpr Int most_elements = Int{1} << 22;
    const Id fewest = compute<op::Min>(g, compute<op::Div>(g, g.integer(most_elements), largest), g.integer(2 * batch));
    return compute<op::Max>(g, lanes, compute<op::Max>(g, fewest, g.one));
  }

  /// Runs what was not computed ahead in a loop over the lanes, and gives `rows` this block's part of each stack.
  constexpr void copy_trip_by_trip(const LaneAnalysis& analysis, LaneCopier& copier, Id lanes,
                                   const Vector<Id>& results, const Vector<Id>& rows) {
    const Vector<Id> all = states(analysis.loop);
    const Id blocks = g.regions[g.current].owner;
    const Id inner = open_loop(g, lanes, RegionKind::internal_loop);
    const Id counter = counter_of(from(), analysis.loop);
    const Id lane = analysis.spread(counter) == Spread::falling
                        ? compute<op::Sub>(g, compute<op::Sub>(g, lanes, g.one), counter_of(g, inner))
                        : counter_of(g, inner);
    for (const Id node : analysis.contents)
      if (analysis.varies(node) && node != counter) copies[node] = copier.in_lane(node, lane);
    copies[counter] = copier.in_lane(counter, lane);
    Vector<Id> outer_states;
    const Vector<Id> nodes = members(region_of(from(), analysis.loop));
    for (int k = nodes.size - 1; k >= 0; --k) {
      if (from().is<op::State>(nodes[k])) {
        const Id initial = (*this)(from()[nodes[k]].first);
        Shape shape = from().shape_of(nodes[k]);
        Shape outer_shape = shape;
        for (int axis = 0; axis < shape.rank; ++axis) {
          const bool is_state = varies_in(from(), shape[axis], analysis.loop) && from().is<op::State>(shape[axis]);
          shape.extents[axis] = (*this)(shape[axis]);
          outer_shape.extents[axis] = is_state ? g[shape[axis]].first : shape[axis];
        }
        const Id outer = outer_states[outer_states.push(add_state(g, blocks, initial, g.list(outer_shape)))];
        copies[nodes[k]] = add_state(g, inner, outer, g.list(shape));
      } else if (!analysis.varies(nodes[k])) {
        copy(nodes[k]);
      }
    }
    for (const Id state : all) set_next(g, copies[state], (*this)(from()[state].second));
    close_loop(g, inner);
    for (int k = 0; k < results.size; ++k)
      if (from().is<op::Stack>(results[k])) rows[k] = stack_of(g, inner, (*this)(from()[results[k]].second));
    for (int k = 0; k < all.size; ++k)
      set_next(g, outer_states[k], final_value(g, copies[all[k]])), copies[all[k]] = outer_states[k];
  }

  constexpr Vector<Id> copy_in_blocks(const LaneAnalysis& analysis, Id count, const Vector<Id>& results) {
    const Id loop = analysis.loop;
    g.site = from()[loop].site;
    const Id length = block_length(analysis);
    const Id block_count = compute<op::Add>(g, compute<op::Div>(g, count, length),
                                            compute<op::Min>(g, compute<op::Mod>(g, count, length), g.one));
    const Id blocks = open_loop(g, block_count, from().regions[region_of(from(), loop)].kind);
    const Id first = compute<op::Mul>(g, counter_of(g, blocks), length);
    const bool divides = g.is<op::Constant>(block_count) && g[count].attribute % g[length].attribute == 0;
    const Id lanes = block_count == g.one ? count
                     : divides            ? length
                                          : compute<op::Min>(g, length, compute<op::Sub>(g, count, first));
    const Id counter = counter_of(from(), loop);
    copies[counter] = analysis.spread(counter) == Spread::rising
                          ? first
                          : compute<op::Add>(g, first, compute<op::Sub>(g, lanes, g.one));

    LaneCopier copier(*this, analysis, lanes);
    analysis.is_split ? copier.copy_ahead() : copier.copy_body(loop);
    Vector<Id> values(results.size);
    if (analysis.is_split) {
      copy_trip_by_trip(analysis, copier, lanes, results, values);
    } else {
      for (int k = 0; k < results.size; ++k)
        if (from().is<op::Stack>(results[k])) values[k] = copier.by_rows(from()[results[k]].second);
    }
    Vector<Id> offsets(results.size);
    for (int k = 0; k < results.size; ++k) {
      const Id rows = values[k];
      if (rows != 0) offsets[k] = compute<op::Mul>(g, first, element_count(g, g.shape_of(rows), 1));
      values[k] = rows != 0 ? g.unique(code<op::Identity>, g[rows].type, g[rows].shape, rows)
                            : (*this)(from()[results[k]].second);
    }
    close_loop(g, blocks);
    for (int k = 0; k < results.size; ++k)
      values[k] = offsets[k] == 0 ? final_value(g, values[k])
                                  : project(g, blocks, code<op::Stack>, g[values[k]].type,
                                            (*this)(from()[results[k]].shape), blocks, values[k], offsets[k]);
    return values;
  }
};

/// The same graph if no loop gains.
constexpr FrozenGraph in_blocks(const FrozenGraph& frozen) {
  if (frozen.regions.size == 1) return frozen;
  const Graph from = frozen.thawed();
  Graph g = frozen.successor();
  Blocking blocking(g, frozen, from);
  return blocking.has_work() ? blocking.rewritten() : frozen;
}

}  // namespace loopgrad::detail
