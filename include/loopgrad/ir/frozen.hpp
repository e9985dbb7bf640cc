// A graph as one compile-time pass hands it to the next.
#pragma once

#include <loopgrad/ir/liveness.hpp>
#include <type_traits>

namespace loopgrad::detail {

/// For its warnings g++ evaluates what a function returns, which would run each pass twice. It gives up at this.
constexpr bool refuse_speculation() { return std::is_constant_evaluated(); }

struct FrozenGraph {
  Table<Vertex, NodeId> nodes;
  Table<Region, RegionId> regions;
  Table<Int> words;
  Table<const UserFunction*> functions;
  Table<NodeId> outputs;
  Diagnostic diagnostic = Diagnostic::none;
  ByNode<bool> live;          // empty unless it has been worked out for these outputs
  bool is_passed_on = false;  // unchanged by the pass that gave it

  constexpr FrozenGraph() = default;

  constexpr explicit FrozenGraph(const Graph& g) { fill(g); }

  constexpr void fill(const Graph& g) {
    nodes.fill(g.nodes);
    regions.fill(g.regions);
    words.fill(g.words);
    functions.fill(g.functions);
    outputs.fill(g.outputs);
    diagnostic = nodes.fits() && words.fits() ? g.diagnostic : Diagnostic::too_large;
  }

  /// A graph that reads these tables in place.
  [[nodiscard]] constexpr Graph view() const {
    refuse_speculation();
    Graph g;
    g.nodes.borrow(nodes.items, nodes.size);
    g.regions.borrow(regions.items, regions.size);
    g.words.borrow(words.items, words.size);
    g.functions.borrow(functions.items, functions.size);
    g.outputs.borrow(outputs.items, outputs.size);
    g.knows_live = live.size > 0;
    g.live = &live;
    return g;
  }
};

/// For a graph that several passes will look at.
constexpr FrozenGraph frozen_with_liveness(const Graph& g) {
  FrozenGraph frozen(g);
  if (frozen.nodes.fits()) frozen.live = live_nodes(g);
  return frozen;
}

}  // namespace loopgrad::detail
