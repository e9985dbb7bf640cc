// Finds what a caller needs to know of a unit, and whether it is better off tracing the unit inline.
#pragma once

#include <loopgrad/derive/rule_modes.hpp>
#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/trace/recording.hpp>

namespace loopgrad::detail {

template <int Arguments, int Results>
struct UnitSummary {
  Form arguments[Arguments + 1]{};
  Form results[Results + 1]{};
  Reach reaches[(Arguments * (max_rank + 1)) + 1]{};
  int operand_count = 0;
  bool has_masks = false;
  ForwardMode forward_mode = ForwardMode::any;
  bool is_inlined = false;
};

class UnitAnalysis {
 public:
  constexpr explicit UnitAnalysis(const Graph& graph) : g_(graph), live_(live_nodes(graph)) {}

  template <int Arguments, int Results>
  constexpr UnitSummary<Arguments, Results> summary(const FrozenRecording& recording) const {
    UnitSummary<Arguments, Results> found;
    found.is_inlined = is_better_inline();
    if (found.is_inlined) return found;
    for (int k = 0; k < Results; ++k) found.results[k] = form_of(g_, g_.outputs[k]);
    int operands[Arguments + 1]{};
    for (int k = 0; k < Arguments; ++k) {
      found.arguments[k] = form_of_argument(recording, recording.entries[1 + k]);
      operands[k] = found.operand_count++;
      for (int axis = 0; axis < found.arguments[k].rank; ++axis)
        found.operand_count += found.arguments[k].extents[axis] < 0 ? 1 : 0;
    }
    found.forward_mode = forward_mode_of(g_, NodeId{1});
    const ByNode<Reach> reaches = all_reaches();
    for (NodeId node{1}; node < live_.size; ++node) {
      const Vertex& v = g_.nodes.items[node];
      if (v.op == code<op::Input> && is_real(v.type)) found.reaches[operands[v.site - 1]] = reaches[node];
      found.has_masks = found.has_masks || reaches.items[node].unmasked != reaches.items[node].at_all;
    }
    return found;
  }

 private:
  /// A call costs as much as this many operations, to compile and to run.
  static constexpr int few_operations = 12;

  /// Copying this many elements, or a gradient of them, costs about as much as a call.
  static constexpr Int few_elements = 1024;

  static constexpr Form form_of_argument(const FrozenRecording& recording, const Entry& entry) {
    Form form{entry.type, entry.number_count - 1, {}};
    for (int axis = 0; axis < form.rank; ++axis) form.extents[axis] = recording.words[entry.words + 1 + axis];
    return form;
  }

  [[nodiscard]] constexpr bool is_better_inline() const {
    for (const NodeId output : g_.outputs)
      if (!has_form(g_, output)) return true;
    int operations = 0;
    for (NodeId node{1}; node < live_.size; ++node) {
      const Vertex& v = g_.nodes.items[node];
      if (!live_.items[node] || v.op == code<op::List> || v.op == code<op::Constant> || v.op == code<op::Input>)
        continue;
      ++operations;
      // A derivative of a unit computes its values again, and would print them again.
      if (v.op == code<op::Print>) return true;
      if ((v.op == code<op::View> || (v.traits & trait::update) != 0U) && costs_only_a_part(node)) return true;
    }
    return operations <= few_operations;
  }

  /// Whether a view or an update touches a few rows, where a call would handle the whole tensor or a dense gradient.
  [[nodiscard]] constexpr bool costs_only_a_part(NodeId node) const {
    if (is_gather(g_[node]) && is_real(g_[node].type)) return true;
    NodeId whole = g_[node].in[op::View::base];
    while (g_.has(whole, trait::update | trait::wrapper | trait::transparent) || g_.is<op::View>(whole) ||
           g_.is<op::Reshape>(whole) || g_.is<op::State>(whole))
      whole = g_[whole].in[op::View::base];
    const Int size = g_.static_size(g_[whole].shape);
    if (!g_.is<op::Input>(whole) || (size >= 0 && size <= few_elements)) return false;
    const IndexMap map = map_of(g_, node);
    for (int axis = 0; axis < map.rank; ++axis)
      if (is_chosen_by_caller(map.start[axis])) return true;
    return false;
  }

  /// Whether an index depends on more than constants, extents and the unit's own counters.
  [[nodiscard]] constexpr bool is_chosen_by_caller(NodeId index, int depth = 0) const {
    constexpr int deepest = 6;
    const Vertex& v = g_[index];
    if (index == no_node || v.op == code<op::Constant> || v.op == code<op::Counter>) return false;
    if (v.op == code<op::Input>) return v.in[op::Input::is_extent] == no_node;
    if (depth == deepest || !g_.has(index, trait::elementwise | trait::transparent)) return true;
    return is_chosen_by_caller(v.in[0], depth + 1) || is_chosen_by_caller(v.in[1], depth + 1) ||
           is_chosen_by_caller(v.in[2], depth + 1);
  }

  static constexpr bool has_masking_rule(Opcode operation) {
    return operation == code<op::Where> || operation == code<op::Max> || operation == code<op::Min> ||
           operation == code<op::Clamp> || operation == code<op::Hypot> || operation == code<op::LogAddExp>;
  }

  /// What a node hands to its operands.
  [[nodiscard]] constexpr Reach handed_on(NodeId node, Reach own) const {
    const Vertex& v = g_.nodes.items[node];
    const bool gates = (v.op == code<op::Where> && g_[v.in[op::Where::test]].shape == no_axes) ||
                       (v.op == code<op::Unit> && callee_of(g_, recipe_of(g_, node)).has_masks);
    if (gates) return {own.at_all, 0, 0};
    if (has_masking_rule(v.op)) return {own.at_all, own.ungated, 0};
    const bool drops_mask = v.op == code<op::MatMul> || v.op == code<op::View> || (v.traits & trait::update) != 0U;
    return {own.at_all, own.ungated, drops_mask ? own.ungated : own.unmasked};
  }

  [[nodiscard]] constexpr ByNode<Reach> all_reaches() const {
    ByNode<Reach> reaches(live_.size);
    for (int k = 0; k < g_.outputs.size; ++k)
      add(reaches[g_.outputs[k]], {only_result(k), only_result(k), only_result(k)});
    // Only a state's next value is newer than its reader.
    for (bool goes_on = true; goes_on;) {
      goes_on = false;
      for (NodeId node{live_.size - 1}; node > 0; --node) {
        const Vertex& v = g_.nodes.items[node];
        if (reaches.items[node].at_all == 0U || v.op == code<op::StopGradient> ||
            (v.type != Type::none && v.type < Type::float32))
          continue;
        const Reach reach = handed_on(node, reaches.items[node]);
        for (const NodeId operand : v.in)
          if (operand != no_node && add(reaches.items[operand], reach) && operand > node) goes_on = true;
      }
    }
    return reaches;
  }

  /// Returns whether it grew.
  static constexpr bool add(Reach& to, Reach from) {
    const Reach before = to;
    to = {to.at_all | from.at_all, to.ungated | from.ungated, to.unmasked | from.unmasked};
    return to.at_all != before.at_all || to.ungated != before.ungated || to.unmasked != before.unmasked;
  }

  const Graph& g_;
  const ByNode<bool> live_;
};

}  // namespace loopgrad::detail
