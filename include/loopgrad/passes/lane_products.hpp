// Products and solves for all lanes of a strip at once.
#pragma once

#include <loopgrad/passes/lane_values.hpp>

namespace loopgrad::detail {

/// A small product as a sum over rows, columns and depth, each step of which is a whole line of lanes.
constexpr NodeId summed_products(Strip& s, NodeId node, ProductSide left, ProductSide right, NodeId addend) {
  const auto extent = [&](ProductSide side, int axis) { return s.to(side_extent(s.from, side, axis)); };
  const NodeId space =
      s.with_lanes(Shape{}.add(extent(left, left.outer)).add(extent(right, right.outer)).add(extent(left, left.inner)));
  const auto stretched = [&](ProductSide side, int outer) {
    IndexMap map;
    for (int a = 0; a < s.from.rank_of(side.value); ++a) map.add(a == side.outer ? outer : 2, s.g.zero);
    return view(s.g, s.spread(side.value), s.lifted(map, 3, true), space);
  };
  IndexMap map;
  if (left.outer != ProductSide::absent) map.add(0, s.g.zero);
  if (right.outer != ProductSide::absent) map.add(1, s.g.zero);
  const NodeId start =
      addend != no_node ? addend : broadcast(s.g, s.g.constant(s.from[node].type, 0), s.shape_with_lanes(node));
  const NodeId rows = stretched(left, 0);
  return update(s.g, code<op::AddInto>, start, s.lifted(map, 3, !s.analysis.is_sum(node)),
                compute<op::Mul>(s.g, rows, stretched(right, 1)));
}

constexpr NodeId product_in_lanes(Strip& s, NodeId node) {
  const Vertex& v = s.from[node];
  const ProductSide left = left_side(v);
  const NodeId given = v.in[op::MatMul::right];
  const ProductSide right = s.from.is<op::Pack>(given) ? packed_side(s.from[given]) : right_side(v);
  const NodeId start = v.in[op::MatMul::addend];
  const NodeId addend = start == no_node || s.analysis.is_sum(node) ? s.to(start) : s.spread(start);
  if (s.analysis.is_small_product(node)) return summed_products(s, node, left, right, addend);
  if (s.analysis.is_sum_of_outer_products(node)) {
    const auto side = [&](ProductSide of) {
      return ProductSide{s.spread(of.value), s.shifted(of.outer), s.lane_axis_of(of.value)};
    };
    return product(s.g, side(left), side(right), addend);
  }

  const ProductSide vector = s.analysis.varies(left.value) ? left : right;
  const ProductSide matrix = s.analysis.varies(left.value) ? right.of(s.to(right.value)) : left.of(s.to(left.value));
  const ProductSide vectors{s.spread(vector.value), s.lane_axis_of(vector.value), s.shifted(vector.inner)};
  return relabel(
      s.g, s.analysis.has_lanes_last() ? product(s.g, matrix, vectors, addend) : product(s.g, vectors, matrix, addend),
      s.shape_with_lanes(node));
}

/// One call for all lanes, which become further columns of its result.
constexpr void copy_by_columns(Strip& s, NodeId call) {
  const Vertex& v = s.from[call];
  const NodeId columns = s.from.head(v.in[AnyCall::overwritten]);
  const int last = s.from.rank_of(columns);
  const NodeId overwritten = s.g.list({s.moved(s.spread(columns), s.lane_axis(last), last)});
  const NodeId copy = make_call(s.g, v.op, overwritten, s.to(v.in[AnyCall::read]), no_node);
  const NodeId result = s.moved(result_of_call(s.g, copy, 0), last, s.lane_axis(last));
  s.to.copies[result_of_call(s.from, call, 0)] = result;
}

}  // namespace loopgrad::detail
