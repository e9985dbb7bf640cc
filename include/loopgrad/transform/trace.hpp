// Calls a function on traced arguments, and replays what it recorded as a graph with its derivatives.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <loopgrad/trace/stored.hpp>
#include <loopgrad/transform/rules.hpp>
#include <loopgrad/transform/slices_arguments.hpp>
#include <loopgrad/transform/with_aux.hpp>

namespace loopgrad::detail {

constexpr NodeId input(Builder& g, Type type, NodeId shape, Int place) {
  return g.make(code<op::Input>, type, shape, no_node, no_node, no_node, place);
}

constexpr NodeId input_extent(Builder& g, Int place) {
  return g.make(code<op::Input>, Type::int64, no_axes, g.one, no_node, no_node, place);
}

/// From the numbers after the first: each is a static extent, or -1 less the place of the extent.
constexpr Shape input_shape(Replay& replay, const Entry& entry, int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    const Int extent = replay.number(entry, 1 + axis);
    shape.add(extent >= 0 ? replay.g.integer(extent) : input_extent(replay.g, -1 - extent));
  }
  return shape;
}

/// The numbers are the input's place in its bank, and then one for each axis.
constexpr NodeId expand_input(Replay& replay, const Entry& entry) {
  const NodeId shape = replay.g.list(input_shape(replay, entry, entry.number_count - 1));
  return input(replay.g, entry.type, shape, replay.number(entry, 0));
}

/// The same for the rows, followed by the places of the indices and of their count.
constexpr NodeId expand_slices_input(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const Shape shape = input_shape(replay, entry, entry.number_count - 3);
  const NodeId count = input_extent(g, replay.number(entry, entry.number_count - 1));
  const NodeId ids = input(g, Type::int64, g.list({count}), replay.number(entry, entry.number_count - 2));
  const NodeId rows = input(g, entry.type, g.list(Shape{}.add(count).add(shape, 1)), replay.number(entry, 0));
  return sparse_value(g, g.list(shape), {ids, rows});
}

constexpr void record_input(Recording& recording, SlotCounts& inputs, Type type, const StaticShape& shape,
                            bool is_sparse = false) {
  Int numbers[max_rank + 4]{inputs.add(shape.rank == 0 ? Storage::input_scalar : Storage::input_tensor, type)};
  for (int axis = 0; axis < shape.rank; ++axis)
    numbers[1 + axis] =
        shape[axis] == dyn ? -1 - inputs.add(Storage::input_scalar, Type::int64) : static_cast<Int>(shape[axis]);
  int count = 1 + shape.rank;
  if (is_sparse) {
    numbers[count++] = inputs.add(Storage::input_tensor, Type::int64);
    numbers[count++] = inputs.add(Storage::input_scalar, Type::int64);
  }
  recording.add(EntryKind::value, is_sparse ? expand_slices_input : expand_input, type, {"argument", nullptr, 0},
                nullptr, 0, numbers, count);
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

/// The operands are the leaves of an array, whose elements have one type; the number is how many leaves each has. A
/// leaf stays sparse if it is so, or is all zeros, in every element.
constexpr NodeId expand_alike(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  Nodes leaves = replay.operands(entry, 0);
  const int period = replay.small_number(entry, 0);
  for (int first = 0; first < period; ++first) {
    bool has_sparse = false;
    bool has_dense = false;
    for (int k = first; k < leaves.size; k += period)
      if (g.is<op::Sparse>(leaves[k]))
        has_sparse = true;
      else
        has_dense = has_dense || !is_all_zeros(g, leaves[k]);
    for (int k = first; k < leaves.size && has_sparse; k += period)
      if (has_dense)
        leaves[k] = fresh_identity(g, leaves[k]);
      else if (!g.is<op::Sparse>(leaves[k]))
        leaves[k] = marked_sparse(g, zeros_like(g, leaves[k]));
  }
  return replay.give(entry, leaves);
}

/// An array is dense unless it `MayBeSparse`.
template <bool MayBeSparse, TraceableGroup V>
constexpr void intern_outputs(Recording& recording, const V& value, Table<Int>& outputs) {
  if constexpr (Traceable<V>) {
    detail::intern_leaves(recording, value, outputs);
  } else if constexpr (is_std_array<V> && !MayBeSparse) {
    detail::intern_leaves(recording, detail::densified(value), outputs);
  } else {
    const int first = outputs.size;
    detail::unpack_group(
        value, [&](const auto&... member) { (detail::intern_outputs<MayBeSparse>(recording, member, outputs), ...); });
    if constexpr (is_std_array<V> && leaves_in<V> > 0) {
      const Int period = leaves_in<typename V::value_type>;
      const int entry = recording.add(EntryKind::construct, expand_alike, Type::none, {"call", nullptr, 0},
                                      outputs.items + first, leaves_in<V>, &period, 1);
      const int results = recording.add_filled(entry, leaves_in<V>);
      for (int k = 0; k < leaves_in<V>; ++k) outputs[first + k] = results + k;
    }
  }
}

template <class V>
inline constexpr bool has_array = false;
template <class... Vs>
inline constexpr bool has_array<Types<Vs...>> = (has_array<Vs> || ...);
template <Group G>
inline constexpr bool has_array<G> = is_std_array<G> || has_array<MembersOf<G>>;

constexpr FrozenRecording freeze(Recording& recording, const Table<Int>& outputs, const SlotCounts& inputs) {
  if (recording.entries.fits() && recording.words.fits())
    recording.finish(outputs);
  else
    recording.diagnostic = Diagnostic::too_large;
  return {recording.entries, recording.words, outputs, inputs, recording.gradients_count, recording.diagnostic};
}

template <class F, class... Args>
constexpr FrozenRecording trace_function() {
  Recording recording(false);
  SlotCounts inputs;
  inputs.sparse_leaves = slices_read_by<F>;
  [[maybe_unused]] std::size_t position = 0;
  [[maybe_unused]] EntrySource source{recording, recording.entries.size};
  hana::basic_tuple<Args...> arguments{Structure<Args>::build(source)...};
  Table<Int> outputs;
  hana::unpack(arguments, [&](Args&... argument) {
    (detail::for_each_leaf(argument,
                           [&]<class E>(const E& /*leaf*/) {
                             record_input(recording, inputs, type_of<ElementIn<E>>, shape_in<E>,
                                          (inputs.sparse_leaves & leaf_bit(position++)) != 0);
                           }),
     ...);
    // Programs that take no array rely on dense arrays among their results.
    detail::intern_outputs<has_array<Types<Args...>>>(recording, detail::call_plainly(make_empty<F>(), argument...),
                                                      outputs);
  });
  return freeze(recording, outputs, inputs);
}

/// A template only so that the rules are instantiated when a program needs them.
template <class Opcodes = GraphOpcodes>
constexpr Builder derive_graph(const FrozenRecording& recording) {
  RuleTable<Opcodes> table;
  Builder g(Rewrites::differentiable);
  // `gradients` may be taken of anything that came before it.
  g.derivation = {table.rules, recording.gradients_count};
  Replay replay(g, recording);
  replay.run(1, recording.entries.size);
  for (int k = 0; k < recording.outputs.size; ++k) g.outputs.push(replay.value(recording.outputs[k]));
  g.derivation = {};
  return g;
}

}  // namespace loopgrad::detail
