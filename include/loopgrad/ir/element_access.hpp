// Ways of spelling one element that name a whole row or table on the way. Each is built so that it costs one element.
#pragma once

#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

/// An element of a reshaped tensor, read from the tensor itself; any other node as it is. Outside loops and branches
/// the reshaped gradient is made only once, and costs less than the divisions.
constexpr NodeId without_reshape(Builder& g, NodeId element) {
  const NodeId reshaped = g[element].in[op::View::base];
  if (!g.is<op::View>(element) || g[element].shape != no_axes || !g.is<op::Reshape>(reshaped) ||
      g[reshaped].region == root_region)
    return element;
  const IndexMap given = map_of(g, element);
  const Shape shape = g.shape_of(reshaped);
  NodeId position = g.zero;
  for (int axis = 0; axis < shape.rank; ++axis)
    position = compute<op::Add>(g, compute<op::Mul>(g, position, shape[axis]), given.start[axis]);
  const Shape original = g.shape_of(g[reshaped].in[op::Reshape::base]);
  IndexMap map;
  map.rank = original.rank;
  map.guard = given.guard;
  for (int axis = original.rank - 1; axis >= 0; --axis) {
    map.driver[axis] = IndexMap::fixed;
    map.start[axis] = axis == 0 ? position : compute<op::Mod>(g, position, original[axis]);
    if (axis > 0) position = compute<op::Div>(g, position, original[axis]);
  }
  return view(g, g[reshaped].in[op::Reshape::base], map, no_axes);
}

/// Whether `table` is a loop's state, perhaps with some changes.
constexpr bool is_carried(const Graph& g, NodeId table) {
  while (g.has(table, trait::update)) table = g[table].in[AnyUpdate::base];
  return g.is<op::State>(table) || g.is<op::Merge>(table) || (g.is<op::Final>(table) && g[table].region != root_region);
}

/// An element of a table that a loop has changed since, and which cannot be read before that change, because the read
/// is in a branch or needs the new table. It comes from the new table, unless it is the very element that was replaced.
constexpr NodeId through_update(Builder& g, NodeId element) {
  if (!g.is<op::View>(element) || g[element].shape != no_axes) return element;
  const NodeId table = g[element].in[op::View::base];
  const NodeId change = g[table].overwriter;
  if (!g.has(change, trait::update) || change > element || g[g[change].in[AnyUpdate::value]].shape != no_axes ||
      !g.encloses(g[change].region, g.current) || !is_carried(g, table) ||
      can_read_early(g, table, g[element].in[op::View::starts], g.current))
    return element;
  const IndexMap written = map_of(g, change);
  const IndexMap read = map_of(g, element);
  const RegionId here = g.enter(g[change].region);
  const NodeId replaced = view(g, table, written, no_axes);
  g.current = here;
  NodeId is_replaced = g.boolean(true);
  for (int axis = 0; axis < read.rank; ++axis)
    is_replaced = compute<op::And>(g, is_replaced, compute<op::Equal>(g, read.start[axis], written.start[axis]));
  return select(g, is_replaced, replaced, through_update(g, view(g, change, read, no_axes)));
}

/// `base` with `part` written through `map`. If that is the same part with a few changes, only those are written.
constexpr NodeId write_part(Builder& g, NodeId base, const IndexMap& map, NodeId part) {
  Nodes changes;
  NodeId origin = part;
  for (; g.is<op::Write>(origin) || g.is<op::AddInto>(origin); origin = g[origin].in[AnyUpdate::base])
    changes.push(origin);
  if (changes.size == 0 || g[part].shape == no_axes || origin != view(g, base, map, g[part].shape))
    return update(g, code<op::Write>, base, map, part);
  for (int k = changes.size - 1; k >= 0; --k)
    base =
        update(g, g[changes[k]].op, base, compose(g, map, map_of(g, changes[k])), g[changes[k]].in[AnyUpdate::value]);
  return base;
}

/// `where(test, a, b)` for a scalar test, if both sides are one table with a few parts written; otherwise none.
constexpr NodeId select_writes(Builder& g, NodeId test, NodeId a, NodeId b) {
  Nodes writes;
  Table<bool> is_first;
  while (a != b) {
    NodeId& later = a > b ? a : b;
    if (!g.is<op::Write>(later)) return no_node;
    is_first.push(later == a);
    writes.push(later);
    later = g[later].in[op::Write::base];
  }
  for (int k = writes.size - 1; k >= 0; --k) {
    const IndexMap map = map_of(g, writes[k]);
    const NodeId written = g[writes[k]].in[op::Write::value];
    const NodeId kept = view(g, a, map, g[written].shape);
    a = update(g, code<op::Write>, a, map,
               is_first[k] ? select(g, test, written, kept) : select(g, test, kept, written));
  }
  return a;
}

}  // namespace loopgrad::detail
