// Sorting along an axis.
#pragma once

#include <loopgrad/derive/projections.hpp>
#include <loopgrad/ops/order/take_along.hpp>
#include <loopgrad/runtime/array_ref.hpp>
#include <loopgrad/runtime/order/sort.hpp>

namespace loopgrad {
namespace detail {

/// The numbers are the axis, and the result of the call that is wanted. The call sorts along the last axis.
constexpr NodeId expand_sort(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const int last = g.rank_of(replay.operand(entry, 0)) - 1;
  const int axis = replay.small_number(entry, 0);
  int exchanged[max_rank]{};
  for (int a = 0; a <= last; ++a) exchanged[a] = a == axis ? last : a == last ? axis : a;
  const NodeId lines = permuted(g, replay.operand(entry, 0), exchanged);
  const Shape shape = g.shape_of(lines);
  const NodeId indices = new_result(g, Type::int64, shape);
  const NodeId spare = new_result(g, g[lines].type, Shape{}.add(shape[last]));
  const NodeId node = call<op::Sort>(g, {lines, indices, indices, spare});
  return permuted(g, result_of_call(g, node, replay.small_number(entry, 1)), exchanged);
}

/// A derivative moves with its value.
struct SortGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    const NodeId places = r.primal(result_of_call(r.g, node, op::Sort::places));
    const NodeId gradient = r.cotangent(result_of_call(r.g, node, op::Sort::values));
    r.pass_on(operand_of(r.g, node, op::Sort::values),
              taken_along(r.g, gradient, places, r.g.rank_of(places) - 1, false));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int /*position*/, int direction) {
    const NodeId origins = f.primal(result_of_call(f.g, node, op::Sort::origins));
    const NodeId change = f.dense_tangent(operand_of(f.g, node, op::Sort::values), direction);
    return taken_along(f.g, change, origins, f.g.rank_of(origins) - 1, false);
  }
};

}  // namespace detail

/// Each line along `Axis` in ascending order, with NaN last. Equal elements keep their order.
template <int Axis = -1, Traceable V>
constexpr auto sort(const detail::GivingWay<V>& x) {
  return detail::record_call<V>(detail::expand_sort, {"sort", nullptr, 0},
                                {detail::checked_axis<Axis, detail::rank_in<V>>(), op::Sort::values},
                                detail::as_expr(x));
}

/// The position along `Axis` that each element of `sort<Axis>(x)` had in `x`.
template <int Axis = -1, Traceable V>
constexpr auto argsort(const detail::GivingWay<V>& x) {
  return detail::record_call<detail::ExprOf<std::int64_t, detail::shape_in<V>>>(
      detail::expand_sort, {"argsort", nullptr, 0},
      {detail::checked_axis<Axis, detail::rank_in<V>>(), op::Sort::origins}, detail::as_expr(x));
}

template <>
struct Gradient<op::Sort> : detail::SortGradient {};

template <>
struct Kernel<op::Sort> {
  template <detail::ArrayOperand Values>
  static constexpr void run(const detail::Site& /*site*/, Values values, detail::ArrayOperand auto origins,
                            detail::ArrayOperand auto places, detail::ArrayOperand auto spare) {
    for (detail::Int start = 0; start < values.size(); start += spare.rows)
      detail::order::sort_line<typename Values::value_type>(spare.rows, {values.data + start, origins.data + start},
                                                            {spare.data, places.data + start});
  }
};

}  // namespace loopgrad
