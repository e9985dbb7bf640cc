// What the interpreter works out about a graph before it runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <loopgrad/inspect/interpreter/values.hpp>
#include <loopgrad/ir/index_map.hpp>
#include <utility>
#include <vector>

namespace loopgrad::detail::sparsity {

using interpreter::InputBanks;

/// An element of an argument, as `to_bits` gives it.
inline Int read_input(const InputBanks& inputs, const Vertex& input, Int position) {
  const auto read = [&]<class T>(T /*type*/) {
    const auto bank = static_cast<int>(type_of<T>);
    return to_bits(input.shape == no_axes
                       ? static_cast<const T*>(inputs.numbers[bank])[input.attribute]
                       : static_cast<const T* const*>(inputs.tensors[bank])[input.attribute][position]);
  };
  switch (input.type) {
    case Type::boolean:
      return read(bool{});
    case Type::int32:
      return read(std::int32_t{});
    case Type::int64:
      return read(std::int64_t{});
    case Type::float32:
      return read(float{});
    default:
      return read(double{});
  }
}

/// Of a program whose one output is linear in its seed.
template <class Index>
class Outline {
  template <class T>
  using List = interpreter::LateVector<Index, T>;

 public:
  struct Note {
    bool is_seeded = false;  // it depends on the seed; for a loop, something within does
    IndexMap map;
    List<NodeId> results;  // of a construct or a call
    List<NodeId> states;
    List<NodeId> spent;  // for a step of the root region, the tensors that no later one reads
  };

  const interpreter::Script script;
  const GraphView& g = script.graph;
  NodeId seed = no_node;
  std::vector<Note> notes;
  List<List<NodeId>> steps;  // of each region, in order

  /// The seed has the output's type, and that position among the tensors of its type.
  Outline(interpreter::Script given, Int seed_position)
      : script(std::move(given)), notes(g.nodes.size), steps(g.regions.size) {
    for (const Region& region : g.regions) {
      Vector<NodeId> members;
      for (NodeId node = region.last; node != no_node; node = g[node].previous)
        if (g.live[node]) members.push(node);
      while (members.size > 0) place(members.pop());
    }
    for (const NodeId node : steps[root_region])
      if (const Vertex& v = g[node];
          g.is<op::Input>(node) && v.shape != no_axes && v.type == g[output()].type && v.attribute == seed_position)
        seed = node;
    if (seed != no_node) mark_seeded();
    note_spent();
  }

  [[nodiscard]] NodeId output() const { return g.outputs[0]; }
  [[nodiscard]] const interpreter::NodeKernel& kernel_of(NodeId node) const {
    return script.kernels[script.kernel_of[node]];
  }

  /// Appends all that a pattern depends on when it does not depend on floating data: the extents and the integers.
  void copy_integers(const InputBanks& inputs, List<Int>& copy) const {
    for (const NodeId input : integer_inputs_) {
      Int size = 1;
      for (NodeId rest = g[input].shape; rest != no_axes; rest = g.tail(rest)) {
        const NodeId extent = g.head(rest);
        size *= g.is<op::Constant>(extent) ? g[extent].attribute : read_input(inputs, g[extent], 0);
      }
      for (Int k = 0; k < size; ++k) copy.push_back(read_input(inputs, g[input], k));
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

    if (g.is<op::Input>(node) && !is_real(v.type)) integer_inputs_.push_back(node);
    if (g.is<op::View>(node) || g.has(node, trait::update)) notes[node].map = map_of(g, node);
  }

  void note_spent() {
    List<int> times(notes.size());
    for (int time = 0; const NodeId node : steps[root_region]) times[node] = time++;
    List<int> last_reads(notes.size(), -1);
    for (NodeId node{1}; node < g.nodes.size; ++node) {
      if (!g.live[node] || g.is<op::List>(node)) continue;
      NodeId step = g.has(node, trait::projection) ? g[node].in[AnyProjection::producer] : node;
      while (g[step].region != root_region) step = g.parent_of(step);
      const auto read = [&](NodeId operand) { last_reads[operand] = std::max(last_reads[operand], times[step]); };
      for (NodeId operand : g[node].in) {
        for (; operand != no_node && g.is<op::List>(operand); operand = g.tail(operand)) read(g.head(operand));
        read(operand);
      }
    }
    for (NodeId node{1}; node < g.nodes.size; ++node)
      if (last_reads[node] >= 0 && g[node].shape != no_axes && node != output())
        notes[steps[root_region][last_reads[node]]].spent.push_back(node);
  }

  void mark_seeded() {
    List<char> marks(notes.size());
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

  List<NodeId> integer_inputs_;
};

}  // namespace loopgrad::detail::sparsity
