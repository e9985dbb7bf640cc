// A loop over rows that collects one result a trip.
#pragma once

#include <loopgrad/control/loop.hpp>

namespace loopgrad {
namespace detail {

/// The rows that a loop collects must have one shape. An extent computed in the body becomes state, which checks that.
constexpr NodeId collected_shape(Builder& g, NodeId loop, NodeId value) {
  Shape shape = g.shape_of(value);
  for (int axis = 0; axis < shape.rank; ++axis) {
    const NodeId extent = shape[axis];
    if (!varies_in(g, extent, loop)) continue;
    const NodeId seen = shape.extents[axis] = add_state(g, loop, g.zero);
    const NodeId expected = select(g, compute<op::Equal>(g, g.counter_of(loop), g.zero), extent, seen);
    set_next(g, seen, compute<op::After>(g, extent, compute<op::CheckSame>(g, expected, extent)));
  }
  return g.list(shape);
}

constexpr NodeId collect(Builder& g, NodeId loop, NodeId value, NodeId row_shape) {
  Shape shape = Shape{}.add(trips(g, loop)).add(g.unpack(row_shape));
  for (int axis = 1; axis < shape.rank; ++axis)
    if (varies_in(g, shape[axis], loop)) shape.extents[axis] = final_value(g, shape[axis]);
  return reshape(g, stack_of(g, loop, value), g.list(shape));
}

/// Gives all of `tensors` one first extent, and returns it.
constexpr NodeId common_row_count(Builder& g, Nodes& tensors) {
  NodeId count = no_node;
  for (const NodeId tensor : tensors) count = better_extent(g, count, g.extent(tensor, 0));
  for (NodeId& tensor : tensors) tensor = conform_axis(g, tensor, 0, count);
  return count;
}

/// After the limits come the body, the state and the sequences; the number counts the state.
constexpr NodeId expand_scan(Replay& replay, const Entry& entry) {
  constexpr int body = Limits::operand_count;
  Builder& g = replay.g;
  const Limits limits(replay, entry);
  const Nodes initial = replay.operands(entry, body + 1, replay.small_number(entry, 0));
  Nodes sequences = replay.operands(entry, body + 1 + initial.size);
  const NodeId count = limits.trips(g, common_row_count(g, sequences));
  Nodes rows;
  Nodes row_shapes;
  const Loop loop = build_loop(g, count, initial, [&](NodeId node, const Nodes& states) {
    Nodes arguments;
    arguments.append(states.items, states.size);
    for (const NodeId sequence : sequences) arguments.push(row(g, sequence, g.counter_of(node)));
    Nodes results = replay.call(entry, body, arguments);
    rows.size = row_shapes.size = 0;
    for (int k = states.size; k < results.size; ++k) {
      rows.push(results[k]);
      row_shapes.push(collected_shape(g, node, results[k]));
    }
    g.edit(node).in[op::While::settings] = limits.checkpoints;
    return results;
  });
  Nodes results;
  results.append(loop.finals.items, loop.finals.size);
  for (int k = 0; k < rows.size; ++k) results.push(collect(g, loop.node, rows[k], row_shapes[k]));
  return replay.give(entry, results);
}

template <class E>
using RowOf = ExprOf<typename E::value_type, shape_in<E>.without(0)>;

template <std::size_t Count>
struct Stacked {
  template <class E>
  using Of = ExprOf<typename E::value_type, StaticShape{}.with(Count).with(shape_in<E>)>;
};

/// The first extent of a group of sequences; `valid` is false unless they all have one and the same.
template <class V>
struct RowCount {
  static constexpr StaticShape shape{1, {shape_in<V>[0]}, (rank_in<V> > 0)};
};

constexpr StaticShape common_rows(std::initializer_list<StaticShape> counts) {
  StaticShape common{1, {dyn}, counts.size() > 0};
  for (const StaticShape& count : counts) {
    common.valid = common.valid && count.valid && may_match(common[0], count[0]);
    common.extents[0] = common[0] == dyn ? count[0] : common[0];
  }
  return common;
}

template <class... Members>
struct RowCount<Types<Members...>> {
  static constexpr StaticShape shape = common_rows({RowCount<Members>::shape...});
};

template <Group G>
struct RowCount<G> : RowCount<MembersOf<G>> {};

template <class Sequences>
constexpr bool check_sequences() {
  static_assert(RowCount<Sequences>::shape.valid,
                "loopgrad: scan and vmap go over rows, so what they map must be tensors with one first extent");
  return RowCount<Sequences>::shape.valid;
}

template <class Body, class State, class Row>
constexpr bool check_scan_body() {
  constexpr bool callable = StateParts<State>::template accepts_with<Body, Row>;
  static_assert(callable,
                "loopgrad: scan's body needs one parameter for each element of the state, and then one for the row");
  if constexpr (callable) {
    using Returned = typename StateParts<State>::template ResultWith<Body, Row>;
    constexpr bool is_tuple = is_std_tuple<Returned> && TraceableGroup<Returned> && requires {
      requires Group<Returned> && member_count<Returned> == StateParts<State>::count + 1;
    };
    static_assert(is_tuple, "loopgrad: scan's body must return std::tuple{state..., y}");
    if constexpr (is_tuple) {
      using Output = Lifted<std::tuple_element_t<StateParts<State>::count, Returned>>;
      return check_next_state<typename StateParts<State>::template TupleWith<Output>, Returned>();
    }
  }
  return false;
}

template <bool MayStopEarly, class Body, TraceableGroup Init, TraceableGroup Sequences>
constexpr auto record_scan(const Site& site, const Body& body, const Init& init, const Sequences& xs,
                           const LoopOptions& options) {
  using State = Lifted<Init>;
  using Parts = StateParts<State>;
  using Row = typename StructureOf<Sequences>::template Map<RowOf>;
  if constexpr (check_sequences<Lifted<Sequences>>() && check_scan_body<Body, State, Row>()) {
    using Output = Lifted<std::tuple_element_t<Parts::count, typename Parts::template ResultWith<Body, Row>>>;
    constexpr std::size_t count = MayStopEarly ? dyn : RowCount<Lifted<Sequences>>::shape[0];
    using Outputs = typename StructureOf<Output>::template Map<Stacked<count>::template Of>;
    const auto gather = [&](Construct& construct) {
      Recording& recording = construct.recording;
      take_options(construct, options);
      construct.operands.push(record_body<State, Row>(recording, [&](Table<Int>& results, State& state, Row& x) {
        intern_as<typename Parts::template TupleWith<Output>>(
            recording, Parts::unpack(state, [&](auto&... part) { return body(part..., x); }), results, site);
      }));
      construct.take(init, xs);
      construct.numbers.push(leaves_in<State>);
    };
    return detail::record_construct<typename Parts::template TupleWith<Outputs>>(EntryKind::construct, expand_scan,
                                                                                 site, gather, init, xs);
  } else {
    return placeholders<typename Parts::template TupleWith<Sequences>>();
  }
}

/// A caller that braces meant for options cannot make.
struct CallerOnly {
  Caller caller;
  constexpr explicit CallerOnly(Caller from) : caller(from) {}
};

}  // namespace detail

/// `for (x : xs) { state..., y = body(state..., x); ys.push_back(y); }`, which returns `std::tuple{state..., ys}`.
template <TracedFunction Body, TraceableGroup Init, TraceableGroup Sequences>
constexpr auto scan(Body body, Init init, Sequences xs,
                    detail::CallerOnly only = detail::CallerOnly(detail::Caller::here())) {
  return detail::record_scan<false>(only.caller.in("scan"), body, init, xs, {});
}

/// With options the loop may stop early, so the first extent of `ys` is `dyn`.
template <TracedFunction Body, TraceableGroup Init, TraceableGroup Sequences>
constexpr auto scan(Body body, Init init, Sequences xs, const LoopOptions& options,
                    detail::Caller caller = detail::Caller::here()) {
  return detail::record_scan<true>(caller.in("scan"), body, init, xs, options);
}

}  // namespace loopgrad
