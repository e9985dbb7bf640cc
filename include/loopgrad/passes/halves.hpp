// Cuts the graph of a unit's derivative in two. The early half computes the unit's own results, and keeps what the late
// half needs of its work, which also reads the gradients or tangents. What cannot be kept is computed again.
#pragma once

#include <loopgrad/ir/callee.hpp>
#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/ir/slot_counts.hpp>

namespace loopgrad::detail {

/// All that is kept of one element type goes from half to half in one tensor: first the tensors, and then the scalars.
struct Bundle {
  bool is_used;
  int position;  // among the bundles that are used
  int first_form;
  int tensors;
  int scalars;
  Int static_size;   // without the tensors that have run-time extents
  int first_output;  // of the early half
  int input;         // its own place among the late half's tensors, which those in it follow
  int first_scalar_input;
};

struct Cut {
  Bundle bundles[type_count]{};
  SlotCounts late_inputs;
  Table<NodeId> kept;
  Table<Form> forms;  // of the kept tensors
};

constexpr Storage input_storage(const Vertex& v) {
  return v.shape == no_axes ? Storage::input_scalar : Storage::input_tensor;
}

/// The places that a graph's inputs take, from `least` on.
constexpr SlotCounts inputs_of(const Graph& g, SlotCounts least) {
  for (int k = 1; k < g.nodes.size; ++k)
    if (const Vertex& v = g.nodes.items[k];
        v.op == code<op::Input> && v.attribute >= least.of(input_storage(v), v.type))
      least.add(input_storage(v), v.type, static_cast<int>(v.attribute) + 1 - least.of(input_storage(v), v.type));
  return least;
}

class Cutter {
 public:
  /// The first `value_count` outputs are the unit's own results.
  constexpr Cutter(const Graph& graph, int value_count, const SlotCounts& early_inputs)
      : g_(graph),
        value_count_(value_count),
        is_late_(late_nodes(graph, early_inputs)),
        is_in_value_(live_nodes(graph, first_outputs(graph, value_count))) {}

  [[nodiscard]] constexpr Cut cut(const SlotCounts& inputs) const {
    const Nodes kept = kept_nodes();
    Cut found;
    found.late_inputs = inputs;
    for (int k = 1, position = 0; k < type_count; ++k) {
      Bundle& bundle = found.bundles[k];
      fill(found, static_cast<Type>(k), kept);
      // The late half always waits for the early one, which has the unit's checks.
      bundle.is_used = bundle.tensors + bundle.scalars > 0 || (kept.size == 0 && k == 1);
      if (!bundle.is_used) continue;
      bundle.position = position++;
      bundle.input = found.late_inputs.add(Storage::input_tensor, static_cast<Type>(k), 1 + bundle.tensors);
      bundle.first_scalar_input = found.late_inputs.add(Storage::input_scalar, static_cast<Type>(k), bundle.scalars);
    }
    return found;
  }

 private:
  /// A longer stack stays within one call, where it counts towards the memory limit.
  static constexpr Int longest_stack = 65'536;

  static constexpr Nodes first_outputs(const Graph& g, int count) {
    Nodes found;
    found.append(g.outputs.items, count);
    return found;
  }

  static constexpr ByNode<bool> late_nodes(const Graph& g, const SlotCounts& early_inputs) {
    ByNode<bool> marks(g.nodes.size);
    TableItems<bool>& late = marks.items;
    for (bool goes_on = true; goes_on;) {
      goes_on = false;
      for (int k = 1; k < g.nodes.size; ++k) {
        const Vertex& v = g.nodes.items[k];
        if (late[k]) continue;
        late[k] = v.op == code<op::Input> ? v.attribute >= early_inputs.of(input_storage(v), v.type)
                                          : late[v.in[0]] || late[v.in[1]] || late[v.in[2]] || late[v.shape];
        goes_on = goes_on || (late[k] && g.regions.size > 1);
      }
    }
    return marks;
  }

