// Builds the nodes that read or change a tensor through an index map.
#pragma once

#include <loopgrad/ir/builder.hpp>
#include <loopgrad/ir/early_reads.hpp>
#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/ir/index_map.hpp>

namespace loopgrad::detail {

/// `outer` reads the result of `inner`; the answer reads `inner`'s base.
constexpr IndexMap compose(Builder& g, IndexMap inner, const IndexMap& outer) {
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

constexpr bool is_identity(const Graph& g, const IndexMap& map, NodeId base_shape, NodeId space) {
  if (space != base_shape || (map.guard != no_node && !g.is<op::Constant>(map.guard))) return false;
  for (int a = 0; a < map.rank; ++a)
    if (map.start[a] != g.zero) return false;
  return map.keeps_axes(map.rank);
}

/// An element of a constant tensor at constant indices, or none.
constexpr NodeId table_element(Builder& g, NodeId table, const IndexMap& map) {
  Int position = 0;
  for (int a = 0; a < map.rank; ++a) {
    if (!g.is<op::Constant>(map.start[a]) || map.guard != no_node) return no_node;
    position = (position * g[g.extent(table, a)].attribute) + g[map.start[a]].attribute;
  }
  const bool inside = position >= 0 && position < g.static_size(g[table].shape);
  return inside ? g.constant(g[table].type, g.words[static_cast<int>(g[table].attribute + position)]) : no_node;
}

/// A name for `value` that equals no other node.
constexpr NodeId fresh_identity(Builder& g, NodeId value) {
  return g.unique(code<op::Identity>, g[value].type, g[value].shape, value);
}

/// Says that `gradient` is to be returned by rows.
constexpr NodeId marked_sparse(Builder& g, NodeId gradient) {
  ++g.derivation.sparse_values;
  return g.make(code<op::Sparse>, g[gradient].type, g[gradient].shape, gradient);
}

constexpr NodeId through_identities(const Graph& g, NodeId node) {
  while (g.is<op::Identity>(node)) node = g[node].in[op::Identity::value];
  return node;
}

/// Whether the base of `view` has been updated since the view was taken, on the way to the current place.
constexpr bool is_outdated(const Builder& g, NodeId view) {
  const NodeId update = g[g[view].in[op::View::base]].overwriter;
  const NodeId origin = through_identities(g, g[view].in[op::View::base]);
  return update > view && !g.is<op::Input>(origin) && !g.are_alternatives(g[update].region, g.current);
}

constexpr bool is_in_inner_loop(const Builder& g, RegionId outer) {
  for (RegionId region = g.current; region > outer; region = g.regions[region].parent)
    if (g.is_loop(region)) return true;
  return false;
}

/// Whether a read through `map` should go past the view `inner` to its base. A part must, or its gradient would be
/// as large as the view.
constexpr bool reads_past(const Builder& g, NodeId inner, const IndexMap& map, NodeId shape) {
  const Vertex& v = g[inner];
  if (v.region == g.current || g[v.in[op::View::base]].shape == no_axes) return true;
  if (g.is_optimising() || map.whole || map.stretches(g.unpack(shape).rank)) return false;
  // A sparse gradient holds whole rows in any case, and finds each once.
  return !is_gather(v) || !is_in_inner_loop(g, v.region);
}

constexpr NodeId view(Builder& g, NodeId base, IndexMap map, NodeId shape) {
  map.fresh = false;
  if (const NodeId element = shape == no_axes && g.is<op::Table>(base) ? table_element(g, base, map) : no_node)
    return element;
  if (is_identity(g, map, g[base].shape, shape)) return base;
  if (g.is<op::View>(base) && reads_past(g, base, map, shape)) {
    const IndexMap composed = compose(g, map_of(g, base), map);
    const NodeId origin = g[base].in[op::View::base];
    if (!is_outdated(g, base)) return view(g, origin, composed, shape);
    if (const NodeId starts = shape == no_axes ? map_operands(g, composed) : no_node;
        starts != no_node && can_read_early(g, origin, starts, g.current))
      return view(g, origin, composed, shape);
  }
  return g.make(code<op::View>, g[base].type, shape, base, map_operands(g, map), no_node, PackedMap::pack(map));
}

/// `base` with `value` written or combined into it; the index space is `value`'s shape.
constexpr NodeId update(Builder& g, Opcode operation, NodeId base, const IndexMap& map, NodeId value) {
  return g.overwriting(
      base, g.make(operation, g[base].type, g[base].shape, base, map_operands(g, map), value, PackedMap::pack(map)));
}

/// What an update does with each element.
constexpr Opcode combination(const Vertex& v) {
  if (is_fresh(v)) return code<op::Write>;
  switch (v.op) {
    case code<op::Write>:
      return code<op::Write>;
    case code<op::AddInto>:
      return v.type == Type::boolean ? code<op::Max> : code<op::Add>;
    case code<op::MaxInto>:
      return code<op::Max>;
    case code<op::MinInto>:
      return code<op::Min>;
    default:
      refuse_unknown(v.op);
      return v.op;
  }
}

/// The same elements under extents that are equal at run time, or that `guard` checks to be.
constexpr NodeId relabel(Builder& g, NodeId value, NodeId shape, NodeId guard = no_node) {
  if (g[value].shape == shape && guard == no_node) return value;
  if (g[value].shape == no_axes && guard == no_node) return broadcast(g, value, shape);
  IndexMap map = same_axes(g.rank_of(value));
  map.whole = g[value].shape != no_axes;
  map.guard = guard;
  return view(g, value, map, shape);
}

/// Gives `value` the extents of `shape`, and throws at run time if it had others.
constexpr NodeId conform(Builder& g, NodeId value, NodeId shape) {
  NodeId guard = no_node;
  NodeId wanted = shape;
  for (NodeId has = g[value].shape; has != wanted && has != no_axes; has = g.tail(has)) {
    guard = both_guards(g, guard, compute<op::CheckSame>(g, g.head(wanted), g.head(has)));
    wanted = g.tail(wanted);
  }
  return relabel(g, value, shape, guard);
}

/// Of two extents that must be equal, the one known sooner: more shapes are then invariant.
constexpr NodeId better_extent(const Graph& g, NodeId a, NodeId b) {
  if (a == no_node || b == no_node) return a != no_node ? a : b;
  if (g.is<op::Constant>(a) != g.is<op::Constant>(b)) return g.is<op::Constant>(a) ? a : b;
  return g[a].region < g[b].region || (g[a].region == g[b].region && a < b) ? a : b;
}

constexpr NodeId conform_axis(Builder& g, NodeId value, int axis, NodeId extent) {
  Shape shape = g.shape_of(value);
  shape.extents[axis] = extent;
  return conform(g, value, g.list(shape));
}

constexpr NodeId reshape(Builder& g, NodeId value, NodeId shape) {
  if (g[value].shape == no_axes) return broadcast(g, value, shape);
  if (g[value].shape == shape) return value;
  if (shape == no_axes) {
    IndexMap map;
    for (int axis = g.rank_of(value); axis > 0; --axis) map.add(IndexMap::fixed, g.zero);
    return view(g, value, map, no_axes);
  }
  return g.make(code<op::Reshape>, g[value].type, shape, value);
}

/// Zeros that equal no others, so that an accumulator which starts from them is nobody else's.
constexpr NodeId zeros(Builder& g, Type type, NodeId shape) {
  return shape == no_axes ? g.constant(type, 0) : g.unique(code<op::Zeros>, type, shape);
}

constexpr NodeId zeros_like(Builder& g, NodeId value) { return zeros(g, g[value].type, g[value].shape); }

/// `index` is known to be in range.
constexpr NodeId row(Builder& g, NodeId base, NodeId index) {
  return view(g, base, row_map(g.rank_of(base), index), g.tail(g[base].shape));
}

constexpr NodeId transposed(Builder& g, NodeId value) {
  Shape shape = g.shape_of(value);
  IndexMap map = same_axes(shape.rank);
  const int last = shape.rank - 1;
  map.driver[last] = last - 1;
  map.driver[last - 1] = last;
  map.whole = true;
  return view(g, value, map, g.list(Shape{}.add(shape, 0, last - 1).add(shape[last]).add(shape[last - 1])));
}

constexpr NodeId iota(Builder& g, NodeId count) {
  return g.make(code<op::Iota>, Type::int64, g.list({count}), no_node);
}

/// Each element's index along `axis`.
constexpr NodeId positions(Builder& g, NodeId shape, int axis) {
  return view(g, iota(g, g.element(shape, axis)), IndexMap{}.add(axis, g.zero), shape);
}

/// Each element's row-major position.
constexpr NodeId flat_positions(Builder& g, NodeId shape) {
  return shape == no_axes ? g.zero : reshape(g, iota(g, element_count(g, g.unpack(shape))), shape);
}

inline constexpr int every_axis = -1;

constexpr NodeId reduced_shape(Builder& g, const Shape& shape, int axis) {
  return axis == every_axis ? no_axes : g.list(Shape{}.add(shape, 0, axis).add(shape, axis + 1));
}

/// Combines `value` along `axis` with `operation`, starting from the scalar `start`.
constexpr NodeId reduce(Builder& g, Opcode operation, NodeId value, int axis, NodeId start) {
  const Shape shape = g.shape_of(value);
  if (shape.rank == 0) return value;
  const NodeId base = broadcast(g, start, reduced_shape(g, shape, axis));
  return g.make(operation, g[value].type, g[base].shape, base, map_operands(g, without_axis(shape.rank, axis)), value,
                PackedMap::pack(without_axis(shape.rank, axis)));
}

constexpr NodeId total(Builder& g, NodeId value, int axis = every_axis) {
  return reduce(g, code<op::AddInto>, value, axis, g.constant(g[value].type, 0));
}

constexpr NodeId any_of(Builder& g, NodeId flags, int axis = every_axis) {
  return reduce(g, code<op::MaxInto>, flags, axis, g.boolean(false));
}

/// Stretches a reduction's result back over the axis that it lost.
constexpr NodeId unreduce(Builder& g, NodeId value, NodeId shape, int axis) {
  return view(g, value, without_axis(g.unpack(shape).rank, axis), shape);
}

}  // namespace loopgrad::detail
