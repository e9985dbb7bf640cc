// The cross product.
#pragma once

#include <loopgrad/ops/joining.hpp>
#include <loopgrad/ops/linear_algebra/notation.hpp>

namespace loopgrad {
namespace detail {

/// The numbers are the result's rank, and each operand's unit axes.
constexpr NodeId expand_cross(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  Shape shape{replay.small_number(entry, 0)};
  const int last = shape.rank - 1;
  for (int k = 0; k < 2; ++k) {
    const Shape own = g.shape_of(replay.operand(entry, k));
    meet_extents(g, shape, own, replay.number(entry, 1 + k), own.rank);
  }
  fill_unit_extents(g, shape);
  shape.extents[last] = g.integer(3);
  const auto component = [&](int k, int axis) {
    const NodeId vectors = stretch(g, working_operand(replay, entry, k), replay.number(entry, 1 + k), shape);
    const IndexMap map = same_axes(last).add(IndexMap::fixed, g.integer(axis % 3));
    return Symbol{g, view(g, vectors, map, reduced_shape(g, shape, last))};
  };
  Nodes parts;
  for (int axis = 1; axis <= 3; ++axis)
    parts.push((component(0, axis) * component(1, axis + 1)) - (component(0, axis + 1) * component(1, axis)));
  return joined(g, parts, last, true);
}

}  // namespace detail

/// The cross product along the last axis, which has three elements. The other axes broadcast.
template <Traceable A, Traceable B>
  requires(!detail::ConstantLike<B, A>)
constexpr auto cross(const detail::GivingWay<A>& a, B b, detail::Caller caller = detail::Caller::here()) {
  detail::require_one_precision<A, B>();
  constexpr detail::StaticShape shape = detail::common_shape<A, B>;
  static_assert(shape.valid && detail::may_match(detail::shape_in<A>[detail::rank_in<A> - 1], 3) &&
                    detail::may_match(detail::shape_in<B>[detail::rank_in<B> - 1], 3),
                "loopgrad: cross needs a last axis of 3 elements on both sides, and other axes that broadcast");
  using Result = detail::ExprOf<detail::WorkingType<detail::Domain::number, A, B>, shape.replacing(shape.rank - 1, 3)>;
  return detail::record_call<Result>(detail::expand_cross, caller.in("cross"),
                                     {shape.rank, detail::shape_in<A>.unit_axes(), detail::shape_in<B>.unit_axes()},
                                     detail::as_expr(a), b);
}

template <Traceable E>
constexpr auto cross(const detail::GivingWay<E>& a, const detail::ConvertedConstant<E>& b,
                     detail::Caller caller = detail::Caller::here()) {
  return loopgrad::cross(a, b.value, caller);
}

template <Traceable E>
constexpr auto cross(const detail::ConvertedConstant<E>& a, const detail::GivingWay<E>& b,
                     detail::Caller caller = detail::Caller::here()) {
  return loopgrad::cross(a.value, detail::as_expr(b), caller);
}

}  // namespace loopgrad
