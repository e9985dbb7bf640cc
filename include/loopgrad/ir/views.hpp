// Builds the nodes that read or change a tensor through an index map.
#pragma once

#include <loopgrad/ir/early_reads.hpp>
#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/ir/graph.hpp>
#include <loopgrad/ir/index_map.hpp>

namespace loopgrad::detail {

/// `outer` reads the result of `inner`; the answer reads `inner`'s base.
constexpr IndexMap compose(Graph& g, IndexMap inner, const IndexMap& outer) {
  // An index that is no longer used must still be checked.
  for (int axis = 0; axis < outer.rank; ++axis)
    if (!inner.drives(axis)) inner.guard = both_guards(g, outer.start[axis], inner.guard);
  inner.guard = both_guards(g, inner.guard, outer.guard);
  for (int a = 0; a < inner.rank; ++a) {
    const int axis = inner.driver[a];
    if (axis == IndexMap::fixed) continue;
    inner.start[a] = inner.reversed[a] ? compute<op::Sub>(g, inner.start[a], outer.start[axis])
                                       : compute<op::Add>(g, inner.start[a], outer.start[axis]);
    inner.driver[a] = outer.driver[axis];
    inner.reversed[a] = inner.driver[a] != IndexMap::fixed && inner.reversed[a] != outer.reversed[axis];
  }
  inner.whole = inner.whole && outer.whole;
  return inner;
}

constexpr bool is_identity(const Graph& g, const IndexMap& map, Id base_shape, Id space) {
  if (space != base_shape || (map.guard != 0 && !g.is<op::Constant>(map.guard))) return false;
  for (int a = 0; a < map.rank; ++a)
    if (map.start[a] != g.zero) return false;
  return map.keeps_axes(map.rank);
}

/// An element of a constant tensor at constant indices, or 0.
constexpr Id table_element(Graph& g, Id table, const IndexMap& map) {
  Int position = 0;
  for (int a = 0; a < map.rank; ++a) {
    if (!g.is<op::Constant>(map.start[a]) || map.guard != 0) return 0;
    position = (position * g[g.extent(table, a)].attribute) + g[map.start[a]].attribute;
  }
  const bool inside = position >= 0 && position < g.static_size(g[table].shape);
  return inside ? g.constant(g[table].type, g.words[static_cast<int>(g[table].attribute + position)]) : 0;
}

constexpr Id through_identities(const Graph& g, Id node) {
  while (g.is<op::Identity>(node)) node = g[node].first;
  return node;
}

/// Whether the base of `view` has been updated since the view was taken, on the way to the current place.
constexpr bool is_outdated(const Graph& g, Id view) {
  const Id update = g[g[view].first].overwriter;
  const Id origin = through_identities(g, g[view].first);
  return update > view && !g.is<op::Input>(origin) && !g.are_alternatives(g[update].region, g.current);
}

constexpr bool is_in_inner_loop(const Graph& g, int outer) {
  for (int region = g.current; region > outer; region = g.regions[region].parent)
    if (g.is_loop(region)) return true;
  return false;
}

/// Whether a read through `map` should go past the view `inner` to its base. A part must, or its gradient would be
/// as large as the view.
constexpr bool reads_past(const Graph& g, Id inner, const IndexMap& map, Id shape) {
  const Vertex& v = g[inner];
  if (v.region == g.current || g[v.first].shape == 0) return true;
  if (g.optimising || map.whole || map.stretches(g.unpack(shape).rank)) return false;
  // A sparse gradient holds whole rows in any case, and finds each once.
  return (v.attribute & gather_bit) == 0 || !is_in_inner_loop(g, v.region);
}

constexpr Id view(Graph& g, Id base, IndexMap map, Id shape) {
  map.fresh = false;
  if (const Id element = shape == 0 && g.is<op::Table>(base) ? table_element(g, base, map) : 0) return element;
  if (is_identity(g, map, g[base].shape, shape)) return base;
  if (g.is<op::View>(base) && reads_past(g, base, map, shape)) {
    const IndexMap composed = compose(g, map_of(g, base), map);
    const Id origin = g[base].first;
    if (!is_outdated(g, base)) return view(g, origin, composed, shape);
    if (const Id starts = shape == 0 ? map_operands(g, composed) : 0;
        starts != 0 && can_read_early(g.nodes.items, origin, starts, g.current))
      return view(g, origin, composed, shape);
  }
  return g.make(code<op::View>, g[base].type, shape, base, map_operands(g, map), 0, map_attribute(map));
}

/// `base` with `value` written or combined into it; the index space is `value`'s shape.
constexpr Id update(Graph& g, int operation, Id base, const IndexMap& map, Id value) {
  return g.overwriting(
      base, g.make(operation, g[base].type, g[base].shape, base, map_operands(g, map), value, map_attribute(map)));
}

/// The same elements under extents that are equal at run time, or that `guard` checks to be.
constexpr Id relabel(Graph& g, Id value, Id shape, Id guard = 0) {
  if (g[value].shape == shape && guard == 0) return value;
  if (g[value].shape == 0 && guard == 0) return broadcast(g, value, shape);
  IndexMap map = same_axes(g, g.shape_of(value).rank);
  map.whole = g[value].shape != 0;
  map.guard = guard;
  return view(g, value, map, shape);
}

/// Gives `value` the extents of `shape`, and throws at run time if it had others.
constexpr Id conform(Graph& g, Id value, Id shape) {
  Id guard = 0;
  for (Id has = g[value].shape, wanted = shape; has != wanted && has != 0;
       has = g[has].second, wanted = g[wanted].second)
    guard = both_guards(g, guard, compute<op::CheckSame>(g, g[wanted].first, g[has].first));
  return relabel(g, value, shape, guard);
}

/// Of two extents that must be equal, the one known sooner: more shapes are then invariant.
constexpr Id better_extent(const Graph& g, Id a, Id b) {
  if (a == 0 || b == 0) return a + b;
  if (g.is<op::Constant>(a) != g.is<op::Constant>(b)) return g.is<op::Constant>(a) ? a : b;
  return g[a].region < g[b].region || (g[a].region == g[b].region && a < b) ? a : b;
}

constexpr Id conform_axis(Graph& g, Id value, int axis, Id extent) {
  Shape shape = g.shape_of(value);
  shape.extents[axis] = extent;
  return conform(g, value, g.list(shape));
}

constexpr Id reshape(Graph& g, Id value, Id shape) {
  if (g[value].shape == 0) return broadcast(g, value, shape);
  if (g[value].shape == shape) return value;
  if (shape == 0) {
    IndexMap map;
    for (int axis = g.shape_of(value).rank; axis > 0; --axis) map.add(IndexMap::fixed, g.zero);
    return view(g, value, map, 0);
  }
  return g.make(code<op::Reshape>, g[value].type, shape, value);
}

/// Zeros that equal no others, so that an accumulator which starts from them is nobody else's.
constexpr Id zeros(Graph& g, Type type, Id shape) {
  return shape == 0 ? g.constant(type, 0) : g.unique(code<op::Zeros>, type, shape);
}

constexpr Id zeros_like(Graph& g, Id value) { return zeros(g, g[value].type, g[value].shape); }

/// `index` is known to be in range.
constexpr Id row(Graph& g, Id base, Id index) {
  return view(g, base, row_map(g, g.shape_of(base).rank, index), g[g[base].shape].second);
}

constexpr Id transposed(Graph& g, Id value) {
  Shape shape = g.shape_of(value);
  IndexMap map = same_axes(g, shape.rank);
  const int last = shape.rank - 1;
  map.driver[last] = last - 1;
  map.driver[last - 1] = last;
  map.whole = true;
  return view(g, value, map, g.list(Shape{}.add(shape, 0, last - 1).add(shape[last]).add(shape[last - 1])));
}

constexpr Id iota(Graph& g, Id count) { return g.make(code<op::Iota>, Type::int64, g.list({count}), 0); }

/// Each element's index along `axis`.
constexpr Id positions(Graph& g, Id shape, int axis) {
  return view(g, iota(g, g.element(shape, axis)), IndexMap{}.add(axis, g.zero), shape);
}

/// Each element's row-major position.
constexpr Id flat_positions(Graph& g, Id shape) {
  return shape == 0 ? g.zero : reshape(g, iota(g, element_count(g, g.unpack(shape))), shape);
}

inline constexpr int every_axis = -1;

constexpr Id reduced_shape(Graph& g, const Shape& shape, int axis) {
  return axis == every_axis ? 0 : g.list(Shape{}.add(shape, 0, axis).add(shape, axis + 1));
}

/// Combines `value` along `axis` with `operation`, starting from the scalar `start`.
constexpr Id reduce(Graph& g, int operation, Id value, int axis, Id start) {
  const Shape shape = g.shape_of(value);
  if (shape.rank == 0) return value;
  const Id base = broadcast(g, start, reduced_shape(g, shape, axis));
  return g.make(operation, g[value].type, g[base].shape, base, map_operands(g, without_axis(g, shape.rank, axis)),
                value, map_attribute(without_axis(g, shape.rank, axis)));
}

constexpr Id total(Graph& g, Id value, int axis = every_axis) {
  return reduce(g, code<op::AddInto>, value, axis, g.constant(g[value].type, 0));
}

constexpr Id any_of(Graph& g, Id flags, int axis = every_axis) {
  return reduce(g, code<op::MaxInto>, flags, axis, g.boolean(false));
}

/// Stretches a reduction's result back over the axis that it lost.
constexpr Id unreduce(Graph& g, Id value, Id shape, int axis) {
  return view(g, value, without_axis(g, g.unpack(shape).rank, axis), shape);
}

}  // namespace loopgrad::detail
