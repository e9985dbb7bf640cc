// Copies a graph, and lets a pass build some of its loops in another way.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/ir/frozen.hpp>

namespace loopgrad::detail {

class LoopRewriter : public Cloner {
 public:
  /// `from` is `frozen`, thawed.
  constexpr LoopRewriter(Graph& graph, const FrozenGraph& frozen, const Graph& from)
      : Cloner(graph, frozen.nodes.items, frozen.nodes.size, frozen.regions.items, frozen.output_list()),
        from_(from),
        frozen_(frozen) {
    replaces_loops = true;
  }

  constexpr FrozenGraph rewritten() {
    copy_region(0);
    Vector<Id> outputs = frozen_.output_list();
    for (Id& output : outputs) output = (*this)(output);
    FrozenGraph result = freeze(g, outputs);
    result.stacks = frozen_.stacks;
    return result;
  }

 protected:
  [[nodiscard]] constexpr const Graph& from() const { return from_; }

  /// Ends `cond`, whose first branch made `values` for the `results` of `loop`, with the loop as it was written.
  constexpr void otherwise_plain(Id cond, Id loop, const Vector<Id>& results, const Vector<Id>& values) {
    open_else(g, cond);
    replaces_loops = false;
    copy(loop);
    for (const Id outcome : results) copy(outcome);
    replaces_loops = true;
    close_cond(g, cond);
    for (int k = 0; k < results.size; ++k) values[k] = merge(g, cond, values[k], copies[results[k]]);
  }

  constexpr void give(const Vector<Id>& results, const Vector<Id>& values) {
    for (int k = 0; k < results.size; ++k) copies[results[k]] = values[k], given.push(results[k]);
  }

 private:
  const Graph& from_;
  const FrozenGraph& frozen_;
};

}  // namespace loopgrad::detail
