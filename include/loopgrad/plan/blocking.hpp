// Runs independent loops a block of trips at a time, which makes SIMD lines of scalars and matrices of vectors.
#pragma once

#include <loopgrad/graph/frozen.hpp>
#include <loopgrad/plan/lanes.hpp>

namespace loopgrad::detail {

class Blocking : public Cloner {
 public:
  constexpr Blocking(Graph& graph, const FrozenGraph& frozen, const Graph& from, const Vector<Id>& outputs)
      : Cloner(graph, frozen.nodes.items, frozen.nodes.size, frozen.regions.items, outputs),
        from_(from),
        analysis_(from, live.items) {
    replaces_loops = true;
    replace_loop = [](Cloner& cloner, Id loop) { return static_cast<Blocking&>(cloner).try_blocks(loop); };
  }

  constexpr bool has_work() {
    for (int region = 1; region < from_.regions.size; ++region)
      if (const Id loop = from_.regions[region].owner; from_.is<op::While>(loop) && live[loop] && analysis_.gains(loop))
        return true;
    return false;
  }

 private:
  constexpr bool try_blocks(Id loop) {
    if (!analysis_.gains(loop)) return false;
    const Vector<Id> results = analysis_.results(loop);
    const Id count = (*this)(from_[loop].first);
    const Id cond = g.is<op::Constant>(count)
                        ? 0
                        : open_cond(g, compute<op::LessEqual>(g, g.integer(LaneAnalysis::fewest_trips), count));
    Vector<Id> values = copy_in_blocks(loop, count, results);
    if (cond != 0) {
      open_else(g, cond);
      // The few trips of the plain loop are not worth the compile time of blocks within them.
      replaces_loops = false;
      copy(loop);
      for (const Id outcome : results) copy(outcome);
      replaces_loops = true;
      close_cond(g, cond);
      for (int k = 0; k < results.size; ++k) values[k] = merge(g, cond, values[k], copies[results[k]]);
    }
    for (int k = 0; k < results.size; ++k) copies[results[k]] = values[k], given.push(results[k]);
    return true;
  }

  /// As many lanes as keep the largest value of a block in cache, and fill whole SIMD batches if they can.
  constexpr Id block_length(Id loop) {
    constexpr Int most_lanes = 128;
    constexpr Int cached_elements = 32'768;
    constexpr Int batch = 8;
    Id largest = g.one;
    for (const Id node : analysis_.contents) {
      if (!analysis_.varies(node)) continue;
      Id size = g.one;
      for (Id rest = from_[node].shape; rest != 0; rest = from_[rest].second)
        size = compute<op::Mul>(
            g, size,
            from_[from_[rest].first].region < region_of(from_, loop) ? (*this)(from_[rest].first) : g.integer(batch));
      largest = compute<op::Max>(g, largest, size);
    }
    const Id batches = compute<op::Div>(g, g.integer(cached_elements / batch), largest);
    const Id lanes = compute<op::Mul>(g, compute<op::Min>(g, batches, g.integer(most_lanes / batch)), g.integer(batch));
    // A value too large for the cache must not be multiplied beyond what memory holds.
    constexpr Int most_elements = Int{1} << 22;
    const Id fewest = compute<op::Min>(g, compute<op::Div>(g, g.integer(most_elements), largest), g.integer(2 * batch));
    return compute<op::Max>(g, lanes, compute<op::Max>(g, fewest, g.one));
  }

  constexpr Vector<Id> copy_in_blocks(Id loop, Id count, const Vector<Id>& results) {
    g.site = from_[loop].site;
    const Id length = block_length(loop);
    const Id last = compute<op::Sub>(g, count, g.one);
    const Id block_count = compute<op::Add>(g, compute<op::Div>(g, last, length), g.one);
    const Id blocks = open_loop(g, block_count);
    const Id first = compute<op::Mul>(g, counter_of(g, blocks), length);
    const bool divides = g.is<op::Constant>(block_count) && g[count].attribute % g[length].attribute == 0;
    const Id lanes = block_count == g.one ? count
                     : divides            ? length
                                          : compute<op::Min>(g, length, compute<op::Sub>(g, count, first));
    const Id counter = counter_of(from_, loop);
    copies[counter] = analysis_.spread(counter) == Spread::falling ? compute<op::Sub>(g, last, first) : first;

    LaneCopier copier(*this, analysis_, lanes);
    copier.copy_body(loop);
    Vector<Id> values;
    Vector<Id> offsets;
    for (const Id outcome : results) {
      const bool is_stack = from_.is<op::Stack>(outcome);
      const Id rows = is_stack ? copier.by_rows(from_[outcome].second) : 0;
      offsets.push(is_stack ? compute<op::Mul>(g, first, element_count(g, g.shape_of(rows), 1)) : 0);
      values.push(is_stack ? g.unique(code<op::Identity>, g[rows].type, g[rows].shape, rows)
                           : (*this)(from_[outcome].second));
    }
    close_loop(g, blocks);
    for (int k = 0; k < results.size; ++k)
      values[k] = offsets[k] == 0 ? final_value(g, values[k])
                                  : project(g, blocks, code<op::Stack>, g[values[k]].type,
                                            (*this)(from_[results[k]].shape), blocks, values[k], offsets[k]);
    return values;
  }

  const Graph& from_;
  LaneAnalysis analysis_;
};

/// The same graph if no loop gains.
constexpr FrozenGraph in_blocks(const FrozenGraph& frozen) {
  if (frozen.regions.size == 1) return frozen;
  const Graph from = frozen.thawed();
  Vector<Id> outputs;
  outputs.append(frozen.outputs.items, frozen.outputs.size);
  Graph g = frozen.successor();
  Blocking blocking(g, frozen, from, outputs);
  if (!blocking.has_work()) return frozen;
  blocking.copy_region(0);
  for (Id& output : outputs) output = blocking(output);
  FrozenGraph blocked = freeze(g, outputs);
  blocked.stacks = frozen.stacks;
  return blocked;
}

}  // namespace loopgrad::detail
