// Linear interpolation in a table. A point costs a binary search, and its gradient touches two rows.
#pragma once

#include <loopgrad/ops/tables/searchsorted.hpp>

namespace loopgrad {
namespace detail {

/// The value at `x` of the line through two knots. If they are the same, its value, even for an infinite `x`.
constexpr NodeId interpolated(Symbol x, NodeId xs, NodeId ys, NodeId from, NodeId to) {
  Builder& g = x.g;
  const auto at = [&](NodeId table, NodeId index) { return x.of(convert(g, row(g, table, index), g[x].type)); };
  const NodeId is_outside = compute<op::Equal>(g, from, to);
  const Symbol width = (at(xs, to) - at(xs, from)).unless(is_outside, 1);
  const Symbol share = (x - at(xs, from)).unless(is_outside, 0) / width;
  return at(ys, from) + ((at(ys, to) - at(ys, from)).unless(is_outside, 0) * share);
}

constexpr NodeId expand_interp(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const Symbol x{g, working_operand(replay, entry, 0)};
  const NodeId xs = replay.operand(entry, 1);
  const NodeId ys = replay.operand(entry, 2);
  const SearchedTable table = searched_table(g, xs, entry.type);
  const NodeId points = flattened(g, x);
  const NodeId count = g.extent(points, 0);
  const NodeId node = call<op::Bracket>(g, {blank(g, Type::int64, count, g.integer(2))},
                                        {points, table.knots, table.descent, g.extent(ys, 0)});
  const auto value_at = [&](NodeId point, NodeId k) {
    const NodeId ends = row(g, result_of_call(g, node, op::Bracket::ends), k);
    return interpolated(x.of(point), xs, ys, row(g, ends, g.zero), row(g, ends, g.one));
  };
  if (g[x].shape == no_axes) return value_at(x, g.zero);
  const NodeId values = stack_rows(g, count, [&](NodeId k) { return value_at(row(g, points, k), k); });
  return reshape(g, values, g.list(g.shape_of(x).add(g.shape_of(ys), 1)));
}

template <Traceable V, Traceable Xs, Traceable Ys>
constexpr auto record_interp(Caller caller, const V& x, const Xs& xs, const Ys& ys) {
  require_one_precision<V, Xs, Ys>();
  static_assert(rank_in<Xs> == 1 && rank_in<Ys> >= 1 && may_match(shape_in<Xs>[0], shape_in<Ys>[0]),
                "loopgrad: interp(x, xs, ys) needs a vector xs, and an element or row of ys for each element of it");
  using T = WorkingType<Domain::real, V, Xs, Ys>;
  return detail::record_as<ExprOf<T, shape_in<V>.with(shape_in<Ys>, 1)>>(
      expand_interp, caller.in("interp"),
      {address(detail::handle_of<T>(x)), address(detail::handle_of<T>(xs)), address(detail::handle_of<T>(ys))});
}

}  // namespace detail

/// The piecewise linear function through the ascending `xs` and the elements or rows of `ys`, at each element of `x`.
/// It is constant beyond the ends. An unsorted table throws `DomainError`.
template <Traceable V, Traceable Xs, Traceable Ys>
  requires(!detail::is_literal<Xs> && !detail::is_literal<Ys>)
constexpr auto interp(const detail::GivingWay<V>& x, Xs xs, Ys ys, detail::Caller caller = detail::Caller::here()) {
  return detail::record_interp(caller, detail::as_expr(x), xs, ys);
}

template <>
struct Gradient<op::Bracket> : NoGradient {};

template <>
struct Kernel<op::Bracket> {
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto ends, detail::ArrayOperand auto points,
                            detail::ArrayOperand auto table, detail::Int descent, detail::Int value_count) {
    if (table.rows != value_count || value_count == 0) [[unlikely]]
      detail::raise<ShapeError>(site, "the table has {} knots and {} values; it needs as many of each, and at least 1",
                                table.rows, value_count);
    detail::order::check_sorted(descent, site);
    for (detail::Int i = 0; i < points.rows; ++i) {
      const detail::order::Segment segment = detail::order::segment_of(table.rows, table.data, points.data[i]);
      ends(i, 0) = segment.from;
      ends(i, 1) = segment.to;
    }
  }
};

}  // namespace loopgrad
