// Writes the statements that spill the long sums which `find_long_sums` has marked.
#pragma once

#include <loopgrad/emit/values.hpp>
#include <loopgrad/passes/long_sums.hpp>

namespace loopgrad::detail {

/// The piece that holds the totals of a sum's state, or of one addition to a part of it.
constexpr int totals_of(ValueWriter& w, Id node) {
  for (const Pending& entry : w.totals)
    if (entry.state == node) return entry.ref;
  const int ref = w.g[node].shape == 0        ? w.slots.new_ref(Storage::scalar, Type::float64)
                  : w.g.is<op::AddInto>(node) ? w.slots.new_ref(Storage::sparse_totals, Type::float32)
                                              : w.slots.new_ref(Storage::totals, Type::float32);
  w.totals.push({node, ref});
  return ref;
}

/// `node` holds the running sum, each element of which has taken `additions` more.
constexpr void spill_whole(ValueWriter& w, Id node, Id additions) {
  const int totals = totals_of(w, w.use(node).long_sum);
  if (w.g[node].shape == 0) return w.emit(code<op::Spill>, {totals, w.home(node)});
  w.emit(code<op::Spill>, {totals, w.ref(node), w.scalar(element_count(w.g, w.g.shape_of(node))), w.scalar(additions)});
}

/// Parts are numbered by where they start.
constexpr void spill_part(ValueWriter& w, Id update) {
  Graph& g = w.g;
  const IndexMap map = map_of(g, update);
  const Shape whole = g.shape_of(update);
  Id part = g.zero;
  Id parts = g.one;
  for (int a = 0; a < map.rank; ++a) {
    if (g.is<op::Constant>(map.start[a])) continue;
    part = compute<op::Add>(g, compute<op::Mul>(g, part, whole[a]), map.start[a]);
    parts = compute<op::Mul>(g, parts, whole[a]);
  }
  Shape space = g.shape_of(g[update].third);
  if (space.rank == 0) space.add(g.one);
  Vector<int> extents;
  for (int axis = 0; axis < space.rank; ++axis) extents.push(w.extent(space[axis]));
  const Place place = w.row_major(g[update].shape, map);
  w.emit(code<op::Spill>, {totals_of(w, update), w.cursor(w.ref(update), place.offset, place.strides, space.rank),
                           w.pieces.node(code<op::List>, extents), w.scalar(g.integer(w.use(update).additions)),
                           w.scalar(part), w.scalar(parts)});
}

/// After a product or an addition to a part.
constexpr void spill_after(ValueWriter& w, Id node) {
  Graph& g = w.g;
  if (g.is<op::AddInto>(node)) return spill_part(w, node);
  const ProductSide left = left_side(g[node]);
  const Id steps = side_extent(g, left, left.inner);
  spill_whole(w, node, compute<op::Add>(g, compute<op::Div>(g, steps, g.integer(steps_an_addition)), g.one));
}

/// After the loop that `sum` belongs to.
constexpr void unspill(ValueWriter& w, Id sum) {
  const int place = w.g[sum].shape == 0 ? w.home(sum) : w.ref(sum);
  for (const Pending& entry : w.totals)
    if (w.use(entry.state).long_sum == sum)
      w.emit(code<op::Unspill>, {entry.ref, place, w.scalar(element_count(w.g, w.g.shape_of(sum)))});
}

}  // namespace loopgrad::detail
