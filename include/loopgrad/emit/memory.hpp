// Finds the memory that a result goes to: new, or that of a tensor which nothing needs any more.
#pragma once

#include <loopgrad/emit/sweep_queue.hpp>

namespace loopgrad::detail::writer {

/// A slot for a node like `kind`, with room for `shape`.
constexpr SlotId fresh(Writer& w, NodeId kind, NodeId shape) {
  const SlotId slot = hold(w, free_slot(w, storage_for(w, kind), w.g[kind].type, shape), w.state.step);
  if (w.slot(slot).storage != Storage::heap) return slot;
  PieceList children;
  children.push(site_of(w, w.g[kind]));
  children.push(w.slot(slot).ref);
  for (; shape != no_axes; shape = w.g.tail(shape)) children.push(scalar(w, w.g.head(shape)));
  w.state.statements.push(w.pieces.node(code<op::Reserve>, children));
  return slot;
}

/// Whether the memory of `owner` would suit a node like `kind`.
constexpr bool may_take(const Writer& w, NodeId owner, NodeId kind) {
  return w.g[owner].shape != no_axes && !w.use(owner).is_lazy && w.g[owner].type == w.g[kind].type &&
         w.slot(w.home(owner)).storage == storage_for(w, kind);
}

/// A slot for a node like `kind` that holds `value`: its own if nothing needs it later, and otherwise a copy.
constexpr SlotId take(Writer& w, NodeId value, NodeId kind, bool is_update = false) {
  const NodeId owner = owner_of(w.g, value);
  if (may_take(w, owner, kind) && final_reads(w, owner) == 1) {
    keep(w, w.home(owner));
    return w.home(owner);
  }
  const NodeId filler = is_update ? filling(w, locate_all(w, value)) : no_node;
  if (is_update && filler == no_node) ++w.state.plan.copies;
  const SlotId slot = fresh(w, kind, w.g[value].shape);
  const SweepLine line{value, no_node, code<op::Write>, slot, w.slot(slot).ref, own_place(w.g, value)};
  if (w.use(kind).is_by_rows)
    append(w, code<op::CopyRows>, {w.slot(slot).ref, ref_of(w, owner)});
  else if (filler != no_node && w.g.is<op::Constant>(filler))
    add_fill(w, line);
  else
    add_sweep(w, line);
  return slot;
}

/// An operand's slot that the result can go to, since each element is read just where it is written; or none.
constexpr SlotId slot_in_place(const Writer& w, NodeId node, const Vector<Place>& sources, const Place& target) {
  SlotId best = no_slot;
  for (const Place& source : sources) {
    bool suits = source.whole && may_take(w, source.owner, node) && final_reads(w, source.owner) > 0;
    for (int k = 0; k < sources.size && suits; ++k)
      suits = sources.items[k].owner != source.owner || has_layout(w.g.shape_of(node), sources[k], target);
    // A loop's state has a second holder, and the next state is best made where it must end up.
    if (suits && (best == no_slot || w.slot(w.home(source.owner)).holders > w.slot(best).holders))
      best = w.home(source.owner);
  }
  return best;
}

/// The slot of a small state that `node` replaces, if the trip is done with it; or none. Large ones change places
/// instead.
constexpr SlotId slot_of_spent_state(const Writer& w, NodeId node) {
  const NodeId state = storage_for(w, node) == Storage::local ? spent_state(w, node) : no_node;
  return state != no_node && w.slot(w.home(state)).holders == 1 ? w.home(state) : no_slot;
}

}  // namespace loopgrad::detail::writer
