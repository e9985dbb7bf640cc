// What the interpreter works out about a graph before it runs, and the arguments that it runs on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <loopgrad/ir/index_map.hpp>
#include <loopgrad/sparsity/graph_table.hpp>
#include <vector>

namespace loopgrad::detail::sparsity {

/// A call's inputs, by element type and then as `op::Input` numbers them. The seed is the last tensor of its type.
template <class Index>
struct Arguments {
  std::vector<Int> numbers[type_count];
  std::vector<const void*> tensors[type_count];

  [[nodiscard]] Int number(const Vertex& input) const { return numbers[static_cast<int>(input.type)][input.attribute]; }

  [[nodiscard]] Int element(const Vertex& input, Int position) const {
    const void* const data = tensors[static_cast<int>(input.type)][input.attribute];
    switch (input.type) {
      case Type::boolean:
        return to_bits(static_cast<const bool*>(data)[position]);
      case Type::int32:
        return static_cast<const std::int32_t*>(data)[position];
      case Type::int64:
        return static_cast<const std::int64_t*>(data)[position];
      case Type::float32:
        return to_bits(static_cast<const float*>(data)[position]);
      default:
        return to_bits(static_cast<const double*>(data)[position]);
    }
  }
};

/// Of a program whose one output is linear in its seed.
template <class Index>
class Outline {
 public:
  struct Note {
    bool is_seeded = false;  // it depends on the seed; for a loop, something within does
    ScalarKernel kernel = nullptr;
    IndexMap map;
    std::vector<NodeId> results;  // of a construct or a call
    std::vector<NodeId> states;
  };

  StoredGraph stored;
  Graph g;
  NodeId seed = no_node;
  std::vector<Note> notes;
  std::vector<std::vector<NodeId>> steps;  // of each region, in order

  Outline(const StoredGraph& graph, Int seed_position)
      : stored(graph), notes(graph.nodes.size()), steps(graph.regions.size()) {
    g.nodes.borrow(graph.nodes.data(), static_cast<int>(graph.nodes.size()));
    g.regions.borrow(graph.regions.data(), static_cast<int>(graph.regions.size()));
    g.outputs.push(graph.output);
    const ByNode<bool> live = live_nodes(g, g.outputs);
    for (RegionId region = root_region; region < g.regions.size; ++region) {
      const Nodes members = g.members(region);
      for (int k = members.size - 1; k >= 0; --k)
        if (live[members[k]]) place(members[k]);
    }
    for (const NodeId node : steps[root_region])
      if (const Vertex& v = g[node];
          g.is<op::Input>(node) && v.shape != no_axes && v.type == g[graph.output].type && v.attribute == seed_position)
        seed = node;
    if (seed != no_node) mark_seeded();
  }

  /// All that a pattern depends on when it does not depend on floating data: the extents and the integers.
  void copy_integers(const Arguments<Index>& arguments, std::vector<Int>& copy) const {
    copy.clear();
    for (const Type type : {Type::boolean, Type::int32, Type::int64}) {
      const std::vector<Int>& numbers = arguments.numbers[static_cast<int>(type)];
      copy.insert(copy.end(), numbers.begin(), numbers.end());
    }
    for (const NodeId input : integer_tensors_) {
      Int size = 1;
      for (NodeId rest = g[input].shape; rest != no_axes; rest = g.tail(rest)) {
        const NodeId extent = g.head(rest);
        size *= g.is<op::Constant>(extent) ? g[extent].attribute : arguments.number(g[extent]);
      }
      for (Int k = 0; k < size; ++k) copy.push_back(arguments.element(g[input], k));
    }
  }

 private:
  void place(NodeId node) {
    const Vertex& v = g[node];
    if (g.has(node, trait::projection))
      notes[v.in[AnyProjection::producer]].results.push_back(node);
    else if (g.is<op::State>(node))
      notes[g.parent_of(node)].states.push_back(node);
    else if (!g.is<op::Counter>(node))
      steps[v.region].push_back(node);

    if (g.is<op::Input>(node) && !is_real(v.type) && v.shape != no_axes) integer_tensors_.push_back(node);
    if (g.is<op::View>(node) || g.has(node, trait::update)) notes[node].map = map_of(g, node);
    const auto found = std::find(stored.signatures.begin(), stored.signatures.end(), signature_of(g.nodes.items, v));
    if (found != stored.signatures.end()) notes[node].kernel = stored.kernels[found - stored.signatures.begin()];
  }

  void mark_seeded() {
    std::vector<char> marks(notes.size());
    marks[seed] = 1;
    for (bool changed = true; changed;) {
      changed = false;
      for (NodeId node{1}; node < g.nodes.size; ++node) {
        if (marks[node] != 0 || (marks[g[node].in[0]] | marks[g[node].in[1]] | marks[g[node].in[2]]) == 0) continue;
        marks[node] = 1;
        changed = true;
      }
    }
    for (NodeId node{1}; node < g.nodes.size; ++node)
      for (NodeId at = node; marks[node] != 0 && at != no_node; at = g.parent_of(at)) notes[at].is_seeded = true;
  }

  std::vector<NodeId> integer_tensors_;
};

}  // namespace loopgrad::detail::sparsity
