// Makes traced values from literals and constant tensors, and converts between traced types.
#pragma once

#include <initializer_list>
#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/ir/views.hpp>
#include <loopgrad/trace/replay.hpp>
#include <loopgrad/trace/static_shape.hpp>

namespace loopgrad::detail {

template <class Result>
constexpr Result record_as(Expand expand, const Site& site, std::initializer_list<const Handle*> operands,
                           std::initializer_list<Int> numbers = {}) {
  return Result(record(expand, type_of<typename Result::value_type>, site, operands.begin(),
                       static_cast<int>(operands.size()), numbers.begin(), static_cast<int>(numbers.size())));
}

/// A tensor whose element `k` has the bits `element(k)`. Its words follow one that counts them.
template <class Bits>
constexpr NodeId constant_table(Builder& g, Type type, NodeId shape, Bits element) {
  const auto count = static_cast<int>(g.static_size(shape));
  const int start = g.words.push(count) + 1;
  for (int k = 0; k < count; ++k) g.words.push(element(k));
  const RegionId before = g.enter(root_region);
  const NodeId table = g.unique(code<op::Table>, type, shape, no_node, no_node, no_node, start);
  g.current = before;
  return table;
}

/// The numbers are the rank, the extents and the elements.
constexpr NodeId expand_table(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const int rank = replay.small_number(entry, 0);
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.add(g.integer(replay.number(entry, 1 + axis)));
  return constant_table(g, entry.type, g.list(shape), [&](int k) { return replay.number(entry, 1 + rank + k); });
}

template <class T, class Elements>
constexpr Handle table_handle(const Elements& elements) {
  Table<Int> numbers;
  numbers.push(rank_in<Elements>);
  if constexpr (is_tensor<Elements>)
    for (const Int extent : elements.shape()) numbers.push(extent);
  else
    numbers.push(static_cast<Int>(elements.size()));
  for (const auto element : elements) numbers.push(to_bits(static_cast<T>(element)));
  return record(expand_table, type_of<T>, {"constant", nullptr, 0}, nullptr, 0, numbers.items, numbers.size);
}

/// A value's handle. A literal takes the type `T`; anything else keeps its own.
template <class T, Traceable V>
constexpr decltype(auto) handle_of(const V& value) {
  if constexpr (is_expr<V>)
    return (value.handle);
  else if constexpr (is_literal<V>)
    return Handle(type_of<T>, to_bits(static_cast<T>(value)));
  else
    return table_handle<ElementIn<V>>(value);
}

/// The address lasts to the end of the full expression.
constexpr const Handle* address(const Handle& handle) { return &handle; }

template <Traceable V>
constexpr typename Traced<V>::type lift(const V& value) {
  return typename Traced<V>::type(detail::handle_of<ElementIn<V>>(value));
}

/// Records a call on any traceable operands, which keep their own types.
template <class Result, Traceable... Vs>
constexpr Result record_call(Expand expand, const Site& site, std::initializer_list<Int> numbers,
                             const Vs&... operands) {
  return detail::record_as<Result>(expand, site, {address(detail::handle_of<ElementIn<Vs>>(operands))...}, numbers);
}

/// The numbers are static extents, or -1.
constexpr NodeId expand_conversion(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId value = convert(g, replay.operand(entry, 0), entry.type);
  Shape shape = g.shape_of(value);
  shape.rank = entry.number_count;
  for (int axis = 0; axis < shape.rank; ++axis)
    if (replay.number(entry, axis) >= 0) shape.extents[axis] = g.integer(replay.number(entry, axis));
  return conform(g, value, g.list(shape));
}

/// Whether a `V` can become a `T` with no `cast`.
template <class V, class T>
inline constexpr bool converts_quietly =
    std::same_as<ElementIn<V>, T> ||
    (std::is_floating_point_v<T> && (is_literal<V> || !std::is_floating_point_v<ElementIn<V>>)) ||
    (Integer<T> && std::is_integral_v<ElementIn<V>> && (is_literal<V> || sizeof(T) > sizeof(ElementIn<V>)));

/// `value` as a `To`, unchecked by the compiler. Static extents of `To` are checked at run time.
template <class To, Traceable V>
constexpr Handle converted(const V& value, const Site& site) {
  using T = typename To::value_type;
  if constexpr (std::same_as<To, V> || (is_literal<V> && To::rank == 0)) {
    return detail::handle_of<T>(value);
  } else {
    Int extents[max_rank + 1]{};
    for (int axis = 0; axis < rank_in<To>; ++axis) extents[axis] = static_cast<Int>(shape_in<To>[axis]);
    const Handle& from = detail::handle_of<T>(value);
    const Handle* const operand = &from;
    return record(expand_conversion, type_of<T>, site, &operand, 1, extents, rank_in<To>);
  }
}

/// `value` with the element type `T`.
template <class T, Traceable V>
constexpr ExprOf<T, shape_in<V>> lift_as(const V& value) {
  return ExprOf<T, shape_in<V>>(detail::converted<ExprOf<T, shape_in<V>>>(value, {"cast", nullptr, 0}));
}

/// What an operation returns after a `static_assert` has failed, so that no other error follows.
template <class Result>
constexpr Result placeholder() {
  return Result(Handle(Diagnostic::reported));
}

}  // namespace loopgrad::detail
