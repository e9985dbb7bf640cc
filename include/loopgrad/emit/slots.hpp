// Gives stored tensors their memory, and decides when one may take over another's.
#pragma once

#include <loopgrad/emit/writer.hpp>

namespace loopgrad::detail::writer {

/// Static tensors up to this size live on the call stack.
inline constexpr Int max_local_size = 128;

/// The piece for a place that is nobody else's.
constexpr PieceId new_ref(Writer& w, Storage storage, Type type) {
  return w.pieces.leaf(PieceKind::ref, w.state.plan.counts.add(storage, type), type, storage);
}

/// The place of this kind that belongs to `node`, which is made when it is first asked for.
constexpr PieceId companion_of(Writer& w, Table<Companion>& companions, NodeId node, Storage storage, Type type) {
  const int k = position_in(companions, node);
  if (k == companions.size) companions.push({node, new_ref(w, storage, type)});
  return companions[k].piece;
}

/// Memory that the program may only read.
constexpr SlotId borrowed_slot(Writer& w, Storage storage, Type type, Int index) {
  return w.state.slots.push({storage, type, 0, w.pieces.leaf(PieceKind::ref, index, type, storage), 1, 0});
}

constexpr Storage storage_for(const Writer& w, NodeId node) {
  if (w.use(node).is_by_rows) return Storage::rows;
  const Int size = w.g.static_size(w.g[node].shape);
  return size >= 0 && size <= max_local_size && !w.g.is<op::Pack>(node) ? Storage::local : Storage::heap;
}

/// Larger buffers wait for the first call, which may have a memory limit, or may never need them.
inline constexpr Int most_reserved = Int{1} << 20;

/// The most that an extent may be, as for the lanes of a strip; or -1.
constexpr Int bound_of(const Graph& g, NodeId extent) {
  const Vertex& v = g[extent];
  if (v.op == code<op::Constant>) return v.attribute;
  if (v.op != code<op::Min>) return -1;
  const Int left = bound_of(g, v.in[op::Min::left]);
  return left >= 0 ? left : bound_of(g, v.in[op::Min::right]);
}

/// The most elements that a shape may have; or -1 if that is not known, or is too many to reserve.
constexpr Int bound_of_size(const Graph& g, NodeId shape) {
  Int size = 1;
  for (; shape != no_axes && size >= 0; shape = g.tail(shape)) {
    const Int bound = bound_of(g, g.head(shape));
    size = bound < 0 || bound > most_reserved || size > most_reserved ? -1 : size * bound;
  }
  return size;
}

/// Has `prepare` make room for `count` elements, unless that is -1.
constexpr PieceId reserved(Writer& w, PieceId buffer, Int count) {
  if (count > 0 && count <= most_reserved)
    w.state.reservations.push(w.pieces.node(code<op::List>, {buffer, w.pieces.fixed(count)}));
  return buffer;
}

/// A slot that nothing holds. Only tensors of one shape share a buffer, which keeps its capacity steady.
constexpr SlotId free_slot(Writer& w, Storage storage, Type type, NodeId shape) {
  const Int fit = storage == Storage::local ? w.g.static_size(shape) : Int{shape};
  const TableItems<Slot>& slots = w.state.slots.items;
  for (int k = w.state.slots.size - 1; k > 0; --k)
    if (slots[k].holders == 0 && slots[k].pins == 0 && slots[k].fit == fit && slots[k].storage == storage &&
        slots[k].type == type)
      return SlotId{k};
  if (storage != Storage::local) {
    const Int count = storage == Storage::heap ? bound_of_size(w.g, shape) : -1;
    return w.state.slots.push({storage, type, fit, reserved(w, new_ref(w, storage, type), count), 0, 0});
  }
  // Whole batches then stay within cache lines.
  constexpr int alignment = 8;
  SlotCounts& counts = w.state.plan.counts;
  if (fit >= alignment) counts.add(storage, type, (alignment - (counts.of(storage, type) % alignment)) % alignment);
  const int offset = counts.add(storage, type, fit == 0 ? 1 : static_cast<int>(fit));
  return w.state.slots.push({storage, type, fit, w.pieces.leaf(PieceKind::ref, offset, type, storage), 0, 0});
}

/// Keeps `slot` from other uses until the end of `step`.
constexpr SlotId hold(Writer& w, SlotId slot, int step) {
  ++w.state.slots.items[slot].holders;
  const int added = w.state.holds.push({slot, w.state.releases.items[step]});
  w.state.releases.items[step] = added;
  return slot;
}

constexpr void release_after(Writer& w, int step) {
  State& state = w.state;
  for (int k = state.releases.items[step]; k != 0; k = state.holds.items[k].next)
    --state.slots.items[state.holds.items[k].slot].holders;
}

/// The last step that needs a stored node. A read in a loop or branch lasts until that is over.
constexpr int lifetime(const Writer& w, NodeId node, int now = 0) {
  int step = w.uses.of.items[node].last_step;
  if (step <= now) return now;
  while (w.region_at(step) != w.g[node].region) step = w.links(w.g.regions[w.region_at(step)].owner).close;
  return step;
}

/// Gives `node` its slot, for as long as it is needed.
constexpr void settle(Writer& w, NodeId node, SlotId slot) {
  w.state.homes.items[node] = hold(w, slot, lifetime(w, node, w.state.step));
}

/// A state of the same shape whose next value is `node`, and which nothing reads from now on; or none.
constexpr NodeId spent_state(const Writer& w, NodeId node) {
  const Graph& g = w.g;
  if (!g.is_loop(g[node].region)) return no_node;
  for (NodeId state = w.links(g.parent_of(node)).states; state != no_node; state = w.links(state).next)
    if (next_of(g, state) == node && g[state].shape == g[node].shape && lifetime(w, state) < w.state.step) return state;
  return no_node;
}

/// How often this step reads a stored node, if it may destroy it; otherwise 0.
constexpr int final_reads(const Writer& w, NodeId node) {
  const Graph& g = w.g;
  const int step = w.state.step;
  for (RegionId region = w.region_at(step); region != g[node].region; region = g.regions[region].parent)
    if (g.is_loop(region)) return 0;
  int count = 0;
  for (int k = w.uses.of.items[node].newest_read; k != 0; k = w.uses.reads.items[k].next) {
    const int other = w.uses.reads.items[k].step;
    if (other > step && !g.are_alternatives(w.region_at(step), w.region_at(other))) return 0;
    count += other == step ? 1 : 0;
  }
  return count;
}

}  // namespace loopgrad::detail::writer
