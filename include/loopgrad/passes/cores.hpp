// Lets tanh or sigmoid share one exponential, its core, with its slope. A loop then keeps the core, in place of both
// the function's input and its output.
#pragma once

#include <loopgrad/ir/liveness.hpp>

namespace loopgrad::detail {

struct CoreFamily {
  Opcode function;
  Opcode slope;
  Opcode core;
  Opcode function_of_core;
  Opcode slope_of_core;
};

inline constexpr CoreFamily core_families[] = {
    {code<op::Tanh>, code<op::TanhSlope>, code<op::TanhCore>, code<op::TanhOfCore>, code<op::TanhSlopeOfCore>},
    {code<op::Sigmoid>, code<op::SigmoidSlope>, code<op::SigmoidCore>, code<op::SigmoidOfCore>,
     code<op::SigmoidSlopeOfCore>}};

/// Edits a graph that is about to be copied. Equal nodes may be added freely, since the copy makes them once. New nodes
/// break the order that liveness relies on, so they are added to the outputs.
class CoreSharing {
 public:
  constexpr CoreSharing(Graph& graph, const CoreFamily& family)
      : g_(graph), family_(family), live_(live_nodes(graph)), notes_(graph.nodes.size) {}

  constexpr void run() {
    const Nodes members = find_members();
    if (g_.regions.size > 1) {
      note_readers();
      keep_cores();
    }
    for (const NodeId node : members) {
      const NodeId input = input_of(node);
      const Note& note = notes_[input];
      const bool is_core = notes_[base_of(input)].holds_cores;
      if (!is_core && !note.is_kept_as_core && (note.function == no_node || note.slope == no_node)) continue;
      const NodeId core = is_core ? input : core_before(node, input);
      become(g_.nodes[node], g_[node].op == family_.function ? family_.function_of_core : family_.slope_of_core, core);
    }
  }

 private:
  struct Note {
    NodeId function;  // of this node
    NodeId slope;
    bool is_read_otherwise;  // by anything but the family, whether directly or through views
    bool is_read_whole;      // by anything but a view in another region
    bool is_kept_as_core;
    bool holds_cores;  // it is a stack that now does
  };

  [[nodiscard]] static constexpr bool is_view(const Vertex& v) {
    return v.op == code<op::View> || v.op == code<op::Reshape> || v.op == code<op::Identity>;
  }

  [[nodiscard]] constexpr NodeId input_of(NodeId member) const { return g_[member].in[op::Tanh::x]; }

  [[nodiscard]] constexpr NodeId base_of(NodeId node) const {
    while (is_view(g_[node])) node = g_[node].in[op::View::base];
    return node;
  }

  constexpr Nodes find_members() {
    Nodes members;
    for (int k = 1; k < notes_.size; ++k)
      if (live_.items[k] && (g_.nodes.items[k].op == family_.function || g_.nodes.items[k].op == family_.slope))
        members.push(NodeId{k});
    for (const NodeId node : members) {
      Note& note = notes_[input_of(node)];
      (g_[node].op == family_.function ? note.function : note.slope) = node;
    }
    return members;
  }

  constexpr void note_read(NodeId node) {
    notes_.items[node].is_read_otherwise = notes_.items[node].is_read_whole = true;
  }

  constexpr void note_readers() {
    for (const NodeId output : g_.outputs) note_read(output);
    for (int k = 1; k < notes_.size; ++k)
      if (const Vertex& v = g_.nodes.items[k]; live_.items[k]) {
        if (v.in[1] != no_node) note_read(v.in[1]);
        if (v.in[2] != no_node) note_read(v.in[2]);
        if (v.op != code<op::View> || v.region == g_[v.in[0]].region) notes_.items[v.in[0]].is_read_whole = true;
        if (!is_view(v) && v.op != family_.function && v.op != family_.slope)
          notes_.items[v.in[0]].is_read_otherwise = true;
      }
    for (int k = 1; k < notes_.size; ++k)
      if (notes_.items[k].is_read_otherwise && is_view(g_.nodes.items[k]))
        notes_[base_of(NodeId{k})].is_read_otherwise = true;
  }

  constexpr void keep_cores() {
    Nodes stacks;
    for (int k = 1; k < notes_.size; ++k)
      if (g_.nodes.items[k].op == code<op::Stack> && live_.items[k]) stacks.push(NodeId{k});
    for (const NodeId stack : stacks) {
      const NodeId input = g_[stack].in[op::Stack::value];
      if (notes_[stack].is_read_otherwise || input >= notes_.size) continue;
      const NodeId function = notes_[input].function;
      if (function == no_node || g_[function].region != g_[input].region) continue;
      const NodeId core = core_before(function, input);
      g_.nodes[stack].in[op::Stack::value] = core;
      notes_[stack].holds_cores = notes_[input].is_kept_as_core = true;
      for (const NodeId outputs : stacks)
        if (g_[outputs].in[op::Stack::value] == function && !notes_[outputs].is_read_whole) {
          g_.nodes[outputs].in[op::Stack::value] = core;
          finish_when_read(outputs);
        }
    }
  }

  /// Each view of `stack` becomes the function of that view.
  constexpr void finish_when_read(NodeId stack) {
    for (int k = stack + 1; k < notes_.size; ++k)
      if (g_.nodes.items[k].in[op::View::base] == stack && live_.items[k]) {
        const NodeId view = insert_before(NodeId{k}, g_.nodes.items[k]);
        become(g_.nodes.items[k], family_.function_of_core, view);
      }
  }

  constexpr NodeId core_before(NodeId reader, NodeId input) {
    Vertex core = g_[reader];
    become(core, family_.core, input);
    return insert_before(reader, core);
  }

  constexpr NodeId insert_before(NodeId reader, Vertex node) {
    const NodeId added = g_.nodes.push(node);
    g_.outputs.push(added);
    return g_.nodes[reader].previous = added;
  }

  Graph& g_;
  CoreFamily family_;
  ByNode<bool> live_;
  ByNode<Note> notes_;
};

}  // namespace loopgrad::detail
