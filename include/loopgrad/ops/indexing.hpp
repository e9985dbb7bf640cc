// Reading and changing rows by index.
#pragma once

#include <array>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/ops/joining.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId flattened(Builder& g, NodeId value) {
  return reshape(g, value, g.list({element_count(g, g.shape_of(value))}));
}

constexpr NodeId expand_gather(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId table = replay.operand(entry, 0);
  const NodeId ids = replay.operand(entry, 1);
  const auto look_up = [&](NodeId id) { return checked_row(g, table, convert(g, id, Type::int64), true); };
  if (g[ids].shape == no_axes) return look_up(ids);
  const NodeId flat = flattened(g, ids);
  const NodeId rows = stack_rows(g, g.extent(flat, 0), [&](NodeId k) { return look_up(row(g, flat, k)); });
  return reshape(g, rows, g.list(g.shape_of(ids).add(g.shape_of(table), 1)));
}

/// The last operand, converted and stretched to `shape`. The entry's number is its unit axes.
constexpr NodeId fitted_part(Replay& replay, const Entry& entry, const Shape& shape) {
  Builder& g = replay.g;
  const NodeId part = convert(g, replay.operand(entry, entry.operand_count - 1), entry.type);
  return stretch(g, part, replay.number(entry, 0), shape);
}

constexpr NodeId expand_update(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId base = replay.operand(entry, 0);
  const Shape shape = g.shape_of(base);
  const int indices = entry.operand_count - 2;
  IndexMap map;
  for (int axis = 0; axis < shape.rank; ++axis)
    if (axis < indices)
      map.add(IndexMap::fixed, compute<op::CheckIndex>(g, index_operand(replay, entry, 1 + axis), shape[axis]));
    else
      map.add(axis - indices, g.zero);
  return write_part(g, base, map, fitted_part(replay, entry, Shape{}.add(shape, indices)));
}

constexpr NodeId expand_scatter_add(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId base = replay.operand(entry, 0);
  const NodeId ids = replay.operand(entry, 1);
  const Shape shape = g.shape_of(base);
  const NodeId rows = fitted_part(replay, entry, g.shape_of(ids).add(shape, 1));
  const auto add_row = [&](NodeId to, NodeId id, NodeId value) {
    const NodeId index = compute<op::CheckIndex>(g, convert(g, id, Type::int64), shape[0]);
    return update(g, code<op::AddInto>, to, row_map(shape.rank, index), value);
  };
  if (g[ids].shape == no_axes) return add_row(base, ids, rows);
  const NodeId flat_ids = flattened(g, ids);
  const NodeId count = g.extent(flat_ids, 0);
  const NodeId flat_rows = reshape(g, rows, g.list(Shape{}.add(count).add(shape, 1)));
  const auto add_all = [&](Type type) {
    const NodeId start = convert(g, base, type);
    const NodeId loop = open_loop(g, count);
    const NodeId state = add_state(g, loop, start);
    const NodeId value = convert(g, row(g, flat_rows, g.counter_of(loop)), type);
    set_next(g, state, add_row(state, row(g, flat_ids, g.counter_of(loop)), value));
    close_loop(g, loop);
    return convert(g, final_value(g, state), entry.type);
  };
  if (entry.type != Type::float32 || shape.rank > 1) return add_all(entry.type);
  // Single floats go faster into doubles than through spills. That costs the table's size, as filling it here does.
  if (g.is<op::View>(base) && g[g[base].in[op::View::base]].shape == no_axes) return add_all(Type::float64);
  const NodeId are_many = compute<op::Less>(g, shape[0], count);
  if (g.is<op::Constant>(are_many)) return add_all(g[are_many].attribute != 0 ? Type::float64 : entry.type);
  const NodeId choice = open_cond(g, are_many);
  const NodeId in_doubles = add_all(Type::float64);
  open_else(g, choice);
  const NodeId in_floats = add_all(entry.type);
  close_cond(g, choice);
  return merge(g, choice, in_doubles, in_floats);
}

/// Zeros with the rows of the first operand; the number is how many of its axes the ids take.
constexpr NodeId expand_segments(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId count = index_operand(replay, entry, 1);
  const Shape shape = Shape{}
                          .add(compute<op::Max>(g, count, g.zero))
                          .add(g.shape_of(replay.operand(entry, 0)), replay.small_number(entry, 0));
  return relabel(g, g.constant(entry.type, 0), g.list(shape), compute<op::CheckSize>(g, count));
}

