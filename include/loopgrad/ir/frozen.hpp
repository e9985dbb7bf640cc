// A graph as one compile-time pass hands it to the next.
#pragma once

#include <loopgrad/ir/graph.hpp>

namespace loopgrad::detail {

struct FrozenGraph {
  Frozen<Vertex, NodeId> nodes;
  Frozen<Region, RegionId> regions;
  Frozen<Int> words;
  Frozen<const UserFunction*> functions;
  Frozen<NodeId> outputs;
  Diagnostic diagnostic = Diagnostic::none;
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
    Graph g;
    g.nodes.borrow(nodes.items, nodes.size);
    g.regions.borrow(regions.items, regions.size);
    g.words.borrow(words.items, words.size);
    g.functions.borrow(functions.items, functions.size);
    g.outputs.borrow(outputs.items, outputs.size);
    return g;
  }
};

}  // namespace loopgrad::detail