  [[nodiscard]] constexpr bool is_worth_keeping(NodeId node) const {
    const Vertex& v = g_.nodes.items[node];
    if (is_late_.items[node] || v.region != root_region || v.type == Type::none || !has_form(g_, node)) return false;
    if ((v.traits & trait::elementwise) != 0U) {
      const bool is_index = v.type == Type::int64 && v.shape == no_axes;
      return !is_index && (is_in_value_.items[node] || (v.traits & trait::costly) != 0U);
    }
    switch (v.op) {
      case code<op::View>:
        return v.shape == no_axes && !g_.is<op::Input>(v.in[op::View::base]);
      case code<op::Stack>:
        return g_.static_size(v.shape) >= 0 && g_.static_size(v.shape) <= longest_stack;
      case code<op::Result>:
        // A call that runs again makes all of its results.
        for (const Nodes results = results_of_call(g_, v.in[op::Result::call]); const NodeId result : results)
          if (!has_form(g_, result)) return false;
        return true;
      default:
        return v.op == code<op::MatMul> || (v.traits & (trait::update | trait::projection)) != 0U;
    }
  }

  [[nodiscard]] constexpr Nodes kept_nodes() const {
    ByNode<bool> is_seen(g_.nodes.size);
    Nodes pending;
    Nodes kept;
    is_seen[no_node] = true;
    pending.append(g_.outputs.items + value_count_, g_.outputs.size - value_count_);
    while (pending.size > 0) {
      const NodeId node = pending.items[--pending.size];
      if (is_seen.items[node]) continue;
      is_seen.items[node] = true;
      if (!is_late_.items[node] && is_worth_keeping(node)) {
        kept.push(node);
        continue;
      }
      const Vertex& v = g_.nodes.items[node];
      for (const NodeId operand : {v.in[0], v.in[1], v.in[2], v.shape})
        if (!is_seen.items[operand]) pending.push(operand);
    }
    return kept;
  }

  constexpr void fill(Cut& cut, Type type, const Nodes& kept) const {
    Bundle& bundle = cut.bundles[static_cast<int>(type)];
    bundle.first_form = cut.forms.size;
    bundle.first_output = value_count_ + cut.kept.size;
    Nodes scalars;
    for (int k = kept.size - 1; k >= 0; --k) {
      const Vertex& v = g_.nodes.items[kept.items[k]];
      if (v.type != type) continue;
      if (v.shape == no_axes) {
        scalars.push(kept.items[k]);
        continue;
      }
      cut.kept.push(kept[k]);
      cut.forms.push(form_of(g_, kept[k]));
      ++bundle.tensors;
      if (g_.is_static(v.shape)) bundle.static_size += g_.static_size(v.shape);
    }
    for (const NodeId scalar : scalars) cut.kept.push(scalar);
    bundle.scalars = scalars.size;
    bundle.static_size += scalars.size;
  }

  const Graph& g_;
  int value_count_;
  const ByNode<bool> is_late_;
  const ByNode<bool> is_in_value_;
};

/// Makes the whole graph its early half.
constexpr void keep_early_half(Graph& g, const Cut& cut, int value_count) {
  g.live = {};
  g.outputs.size = value_count;
  for (int k = 0; k < cut.kept.size; ++k) g.outputs.push(cut.kept.items[k]);
}

constexpr void keep_late_half(Graph& g, const Cut& cut, int value_count) {
  g.live = {};
  g.outputs.size -= value_count;
  for (int k = 0; k < g.outputs.size; ++k) g.outputs[k] = NodeId{g.outputs[k + value_count]};
  for (const Bundle& bundle : cut.bundles)
    for (int k = 0; k < bundle.tensors + bundle.scalars; ++k) {
      Vertex& v = g.nodes.items[cut.kept.items[bundle.first_output - value_count + k]];
      become(v, code<op::Input>, no_node);
      v.attribute = k < bundle.tensors ? bundle.input + 1 + k : bundle.first_scalar_input + k - bundle.tensors;
    }
}

/// A `Cut` as the caller and the kernels read it.
template <int FormCount>
struct CutTable {
  Bundle bundles[type_count]{};
  Form forms[FormCount + 1]{};

  constexpr explicit CutTable(const Cut& cut) {
    for (int k = 0; k < type_count; ++k) bundles[k] = cut.bundles[k];
    for (int k = 0; k < FormCount; ++k) forms[k] = cut.forms.items[k];
  }
};

}  // namespace loopgrad::detail
