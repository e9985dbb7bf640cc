// The front of every elementwise operation: element types meet, and shapes broadcast.
#pragma once

#include <loopgrad/ir/element_access.hpp>
#include <loopgrad/ir/squared_lengths.hpp>
#include <loopgrad/trace/known_zeros.hpp>
#include <loopgrad/trace/lift.hpp>
#include <loopgrad/trace/sparse_arithmetic.hpp>
#include <loopgrad/tree/rule.hpp>

namespace loopgrad::detail {

/// `value` stretched to `shape`. Only the axes in `unit_axes`, and missing ones, may stretch.
constexpr NodeId stretch(Builder& g, NodeId value, Int unit_axes, const Shape& shape) {
  const Shape own = g.shape_of(value);
  IndexMap map;
  map.whole = own.rank == shape.rank;
  for (int axis = 0; axis < own.rank; ++axis) {
    const int target = axis + shape.rank - own.rank;
    const bool stretches = ((unit_axes >> axis) & 1) != 0 && shape[target] != g.one;
    map.add(stretches ? IndexMap::fixed : target, g.zero);
    map.whole = map.whole && !stretches;
    if (!stretches) map.guard = both_guards(g, map.guard, compute<op::CheckSame>(g, shape[target], own[axis]));
  }
  return view(g, value, map, g.list(shape));
}

/// Folds one operand's leading `rank` axes into a broadcast shape whose rank is already set.
constexpr void meet_extents(const Graph& g, Shape& shape, const Shape& own, Int unit_axes, int rank) {
  for (int axis = 0; axis < rank; ++axis)
    if (NodeId& extent = shape.extents[axis + shape.rank - rank]; ((unit_axes >> axis) & 1) == 0)
      extent = better_extent(g, extent, own[axis]);
}

constexpr void fill_unit_extents(const Graph& g, Shape& shape) {
  for (int axis = 0; axis < shape.rank; ++axis)
    if (shape[axis] == no_node) shape.extents[axis] = g.one;
}

/// An integer divisor, which throws when it is used if any element is 0.
constexpr NodeId checked_divisor(Builder& g, NodeId divisor) {
  const NodeId has_zero = any_of(g, compute<op::Equal>(g, divisor, g.constant(g[divisor].type, 0)));
  return compute<op::After>(g, divisor, elementwise(g, code<op::CheckDivisor>, Type::int64, has_zero));
}

/// The numbers are the operation, the operands' type, the result's rank and each operand's unit axes.
constexpr NodeId build_elementwise(Replay& replay, const Entry& entry, Int attribute) {
  Builder& g = replay.g;
  const auto operation = static_cast<Opcode>(replay.number(entry, 0));
  const auto type = static_cast<Type>(replay.number(entry, 1));
  Shape shape{replay.small_number(entry, 2)};
  NodeId operands[3]{};
  for (int k = 0; k < entry.operand_count; ++k) {
    operands[k] = convert(g, replay.operand(entry, k), operation == code<op::Where> && k == 0 ? Type::boolean : type);
    const Shape own = g.shape_of(operands[k]);
    meet_extents(g, shape, own, replay.number(entry, 3 + k), own.rank);
  }
  fill_unit_extents(g, shape);
  for (int k = 0; k < entry.operand_count; ++k)
    if (g[operands[k]].shape != no_axes) operands[k] = stretch(g, operands[k], replay.number(entry, 3 + k), shape);
  if (!is_real(type) && (operation == code<op::Div> || operation == code<op::Mod>))
    operands[1] = checked_divisor(g, operands[1]);
  if (operation == code<op::Where> && g[operands[0]].shape == no_axes)
    if (const NodeId table = select_writes(g, operands[0], operands[1], operands[2])) return table;
  if (g.derivation.sparse_values > 0) {
    if (const NodeId sparse = sparse_elementwise(g, operation, operands[0], operands[1])) return sparse;
    for (NodeId& operand : operands) operand = dense_form(g, operand);
  }
  if (g.derivation.pending > 1)
    if (const NodeId square = squared_length(g, operation, operands[0], operands[1]))
      return broadcast(g, square, g.list(shape));
  return elementwise(g, operation, entry.type, operands[0], operands[1], operands[2], attribute);
}

constexpr NodeId expand_elementwise(Replay& replay, const Entry& entry) { return build_elementwise(replay, entry, 0); }

/// Floating operands that need neither converting nor stretching.
template <class Op>
constexpr NodeId expand_plain(Replay& replay, const Entry& entry) {
  NodeId operands[] = {replay.operand(entry, 0), entry.operand_count > 1 ? replay.operand(entry, 1) : no_node};
  if (replay.g.derivation.sparse_values > 0) {
    if (const NodeId sparse = sparse_elementwise(replay.g, code<Op>, operands[0], operands[1])) return sparse;
    for (NodeId& operand : operands) operand = dense_form(replay.g, operand);
  }
  if (replay.g.derivation.jacobians > 0 && is_on_a_constant(replay.g, operands[0], operands[1]))
    if (const NodeId known = with_known_zeros(replay.g, code<Op>, operands[0], operands[1])) return known;
  if (replay.g.derivation.pending > 1)
    if (const NodeId square = squared_length(replay.g, code<Op>, operands[0], operands[1])) return square;
  return elementwise(replay.g, code<Op>, entry.type, operands[0], operands[1]);
}

/// Puts the rule of an operation that is `on_demand` in the table; see derive/rule_table.hpp.
template <class Op>
constexpr void load_rule(Builder& g);

template <class Op, Expand Plain>
constexpr NodeId expand_with_rule(Replay& replay, const Entry& entry) {
  load_rule<Op>(replay.g);
  return Plain(replay, entry);
}

template <class Op, Expand Plain>
inline constexpr Expand expander = Plain;
template <HasTrait<trait::on_demand> Op, Expand Plain>
inline constexpr Expand expander<Op, Plain> = expand_with_rule<Op, Plain>;

/// The element types that an operation works in.
enum class Domain : unsigned char { any, number, real, truth };

template <Domain In, class... Vs>
using WorkingType = std::conditional_t<
    In == Domain::truth, bool,
    std::conditional_t<In == Domain::real, RealFor<typename Common<Vs...>::type>,
                       std::conditional_t<In == Domain::number, NumberFor<typename Common<Vs...>::type>,
                                          typename Common<Vs...>::type>>>;

template <class... Vs>
inline constexpr StaticShape common_shape = [] {
  StaticShape shape;
  ((shape = broadcast_shapes(shape, shape_in<Vs>)), ...);
  return shape;
}();

template <class... Vs>
constexpr auto require_one_precision() {
  static_assert(!Common<Vs...>::mixes_precisions,
                "loopgrad: float and double do not mix; convert one with cast<float>(x) or cast<double>(x)");
}

/// Records `Op` on operands that meet in the type `T`.
template <class Op, class T, Traceable... Vs>
constexpr auto record_elementwise(Expand general, const Site& site, const Vs&... operands) {
  constexpr const StaticShape& shape = common_shape<Vs...>;
  static_assert(shape.valid,
                "loopgrad: these shapes differ and do not broadcast; only a missing axis or a static extent of 1 "
                "stretches, so reshape or slice one operand");
  using Result = ExprOf<std::conditional_t<(Op::traits & trait::predicate) != 0U, bool, T>, common_shape<Vs...>>;
  if constexpr (!shape.valid) {
    return placeholder<Result>();
  } else if constexpr (std::is_floating_point_v<T> && sizeof...(Vs) < 3 && !std::same_as<Op, op::Apply> &&
                       shape.size() != dyn &&
                       ((is_literal<Vs> ||
                         (std::same_as<ElementIn<Vs>, T> && (rank_in<Vs> == 0 || shape_in<Vs> == shape))) &&
                        ...)) {
    return detail::record_as<Result>(expander<Op, expand_plain<Op>>, site,
                                     {address(detail::handle_of<T>(operands))...});
  } else {
    return detail::record_as<Result>(general, site, {address(detail::handle_of<T>(operands))...},
                                     {code<Op>, static_cast<Int>(type_of<T>), shape.rank, shape_in<Vs>.unit_axes()...});
  }
}

/// `Op` on traced values, or the tree for it in a rule.
template <class Op, Domain In, Elementwise... Vs>
constexpr auto map_elements(const Site& site, const Vs&... operands) {
  if constexpr ((is_rule_tree<Vs> || ...)) {
    return detail::rule_node<Op>(operands...);
  } else {
    if constexpr (Common<Vs...>::mixes_precisions) require_one_precision<Vs...>();
    return detail::record_elementwise<Op, WorkingType<In, Vs...>>(expander<Op, expand_elementwise>, site, operands...);
  }
}

/// A function of real numbers that has one operand, and so no way to fail at run time.
template <class Op, Elementwise V>
constexpr auto map_real(const V& operand) {
  return detail::map_elements<Op, Domain::real>({"function", nullptr, 0}, operand);
}

}  // namespace loopgrad::detail