template <class V, class Ids>
constexpr void require_table_and_ids() {
  static_assert(rank_in<V> > 0, "loopgrad: a scalar has no rows; pass a tensor");
  static_assert(Integer<ElementIn<Ids>>, "loopgrad: ids must be integers; convert them with cast<std::int64_t>(x)");
}

/// Records a call whose last operand must fit a part of `x` that has the shape `Part`.
template <StaticShape Part, Traceable V, Traceable Value, Traceable... Indices>
constexpr Lifted<V> record_change(Expand expand, const Site& site, const V& x, const Value& value,
                                  const Indices&... indices) {
  using T = ElementIn<V>;
  static_assert(converts_quietly<Value, T>,
                "loopgrad: the new value has another element type than the tensor; convert it with cast<T>(x)");
  static_assert(
      broadcast_shapes(Part, shape_in<Value>).valid && may_match(broadcast_shapes(Part, shape_in<Value>), Part),
      "loopgrad: the new value does not have the shape of the part that it goes to; reshape or slice it");
  return detail::record_as<Lifted<V>>(expand, site,
                                      {address(detail::handle_of<T>(x)), address(detail::handle_of<Int>(indices))...,
                                       address(detail::handle_of<T>(value))},
                                      {shape_in<Value>.unit_axes()});
}

}  // namespace detail

/// The rows of `x` that `ids` name. If a table is only ever gathered from, its gradient is `IndexedSlices`.
template <Traceable V, Traceable Ids>
constexpr auto gather(V x, Ids ids, detail::Caller caller = detail::Caller::here()) {
  detail::require_table_and_ids<V, Ids>();
  using Result = detail::ExprOf<detail::ElementIn<V>, detail::shape_in<Ids>.with(detail::shape_in<V>, 1)>;
  return detail::record_call<Result>(detail::expand_gather, caller.in("gather"), {}, x, ids);
}

/// `gather(x, {i, j})`.
template <Traceable V, std::size_t N>
constexpr auto gather(V x, const detail::LocatedIndex (&ids)[N]) {
  std::array<Expr<std::int64_t>, N> list;
  for (std::size_t k = 0; k < N; ++k)
    list[k] = detail::record_call<Expr<std::int64_t>>(detail::expand_conversion, {"gather", nullptr, 0}, {},
                                                      detail::index_value(ids[k]));
  return gather(x, stack(list), ids[0].caller);
}

/// `x` with row `i` replaced.
template <Traceable V, Traceable Row>
constexpr auto update(V x, const detail::LocatedIndex& i, Row row) {
  static_assert(detail::rank_in<V> > 0, "loopgrad: a scalar has no rows; pass a tensor");
  return detail::record_change<detail::shape_in<V>.without(0)>(detail::expand_update, i.caller.in("update"), x, row,
                                                               detail::index_value(i));
}

/// `x` with `x[i][j]` replaced.
template <Traceable V, Traceable Value>
constexpr auto update(V x, const detail::LocatedIndex& i, const detail::LocatedIndex& j, Value value) {
  static_assert(detail::rank_in<V> > 1, "loopgrad: two indices need two axes; use update(x, i, value) on a vector");
  return detail::record_change<detail::shape_in<V>.without(0).without(0)>(
      detail::expand_update, i.caller.in("update"), x, value, detail::index_value(i), detail::index_value(j));
}

/// `x` with each of `rows` added to the row that its id names.
template <Traceable V, Traceable Ids, Traceable Rows>
constexpr auto scatter_add(V x, Ids ids, Rows rows, detail::Caller caller = detail::Caller::here()) {
  detail::require_table_and_ids<V, Ids>();
  return detail::record_change<detail::shape_in<Ids>.with(detail::shape_in<V>, 1)>(
      detail::expand_scatter_add, caller.in("scatter_add"), x, rows, ids);
}

/// `count` rows, each the sum of the `rows` that have its id.
template <Traceable Rows, Traceable Ids>
constexpr auto segment_sum(Rows rows, Ids ids, const detail::LocatedIndex& count) {
  using T = detail::NumberFor<detail::ElementIn<Rows>>;
  using Result = detail::ExprOf<T, detail::StaticShape{}.with(dyn).with(detail::shape_in<Rows>, detail::rank_in<Ids>)>;
  const detail::Site site = count.caller.in("segment_sum");
  detail::require_table_and_ids<Result, Ids>();
  const auto start = detail::record_call<Result>(detail::expand_segments, site, {detail::rank_in<Ids>}, rows,
                                                 detail::index_value(count));
  return detail::record_change<detail::shape_in<Ids>.with(detail::shape_in<Result>, 1)>(detail::expand_scatter_add,
                                                                                        site, start, rows, ids);
}

}  // namespace loopgrad
