// Ways of spelling one element that name a whole row or table on the way. Each is built so that it costs one element.
#pragma once

#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

/// An element of a reshaped tensor, read from the tensor itself; any other node as it is. Outside loops and branches
/// the reshaped gradient is made only once, and costs less than the divisions.
constexpr Id without_reshape(Graph& g, Id element) {
  const Id reshaped = g[element].first;
  if (!g.is<op::View>(element) || g[element].shape != 0 || !g.is<op::Reshape>(reshaped) || g[reshaped].region == 0)
    return element;
  const IndexMap given = map_of(g, element);
  const Shape shape = g.shape_of(reshaped);
  Id position = g.zero;
  for (int axis = 0; axis < shape.rank; ++axis)
    position = compute<op::Add>(g, compute<op::Mul>(g, position, shape[axis]), given.start[axis]);
  const Shape original = g.shape_of(g[reshaped].first);
  IndexMap map;
  map.rank = original.rank;
  map.guard = given.guard;
  for (int axis = original.rank - 1; axis >= 0; --axis) {
    map.driver[axis] = IndexMap::fixed;
    map.start[axis] = axis == 0 ? position : compute<op::Mod>(g, position, original[axis]);
    if (axis > 0) position = compute<op::Div>(g, position, original[axis]);
  }
  return view(g, g[reshaped].first, map, 0);
}

/// `base` with `part` written through `map`. If that is the same part with a few changes, only those are written.
constexpr Id write_part(Graph& g, Id base, const IndexMap& map, Id part) {
  Vector<Id> changes;
  Id origin = part;
  for (; g.is<op::Write>(origin) || g.is<op::AddInto>(origin); origin = g[origin].first) changes.push(origin);
  if (changes.size == 0 || g[part].shape == 0 || origin != view(g, base, map, g[part].shape))
    return update(g, code<op::Write>, base, map, part);
  for (int k = changes.size - 1; k >= 0; --k)
    base = update(g, g[changes[k]].op, base, compose(g, map, map_of(g, changes[k])), g[changes[k]].third);
  return base;
}

/// `where(test, a, b)` for a scalar test, if both sides are one table with a few parts written; otherwise 0.
constexpr Id select_writes(Graph& g, Id test, Id a, Id b) {
  Vector<Id> writes;
  Vector<bool> is_first;
  while (a != b) {
    Id& later = a > b ? a : b;
    if (!g.is<op::Write>(later)) return 0;
    is_first.push(later == a);
    writes.push(later);
    later = g[later].first;
  }
  for (int k = writes.size - 1; k >= 0; --k) {
    const IndexMap map = map_of(g, writes[k]);
    const Id written = g[writes[k]].third;
    const Id kept = view(g, a, map, g[written].shape);
    a = update(g, code<op::Write>, a, map,
               is_first[k] ? select(g, test, written, kept) : select(g, test, kept, written));
  }
  return a;
}

}  // namespace loopgrad::detail
