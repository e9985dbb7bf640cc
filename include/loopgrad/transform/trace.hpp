// Calls a function on traced arguments, and replays what it recorded as a graph with its derivatives.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <loopgrad/trace/stored.hpp>
#include <loopgrad/transform/rules.hpp>
#include <loopgrad/transform/with_aux.hpp>

namespace loopgrad::detail {

/// The numbers are the input's place in its bank, and for each axis a static extent, or -1 less the place of the
/// extent.
constexpr NodeId expand_input(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  Shape shape;
  for (int k = 1; k < entry.number_count; ++k) {
    const Int extent = replay.number(entry, k);
    shape.add(extent >= 0 ? g.integer(extent)
                          : g.make(code<op::Input>, Type::int64, no_axes, g.one, no_node, no_node, -1 - extent));
  }
  return g.make(code<op::Input>, entry.type, g.list(shape), no_node, no_node, no_node, replay.number(entry, 0));
}

constexpr void record_input(Recording& recording, SlotCounts& inputs, Type type, const StaticShape& shape) {
  Int numbers[max_rank + 2]{inputs.add(shape.rank == 0 ? Storage::input_scalar : Storage::input_tensor, type)};
  for (int axis = 0; axis < shape.rank; ++axis)
    numbers[1 + axis] =
        shape[axis] == dyn ? -1 - inputs.add(Storage::input_scalar, Type::int64) : static_cast<Int>(shape[axis]);
  recording.add(EntryKind::value, expand_input, type, {"argument", nullptr, 0}, nullptr, 0, numbers, 1 + shape.rank);
}

constexpr NodeId expand_densified(Replay& replay, const Entry& entry) {
  return fresh_identity(replay.g, replay.operand(entry, 0));
}

/// The same values, of which none counts as a sparse gradient.
template <TraceableGroup V>
constexpr auto densified(const V& value) {
  return detail::transform_leaves(value, []<class E>(const E& leaf) {
    return detail::record_call<E>(expand_densified, {"call", nullptr, 0}, {}, leaf);
  });
}

template <TraceableGroup V>
constexpr void intern_outputs(Recording& recording, const V& value, Vector<Int>& outputs) {
  if constexpr (Group<V> && !is_std_array<V>) {
    detail::unpack_group(value,
                         [&](const auto&... member) { (detail::intern_outputs(recording, member, outputs), ...); });
  } else if constexpr (Traceable<V>) {
    detail::intern_leaves(recording, value, outputs);
  } else {
    // The elements of an array have one type.
    detail::intern_leaves(recording, detail::densified(value), outputs);
  }
}

constexpr FrozenRecording freeze(Recording& recording, const Vector<Int>& outputs, const SlotCounts& inputs) {
  recording.finish(outputs);
  FrozenRecording frozen;
  frozen.entries.fill(recording.entries);
  frozen.words.fill(recording.words);
  frozen.outputs.fill(outputs);
  frozen.inputs = inputs;
  frozen.gradients_count = recording.gradients_count;
  frozen.diagnostic = frozen.entries.fits() && frozen.words.fits() ? recording.diagnostic : Diagnostic::too_large;
  return frozen;
}

template <class F, class... Args>
constexpr FrozenRecording trace_function() {
  Recording recording(false);
  SlotCounts inputs;
  [[maybe_unused]] EntrySource source{recording, recording.entries.size};
  hana::basic_tuple<Args...> arguments{Structure<Args>::build(source)...};
  Vector<Int> outputs;
  hana::unpack(arguments, [&](Args&... argument) {
    (detail::visit_leaves(
         argument,
         [&]<class E>(const E& /*leaf*/) { record_input(recording, inputs, type_of<ElementIn<E>>, shape_in<E>); }),
     ...);
    detail::intern_outputs(recording, detail::call_plainly(make_empty<F>(), argument...), outputs);
  });
  return freeze(recording, outputs, inputs);
}

/// A template only so that the rules are instantiated when a program needs them.
template <class Opcodes = GraphOpcodes>
constexpr Builder derive_graph(const FrozenRecording& recording) {
  const RuleTable<Opcodes> table;
  Builder g(Rewrites::differentiable, 4 * recording.entries.size);
  // `gradients` may be taken of anything that came before it.
  g.derivation = {table.rules, recording.gradients_count};
  Replay replay(g, recording.entries.items, recording.entries.size, recording.words.items);
  replay.run(1, recording.entries.size);
  for (int k = 0; k < recording.outputs.size; ++k) g.outputs.push(replay.value(recording.outputs[k]));
  g.derivation = {};
  return g;
}

}  // namespace loopgrad::detail
