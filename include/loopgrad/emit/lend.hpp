// A part of Share for the halves of a unit: their large outputs are computed in the caller's memory, and not copied.
#pragma once

#include <loopgrad/emit/writer.hpp>

namespace loopgrad::detail {

/// Whether a statement or a tree takes a pointer as well as a buffer.
constexpr bool takes_pointers(Int operation) {
  switch (operation) {
    case code<op::Array>:
    case code<op::ClearAround>:
    case code<op::Cursor>:
    case code<op::List>:
    case code<op::Load>:
    case code<op::MatMul>:
    case code<op::PackedMatMul>:
    case code<op::Reserve>:
    case code<op::Store>:
      return true;
    default:
      return false;
  }
}

constexpr void lend_outputs(FrozenPlan& plan) {
  if (plan.lendable.size == 0 || !plan.fits()) return;
  TableItems<Piece>& pieces = plan.pieces.table.items;
  Table<bool> needs_buffer(plan.pieces.table.size);
  for (int k = 1; k < plan.pieces.table.size; ++k) {
    const Piece& piece = pieces[k];
    if (piece.count == 0 || takes_pointers(piece.value)) continue;
    // Threads have buffers of their own, by the same numbers.
    if (piece.value == code<op::Parallel>) return;
    for (int child = 0; child < piece.count; ++child)
      needs_buffer.items[plan.pieces.children.items[piece.children + child]] = true;
  }
  for (const PieceId output : plan.lendable)
    if (Piece& place = pieces[output]; !needs_buffer.items[output]) {
      place.storage = Storage::lent;
      place.value = plan.counts.add(Storage::lent, place.type);
    }
}

}  // namespace loopgrad::detail
