// Lets tanh or sigmoid share one exponential, its core, with its slope. A loop then keeps the core, in place of both
// the function's input and its output.
#pragma once

#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

struct CoreFamily {
  int function;
  int slope;
  int core;
  int function_of_core;
  int slope_of_core;
};

inline constexpr CoreFamily core_families[] = {
    {code<op::Tanh>, code<op::TanhSlope>, code<op::TanhCore>, code<op::TanhOfCore>, code<op::TanhSlopeOfCore>},
    {code<op::Sigmoid>, code<op::SigmoidSlope>, code<op::SigmoidCore>, code<op::SigmoidOfCore>,
     code<op::SigmoidSlopeOfCore>}};

/// Edits a table that is about to be copied. Equal nodes may be added freely, since the copy makes them once.
class CoreSharing {
 public:
  /// New nodes break the order that liveness relies on, so they are added to `roots`.
  constexpr CoreSharing(Vector<Vertex>& nodes, Vector<Id>& roots, const CoreFamily& family)
      : nodes_(nodes),
        roots_(roots),
        family_(family),
        live_(live_nodes(nodes.items, nodes.size, roots.items, roots.size)),
        notes_(nodes.size) {}

  constexpr void run(bool has_loops) {
    const int size = notes_.size;
    Vector<Id> members;
    for (Id node = 1; node < size; ++node)
      if (const int op = nodes_.items[node].op; (op == family_.function || op == family_.slope) && live_.items[node])
        members.push(node),
            (op == family_.function ? notes_[nodes_[node].first].function : notes_[nodes_[node].first].slope) = node;
    if (has_loops) note_readers(), keep_cores();
    for (const Id node : members) {
      const Id input = nodes_[node].first;
      const bool is_core = notes_[base_of(input)].holds_cores;
      if (!is_core && !notes_[input].is_kept_as_core && (notes_[input].function == 0 || notes_[input].slope == 0))
        continue;
      const Id core = is_core ? input : core_before(node, input);
      nodes_[node].op = nodes_[node].op == family_.function ? family_.function_of_core : family_.slope_of_core;
      nodes_[node].first = core;
    }
  }

 private:
  struct Note {
    Id function;  // of this node
    Id slope;
    bool is_read_otherwise;  // by anything but the family, whether directly or through views
    bool is_read_whole;      // by anything but a view in another region
    bool is_kept_as_core;
    bool holds_cores;  // it is a stack that now does
  };

  [[nodiscard]] static constexpr bool is_view(const Vertex& v) {
    return v.op == code<op::View> || v.op == code<op::Reshape> || v.op == code<op::Identity>;
  }

  [[nodiscard]] constexpr Id base_of(Id node) const {
    while (is_view(nodes_[node])) node = nodes_[node].first;
    return node;
  }

  constexpr void note_read(Id node) { notes_.items[node].is_read_otherwise = notes_.items[node].is_read_whole = true; }

  constexpr void note_readers() {
    for (const Id root : roots_) note_read(root);
    for (Id node = 1; node < notes_.size; ++node)
      if (const Vertex& v = nodes_.items[node]; live_.items[node]) {
        note_read(v.second), note_read(v.third);
        if (v.op != code<op::View> || v.region == nodes_[v.first].region) notes_[v.first].is_read_whole = true;
        if (!is_view(v) && v.op != family_.function && v.op != family_.slope) notes_[v.first].is_read_otherwise = true;
      }
    for (Id node = 1; node < notes_.size; ++node)
      if (notes_.items[node].is_read_otherwise && is_view(nodes_[node])) notes_[base_of(node)].is_read_otherwise = true;
  }

  [[nodiscard]] constexpr bool is_stack(Id node) const {
    return nodes_.items[node].op == code<op::Stack> && live_.items[node];
  }

  constexpr void keep_cores() {
    for (Id stack = 1; stack < notes_.size; ++stack) {
      if (!is_stack(stack) || notes_[stack].is_read_otherwise || nodes_[stack].second >= notes_.size) continue;
      const Id input = nodes_[stack].second;
      const Id function = notes_[input].function;
      if (function == 0 || nodes_[function].region != nodes_[input].region) continue;
      const Id core = core_before(function, input);
      nodes_[stack].second = core;
      notes_[stack].holds_cores = notes_[input].is_kept_as_core = true;
      for (Id outputs = 1; outputs < notes_.size; ++outputs)
        if (is_stack(outputs) && nodes_[outputs].second == function && !notes_[outputs].is_read_whole)
          nodes_[outputs].second = core, finish_when_read(outputs);
    }
  }

  /// Each view of `stack` becomes the function of that view.
  constexpr void finish_when_read(Id stack) {
    for (Id node = stack + 1; node < notes_.size; ++node)
      if (nodes_.items[node].first == stack && live_.items[node]) {
        const Id view = insert_before(node, nodes_[node]);
        Vertex& v = nodes_[node];
        v.op = family_.function_of_core, v.first = view, v.second = 0, v.attribute = 0;
      }
  }

  constexpr Id core_before(Id reader, Id input) {
    Vertex core = nodes_[reader];
    core.op = family_.core, core.first = input;
    return insert_before(reader, core);
  }

  constexpr Id insert_before(Id reader, Vertex node) {
    const Id added = nodes_.push(node);
    roots_.push(added);
    return nodes_[reader].previous = added;
  }

  Vector<Vertex>& nodes_;
  Vector<Id>& roots_;
  CoreFamily family_;
  Vector<bool> live_;
  Vector<Note> notes_;
};

}  // namespace loopgrad::detail
