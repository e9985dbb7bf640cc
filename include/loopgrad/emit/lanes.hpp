// Writes the values that a vectorised loop holds in registers.
#pragma once

#include <loopgrad/emit/memory.hpp>

namespace loopgrad::detail::writer {

/// A register is large, so unlike a scalar it takes the place of one that is no longer needed.
constexpr void name_lanes(Writer& w, NodeId node, PieceId tree) {
  settle(w, node, free_slot(w, Storage::lanes, element_of_lanes(w.g[node].type), no_axes));
  w.state.names[node] = w.slot(w.home(node)).ref;
  append(w, assignment(w, w.state.names[node], tree));
}

constexpr void write_to_lanes(Writer& w, NodeId node) {
  const NodeId line = w.g[node].in[op::ToLanes::line];
  const Place place = locate_all(w, line);
  const NodeId same = filling(w, place);
  const PieceId type = scalar(w, w.g.constant(element_of_lanes(w.g[node].type), 0));
  const PieceId source = same != no_node ? w.pieces.node(code<op::Repeat>, {scalar(w, same)})
                                         : cursor(w, base_of(w, place), place.offset, place.strides, 1);
  name_lanes(w, node, w.pieces.node(code<op::ToLanes>, {type, source, extent(w, w.g.extent(line, 0))}));
}

constexpr void write_from_lanes(Writer& w, NodeId node) {
  settle(w, node, fresh(w, node, w.g[node].shape));
  add_sweep(w, {node, node, code<op::Write>, w.home(node), ref_of(w, node), own_place(w.g, node), true});
}

}  // namespace loopgrad::detail::writer
