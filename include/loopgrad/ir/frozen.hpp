// What one compile-time pass hands to the next. Compilers store only the part of these arrays that is written, and no
// such object outlives compilation, so the capacities are generous.
#pragma once

#include <loopgrad/ir/graph.hpp>
#include <loopgrad/ir/vector.hpp>
#include <loopgrad/trace/recording.hpp>

namespace loopgrad::detail {

inline constexpr int max_table_size = 100'000;
inline constexpr int type_count = static_cast<int>(Type::float64) + 1;
inline constexpr int storage_count = static_cast<int>(Storage::table) + 1;

/// How many places a program needs of each kind.
struct SlotCounts {
  int counts[storage_count][type_count]{};
  int stacks = 0;
  bool is_long = false;  // it has a loop or a large tensor

  [[nodiscard]] constexpr int of(Storage storage, Type type) const {
    return counts[static_cast<int>(storage)][static_cast<int>(type)];
  }

  /// Returns the first of `count` new places.
  constexpr int add(Storage storage, Type type, int count = 1) {
    return (counts[static_cast<int>(storage)][static_cast<int>(type)] += count) - count;
  }
};

struct FrozenRecording {
  Frozen<Entry, max_table_size> entries;
  Frozen<Int, max_table_size> words;
  Frozen<Int, max_table_size> outputs;
  SlotCounts inputs;
  Fault fault = Fault::none;
};

struct FrozenGraph {
  Frozen<Vertex, max_table_size> nodes;
  Frozen<Region, max_table_size> regions;
  Frozen<Int, max_table_size> words;
  Frozen<const UserFunction*, max_table_size> functions;
  Frozen<Id, max_table_size> outputs;
  Fault fault = Fault::none;
  int stacks = 0;  // how many values its loops keep, once it has been simplified

  /// An empty graph for an optimised copy of this one.
  [[nodiscard]] constexpr Graph successor() const {
    Graph g(nodes.size);
    g.optimising = true;
    g.words.append(words.items, words.size);
    g.functions.append(functions.items, functions.size);
    return g;
  }

  [[nodiscard]] constexpr Vector<Id> output_list() const {
    Vector<Id> list;
    list.append(outputs.items, outputs.size);
    return list;
  }

  [[nodiscard]] constexpr Graph thawed() const { return {nodes.items, nodes.size, regions.items, regions.size}; }
};

constexpr FrozenGraph freeze(const Graph& g, const Vector<Id>& outputs) {
  FrozenGraph frozen;
  frozen.nodes.fill(g.nodes);
  frozen.regions.fill(g.regions);
  frozen.words.fill(g.words);
  frozen.functions.fill(g.functions);
  frozen.outputs.fill(outputs);
  frozen.fault = frozen.nodes.fits() && frozen.words.fits() ? g.fault : Fault::too_large;
  return frozen;
}

}  // namespace loopgrad::detail
