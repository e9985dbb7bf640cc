// Operations that rearrange elements. They are index maps, and copy nothing.
#pragma once

#include <array>
#include <cstddef>
#include <loopgrad/ops/making.hpp>
#include <loopgrad/trace/structure.hpp>
#include <utility>

namespace loopgrad {
namespace detail {

/// A negative axis counts from the end.
template <int Axis, int Rank>
constexpr int checked_axis() {
  static_assert(Axis >= -Rank && Axis < Rank,
                "loopgrad: the value has no such axis; axes run from 0 to its rank minus 1, and a scalar has none");
  return Axis >= Rank || Axis < -Rank ? 0 : Axis < 0 ? Axis + Rank : Axis;
}

constexpr NodeId expand_reshape(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId value = replay.operand(entry, 0);
  const GivenShape given = given_shape(replay, entry, 1);
  const NodeId same_count = compute<op::CheckSame>(g, element_count(g, g.shape_of(value)), given.count);
  const NodeId guard = both_guards(g, given.guard, same_count);
  // Checked on both sides, so that the gradient is checked too.
  return guarded(g, reshape(g, guarded(g, value, guard), g.list(given.shape)), guard);
}

/// Axis `k` of the result is axis `order[k]` of `value`.
constexpr NodeId permuted(Builder& g, NodeId value, const int* order) {
  const Shape own = g.shape_of(value);
  IndexMap map = same_axes(own.rank);
  map.whole = true;
  Shape shape;
  for (int axis = 0; axis < own.rank; ++axis) {
    map.driver[order[axis]] = axis;
    shape.add(own[order[axis]]);
  }
  return view(g, value, map, g.list(shape));
}

constexpr NodeId expand_permute(Replay& replay, const Entry& entry) {
  int order[max_rank]{};
  for (int axis = 0; axis < entry.number_count; ++axis) order[axis] = replay.small_number(entry, axis);
  return permuted(replay.g, replay.operand(entry, 0), order);
}

constexpr NodeId expand_transpose(Replay& replay, const Entry& entry) {
  return transposed(replay.g, replay.operand(entry, 0));
}

constexpr NodeId expand_new_axis(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId value = replay.operand(entry, 0);
  const int axis = replay.small_number(entry, 0);
  const Shape own = g.shape_of(value);
  IndexMap map = without_axis(own.rank + 1, axis);
  map.whole = own.rank > 0;
  return view(g, value, map, g.list(Shape{}.add(own, 0, axis).add(g.one).add(own, axis)));
}

constexpr NodeId sliced(Builder& g, NodeId value, int axis, NodeId start, NodeId length, NodeId guard = no_node) {
  Shape shape = g.shape_of(value);
  IndexMap map = same_axes(shape.rank);
  map.start[axis] = start;
  map.guard = guard;
  shape.extents[axis] = length;
  return view(g, value, map, g.list(shape));
}

constexpr NodeId expand_slice(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId value = replay.operand(entry, 0);
  const int axis = replay.small_number(entry, 0);
  const NodeId begin = index_operand(replay, entry, 1);
  const NodeId end = index_operand(replay, entry, 2);
  const NodeId start = compute<op::CheckSlice>(g, begin, end, g.extent(value, axis));
  return sliced(g, value, axis, start, compute<op::Max>(g, compute<op::Sub>(g, end, begin), g.zero));
}

/// The numbers are the axis, the count of parts and which part this is.
constexpr NodeId expand_split(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId value = replay.operand(entry, 0);
  const int axis = replay.small_number(entry, 0);
  const NodeId parts = g.integer(replay.number(entry, 1));
  const NodeId length = compute<op::Div>(g, g.extent(value, axis), parts);
  const NodeId even = compute<op::CheckSame>(g, g.extent(value, axis), compute<op::Mul>(g, length, parts));
  return sliced(g, value, axis, compute<op::Mul>(g, length, g.integer(replay.number(entry, 2))), length, even);
}

constexpr NodeId expand_reverse(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId value = replay.operand(entry, 0);
  const int axis = replay.small_number(entry, 0);
  IndexMap map = same_axes(g.rank_of(value));
  map.start[axis] = compute<op::Sub>(g, g.extent(value, axis), g.one);
  map.reversed[axis] = map.whole = true;
  return view(g, value, map, g[value].shape);
}

template <std::size_t... Extents, Traceable V, Traceable... Is>
constexpr auto record_reshape(const Site& site, const V& x, const Is&... extents) {
  static_assert(may_match(shape_in<V>.size(), StaticShape{sizeof...(Extents), {Extents...}}.size()),
                "loopgrad: reshape must keep the number of elements; correct the extents, or slice first");
  return detail::record_shaped<expand_reshape, 1, ElementIn<V>, Extents...>(site, x, extents...);
}

template <std::size_t Count>
constexpr bool is_permutation(const std::array<int, Count>& axes) {
  unsigned seen = 0;
  for (const int axis : axes) seen |= axis >= 0 && axis < static_cast<int>(Count) ? 1U << axis : 0U;
  return seen + 1 == 1U << Count;
}

}  // namespace detail

/// The same elements in row-major order. The further arguments are the `dyn` extents, in order.
template <std::size_t... Extents, Traceable V>
constexpr auto reshape(V x, detail::Caller caller = detail::Caller::here()) {
  return detail::record_reshape<Extents...>(caller.in("reshape"), x);
}

template <std::size_t... Extents, Traceable V, TraceableInteger... Is>
constexpr auto reshape(V x, const detail::LocatedIndex& first, Is... rest) {
  return detail::record_reshape<Extents...>(first.caller.in("reshape"), x, detail::index_value(first), rest...);
}

/// Exchanges the last two axes.
template <Traceable V>
constexpr auto transpose(V x) {
  constexpr detail::StaticShape shape = detail::shape_in<V>;
  static_assert(shape.rank >= 2, "loopgrad: transpose needs two axes; make a vector a matrix with expand_dims");
  constexpr detail::StaticShape swapped = shape.without(shape.rank - 2).with(shape[shape.rank - 2]);
  return detail::record_call<detail::ExprOf<detail::ElementIn<V>, swapped>>(detail::expand_transpose,
                                                                            {"transpose", nullptr, 0}, {}, x);
}

/// Axis `k` of the result is axis `Axes[k]` of `x`.
template <int... Axes, Traceable V>
constexpr auto permute(V x) {
  static_assert(sizeof...(Axes) == detail::rank_in<V> && detail::is_permutation<sizeof...(Axes)>({Axes...}),
                "loopgrad: permute must name each axis exactly once");
  return detail::record_call<Expr<detail::ElementIn<V>, detail::shape_in<V>[Axes]...>>(
      detail::expand_permute, {"permute", nullptr, 0}, {Axes...}, x);
}

/// Inserts an axis of the static extent 1, which broadcasts.
template <int Axis, Traceable V>
constexpr auto expand_dims(V x) {
  constexpr int axis = detail::checked_axis<Axis, detail::rank_in<V> + 1>();
  constexpr auto shape =
      detail::StaticShape{}.with(detail::shape_in<V>, 0, axis).with(1).with(detail::shape_in<V>, axis);
  return detail::record_call<detail::ExprOf<detail::ElementIn<V>, shape>>(detail::expand_new_axis,
                                                                          {"expand_dims", nullptr, 0}, {axis}, x);
}

/// The range `[begin, end)` along `Axis`, whose extent becomes `dyn`.
template <int Axis = 0, Traceable V>
constexpr auto slice(V x, const detail::LocatedIndex& begin, const detail::LocatedIndex& end) {
  constexpr int axis = detail::checked_axis<Axis, detail::rank_in<V>>();
  return detail::record_call<detail::ExprOf<detail::ElementIn<V>, detail::shape_in<V>.replacing(axis, dyn)>>(
      detail::expand_slice, begin.caller.in("slice"), {axis}, x, detail::index_value(begin), detail::index_value(end));
}

template <std::size_t Begin, std::size_t End, int Axis = 0, Traceable V>
constexpr auto slice(V x, detail::Caller caller = detail::Caller::here()) {
  constexpr int axis = detail::checked_axis<Axis, detail::rank_in<V>>();
  static_assert(Begin <= End && End <= detail::shape_in<V>[axis],
                "loopgrad: this slice is outside the tensor; it needs Begin <= End <= the extent");
  return detail::record_call<detail::ExprOf<detail::ElementIn<V>, detail::shape_in<V>.replacing(axis, End - Begin)>>(
      detail::expand_slice, caller.in("slice"), {axis}, x, Begin, End);
}

/// A `std::array` of `N` equal parts.
template <std::size_t N, int Axis = 0, Traceable V>
constexpr auto split(V x, detail::Caller caller = detail::Caller::here()) {
  constexpr int axis = detail::checked_axis<Axis, detail::rank_in<V>>();
  constexpr std::size_t extent = detail::shape_in<V>[axis];
  constexpr std::size_t parts = N == 0 ? 1 : N;
  static_assert(N > 0 && (extent == dyn || extent % parts == 0),
                "loopgrad: split needs an extent that its count divides; use slice for unequal parts");
  using Part =
      detail::ExprOf<detail::ElementIn<V>, detail::shape_in<V>.replacing(axis, extent == dyn ? dyn : extent / parts)>;
  return [&]<int... Is>(std::integer_sequence<int, Is...>) {
    return std::array<Part, N>{
        detail::record_call<Part>(detail::expand_split, caller.in("split"), {axis, static_cast<int>(N), Is}, x)...};
  }(std::make_integer_sequence<int, static_cast<int>(N)>{});
}

/// `x` in the opposite order along `Axis`.
template <int Axis = 0, Traceable V>
constexpr auto reverse(V x) {
  return detail::record_call<detail::Lifted<V>>(detail::expand_reverse, {"reverse", nullptr, 0},
                                                {detail::checked_axis<Axis, detail::rank_in<V>>()}, x);
}

}  // namespace loopgrad
