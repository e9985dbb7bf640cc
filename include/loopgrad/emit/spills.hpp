// Writes the statements that spill the long sums which `find_long_sums` has marked.
#pragma once

#include <loopgrad/emit/sweep_queue.hpp>
#include <loopgrad/passes/long_sums.hpp>

namespace loopgrad::detail::writer {

/// The piece that holds the totals of a sum's state, or of one addition to a part of it.
constexpr PieceId totals_of(Writer& w, NodeId node) {
  if (w.g[node].shape == no_axes) return companion_of(w, w.state.totals, node, Storage::scalar, Type::float64);
  return companion_of(w, w.state.totals, node, w.g.is<op::AddInto>(node) ? Storage::sparse_totals : Storage::totals,
                      Type::float32);
}

/// `node` holds the running sum, each element of which has taken `additions` more.
constexpr void spill_whole(Writer& w, NodeId node, NodeId additions) {
  const PieceId totals = totals_of(w, w.use(node).long_sum);
  if (w.g[node].shape == no_axes) return append(w, code<op::Spill>, {totals, w.state.names[node]});
  reserved(w, totals, w.g.static_size(w.g[node].shape));
  append(w, code<op::Spill>, {totals, ref_of(w, node), size_of(w, node), scalar(w, additions)});
}

/// Parts are numbered by where they start.
constexpr void spill_part(Writer& w, NodeId update) {
  Builder& g = w.g;
  const IndexMap map = map_of(g, update);
  const Shape whole = g.shape_of(update);
  NodeId part = g.zero;
  NodeId parts = g.one;
  for (int a = 0; a < map.rank; ++a) {
    if (g.is<op::Constant>(map.start[a])) continue;
    part = compute<op::Add>(g, compute<op::Mul>(g, part, whole[a]), map.start[a]);
    parts = compute<op::Mul>(g, parts, whole[a]);
  }
  Shape space = g.shape_of(g[update].in[AnyUpdate::value]);
  if (space.rank == 0) space.add(g.one);
  PieceList extents;
  for (int axis = 0; axis < space.rank; ++axis) extents.push(extent(w, space[axis]));
  const Place place = row_major(g, g[update].shape, map);
  append(w, code<op::Spill>,
         {totals_of(w, update), cursor(w, ref_of(w, update), place.offset, place.strides, space.rank),
          w.pieces.node(code<op::List>, extents), scalar(w, g.integer(w.use(update).additions)), scalar(w, part),
          scalar(w, parts)});
}

/// After a product or an addition to a part.
constexpr void spill_after(Writer& w, NodeId node) {
  Builder& g = w.g;
  if (g.is<op::AddInto>(node)) return spill_part(w, node);
  const ProductSide left = left_side(g[node]);
  const NodeId steps = side_extent(g, left, left.inner);
  spill_whole(w, node, compute<op::Add>(g, compute<op::Div>(g, steps, g.integer(steps_an_addition)), g.one));
}

/// After the loop that `sum` belongs to.
constexpr void unspill(Writer& w, NodeId sum) {
  const PieceId place = w.g[sum].shape == no_axes ? w.state.names[sum] : ref_of(w, sum);
  for (int k = 0; k < w.state.totals.size; ++k)
    if (const Companion totals = w.state.totals[k]; w.use(totals.node).long_sum == sum)
      append(w, code<op::Unspill>, {totals.piece, place, size_of(w, sum)});
}

}  // namespace loopgrad::detail::writer
