// Adds statements to the program, and holds sweeps back for as long as the next one can share their pass over memory.
#pragma once

#include <loopgrad/emit/sweeps.hpp>

namespace loopgrad::detail::writer {

/// Whether `node` is the result of a sweep that is still held back.
constexpr bool is_waiting(const Writer& w, NodeId node) {
  for (int k = 0; k < w.queue.lines.size; ++k)
    if (w.queue.lines.items[k].node == node) return true;
  return false;
}

constexpr PieceId assignment(Writer& w, PieceId to, PieceId from) {
  return w.pieces.node(code<op::Assign>, {to, from});
}

constexpr void finish_sum(Writer& w, const SweepLine& line) {
  if (line.addend == no_node) return;
  const PieceId sum = w.state.names[line.node];
  w.state.statements.push(assignment(w, sum, w.pieces.node(code<op::Add>, {scalar(w, line.addend), sum})));
}

constexpr bool is_written(const Writer& w, SlotId slot) {
  for (const SweepLine& line : w.queue.lines)
    if (line.slot == slot && line.is_kept) return true;
  return false;
}

/// Writes the lines that are held back, as one sweep.
constexpr void flush(Writer& w) {
  if (w.queue.lines.size == 0) return;
  SweepQueue& queue = w.queue;
  Table<PieceId>& statements = w.state.statements;
  for (SweepLine& line : queue.lines)
    line.is_kept = line.is_kept || !line.computes || queue.lines.size == 1 ||
                   lifetime(w, line.node) > queue.last_step || lifetime(w, line.node) >= w.state.step;
  SweepPlan plan(w, queue.lines[0].value);
  PieceList afterwards;
  for (SweepLine& line : queue.lines) {
    if (line.reserve != 0 && !is_written(w, line.slot))
      statements[line.reserve - 1] = w.pieces.node(code<op::Block>, {});
    if (line.slot == no_slot && queue.lines.size > 1) {
      // A joint sweep takes the address of each target, which a scalar's must never be.
      const PieceId cell = new_ref(w, Storage::local, w.g[line.value].type);
      statements.push(assignment(w, cell, line.base));
      afterwards.push(assignment(w, line.base, w.pieces.node(code<op::Load>, {cell, scalar(w, w.g.zero)})));
      line.base = cell;
    }
    plan.add(line);
  }
  statements.push(plan.statement());
  for (const PieceId statement : afterwards) statements.push(statement);
  for (const SweepLine& line : queue.lines) finish_sum(w, line);
  for (const SlotId slot : queue.pinned) --w.state.slots[slot].pins;
  queue.lines.size = queue.sources.size = queue.pinned.size = 0;
  queue.sums_a_scalar = false;
}

/// Adds a statement that runs after every sweep so far.
constexpr void append(Writer& w, PieceId statement) {
  flush(w);
  w.state.statements.push(statement);
}

constexpr void append(Writer& w, Opcode operation, std::initializer_list<PieceId> children) {
  append(w, w.pieces.node(operation, children));
}

/// A new scalar that holds `tree`, which must read no tensor that is held back.
constexpr PieceId named(Writer& w, Type type, PieceId tree) {
  const PieceId children[] = {
      type > Type::float64 ? new_ref(w, Storage::lanes, element_of_lanes(type)) : new_ref(w, Storage::scalar, type),
      tree};
  if (w.queue.sums_a_scalar) flush(w);
  w.state.statements.push(w.pieces.node(code<op::Assign>, children, 2));
  return children[0];
}

/// What goes to `slot` will be used from memory.
constexpr void keep(Writer& w, SlotId slot) {
  for (SweepLine& line : w.queue.lines) line.is_kept = line.is_kept || line.slot == slot;
}

/// No later tensor may take the memory of one that a waiting sweep uses.
constexpr void pin(Writer& w, SlotId slot) {
  if (slot == no_slot) return;
  ++w.state.slots.items[slot].pins;
  w.queue.pinned.push(slot);
}

constexpr SlotId slot_at(const Writer& w, const Place& place) {
  return w.g.nodes.items[place.owner].shape == no_axes || w.uses.of.items[place.owner].is_lazy
             ? no_slot
             : w.state.homes.items[place.owner];
}

/// Whether `source` reads what `earlier` writes anywhere but at the element that it has just computed.
constexpr bool reads_too_early(const Writer& w, const Shape& space, const Place& source, const SweepLine& earlier) {
  if (source.owner == earlier.node) return !earlier.computes || !has_layout(space, source, earlier.target);
  return earlier.slot != no_slot && slot_at(w, source) == earlier.slot && !is_waiting(w, source.owner);
}

/// Whether running `line` element by element beside the others gives what running it after them would.
constexpr bool joins(const Writer& w, const SweepLine& line, const Vector<Place>& sources) {
  constexpr int most_lines = 10;
  constexpr int most_sources = 24;
  const SweepQueue& queue = w.queue;
  const Graph& g = w.g;
  if (queue.lines.size == 0 || queue.lines.size == most_lines || queue.sources.size + sources.size > most_sources ||
      g[line.value].shape != g[queue.lines[0].value].shape || g[line.value].type != g[queue.lines[0].value].type)
    return false;
  const Shape space = g.shape_of(line.value);
  const bool meets_once = moves_on_every_axis(space, line.target);
  for (int k = 0; k < queue.lines.size; ++k) {
    const SweepLine& earlier = queue.lines.items[k];
    for (int s = 0; s < sources.size; ++s)
      if (reads_too_early(w, space, sources.items[s], earlier)) return false;
    if (line.slot != no_slot && line.slot == earlier.slot && !(line.is_tile && earlier.is_tile) &&
        !(meets_once && has_layout(space, line.target, earlier.target)))
      return false;
  }
  for (int s = 0; s < queue.sources.size && line.slot != no_slot; ++s)
    if (slot_at(w, queue.sources.items[s]) == line.slot &&
        !(meets_once && has_layout(space, queue.sources[s], line.target)))
      return false;
  return true;
}

/// The statement for a line that is one scalar or one register, which costs far less to compile than a sweep; or none.
constexpr PieceId single_store(Writer& w, const SweepLine& line) {
  const NodeId value = w.g.resolved(line.value);
  const bool is_register = w.g.is<op::FromLanes>(value) && (line.computes || w.use(value).is_lazy);
  if (!is_register && (w.g[value].shape != no_axes || line.slot == no_slot)) return no_piece;
  const PieceId combine = w.pieces.leaf(PieceKind::tag, line.combine);
  if (!is_register)
    return w.pieces.node(code<op::Store>, {combine, line.base, scalar(w, line.target.offset), scalar(w, value)});
  const PieceId target =
      line.slot == no_slot ? line.base : cursor(w, line.base, line.target.offset, line.target.strides, 1);
  return w.pieces.node(code<op::FromLanes>, {combine, target, extent(w, w.g.extent(value, 0)),
                                             scalar(w, w.g[value].in[op::FromLanes::lanes])});
}

constexpr void add_sweep(Writer& w, const SweepLine& line) {
  if (const PieceId statement = single_store(w, line)) {
    append(w, statement);
    return finish_sum(w, line);
  }
  SweepPlan plan(w, line.value);
  plan.add(line);
  if (!plan.may_be_joint()) {
    append(w, plan.statement());
    return finish_sum(w, line);
  }
  if (!joins(w, line, plan.sources())) flush(w);
  SweepQueue& queue = w.queue;
  queue.lines.push(line);
  queue.last_step = w.state.step;
  queue.sums_a_scalar = queue.sums_a_scalar || line.slot == no_slot;
  pin(w, line.slot);
  for (const Place& source : plan.sources())
    if (!is_waiting(w, source.owner)) {
      queue.sources.push(source);
      pin(w, slot_at(w, source));
    }
}

/// Fills new memory with a constant. That goes ahead of a sweep of another shape, which the next line may then join: a
/// sum along an axis so shares the pass that computes its terms.
constexpr void add_fill(Writer& w, const SweepLine& line) {
  if (w.queue.lines.size == 0 || w.queue.sums_a_scalar || w.g[line.value].shape == w.g[w.queue.lines[0].value].shape)
    return add_sweep(w, line);
  SweepPlan plan(w, line.value);
  plan.add(line);
  w.state.statements.push(plan.statement());
}

/// Combines `value` into the scalar `node`, which starts as `start`.
constexpr void add_reduction(Writer& w, NodeId node, Opcode combine, NodeId start, NodeId value) {
  SweepLine line{
      value, node, combine, no_slot, new_ref(w, Storage::scalar, w.g[node].type), row_major(w.g, no_axes, {})};
  if (is_waiting(w, w.g.resolved(start))) {
    if (combine == code<op::Add>)
      line.addend = start;
    else
      flush(w);
  }
  w.state.names[node] = line.base;
  const PieceId first = scalar(w, line.addend != no_node ? w.g.constant(w.g[node].type, 0) : start);
  w.state.statements.push(assignment(w, line.base, first));
  add_sweep(w, line);
}

}  // namespace loopgrad::detail::writer
