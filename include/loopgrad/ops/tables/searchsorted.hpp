// Finding places in a sorted table.
#pragma once

#include <loopgrad/ops/call_operands.hpp>
#include <loopgrad/ops/indexing.hpp>
#include <loopgrad/ops/linear_algebra/notation.hpp>
#include <loopgrad/runtime/order/search.hpp>

namespace loopgrad {
namespace detail {

/// A table in the type that it is searched in, and where it first descends.
struct SearchedTable {
  NodeId knots;
  NodeId descent;
};

/// This reads all of the table, so it is done where the table is made, outside any loop or branch that searches it. It
/// cannot throw there: the search does.
constexpr SearchedTable searched_table(Builder& g, NodeId table, Type type) {
  const RegionId before = g.enter(g[table].region);
  const NodeId knots = convert(g, table, type);
  const NodeId node = call<op::FirstDescent>(g, {blank(g, Type::int64, g.one)}, {knots});
  const NodeId descent = row(g, result_of_call(g, node, op::FirstDescent::position), g.zero);
  g.current = before;
  return {knots, descent};
}

/// The number is the type in which to compare.
constexpr NodeId expand_searchsorted(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const auto type = static_cast<Type>(replay.number(entry, 0));
  const SearchedTable table = searched_table(g, replay.operand(entry, 0), type);
  const NodeId x = convert(g, replay.operand(entry, 1), type);
  const NodeId points = flattened(g, x);
  const NodeId node =
      call<op::Search>(g, {blank(g, Type::int64, g.extent(points, 0))}, {points, table.knots, table.descent});
  return reshape(g, result_of_call(g, node, op::Search::places), g[x].shape);
}

template <Traceable Table, Traceable V>
constexpr auto record_searchsorted(Caller caller, const Table& sorted, const V& x) {
  require_one_precision<Table, V>();
  static_assert(rank_in<Table> == 1, "loopgrad: a table to search must be a vector; use vmap for a batch of them");
  using T = WorkingType<Domain::number, Table, V>;
  return detail::record_as<ExprOf<std::int64_t, shape_in<V>>>(
      expand_searchsorted, caller.in("searchsorted"),
      {address(detail::handle_of<T>(sorted)), address(detail::handle_of<T>(x))}, {static_cast<Int>(type_of<T>)});
}

}  // namespace detail

/// For each element of `x`, how many of the ascending `sorted` are below it. An unsorted table throws `DomainError`.
template <Traceable Table, Traceable V>
constexpr auto searchsorted(const detail::GivingWay<Table>& sorted, V x,
                            detail::Caller caller = detail::Caller::here()) {
  return detail::record_searchsorted(caller, detail::as_expr(sorted), x);
}

template <>
struct Gradient<op::FirstDescent> : NoGradient {};

template <>
struct Kernel<op::FirstDescent> {
  static constexpr void run(const detail::Site& /*site*/, detail::ArrayOperand auto position,
                            detail::ArrayOperand auto table) {
    position.data[0] = detail::order::first_descent(table.rows, table.data);
  }
};

template <>
struct Gradient<op::Search> : NoGradient {};

template <>
struct Kernel<op::Search> {
  static constexpr void run(const detail::Site& site, detail::ArrayOperand auto places,
                            detail::ArrayOperand auto points, detail::ArrayOperand auto table, detail::Int descent) {
    detail::order::check_sorted(descent, site);
    for (detail::Int i = 0; i < points.rows; ++i) {
      const auto is_below = [x = points.data[i]](auto knot) { return detail::order::precedes(knot, x); };
      places.data[i] = detail::order::count_leading(table.rows, table.data, is_below);
    }
  }
};

}  // namespace loopgrad
