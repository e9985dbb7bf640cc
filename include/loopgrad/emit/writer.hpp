// The state of the Write pass. It is plain data, so a further constant expression can go on from a copy of it. The
// other headers of this folder are functions over it.
#pragma once

#include <loopgrad/emit/pieces.hpp>
#include <loopgrad/passes/uses.hpp>
#include <loopgrad/trace/recording.hpp>

namespace loopgrad::detail {

/// A planned program, as a table.
struct FrozenPlan {
  Pieces pieces;
  Table<StoredSite> sites;
  Table<Int> words;
  Table<const UserFunction*> functions;
  Table<PieceId> lendable;  // the buffers of outputs, where all that they ever hold has that size
  SlotCounts counts;
  PieceId root = no_piece;
  PieceId outputs = no_piece;       // a list with a list for each: its place, and then its extents
  PieceId reservations = no_piece;  // a list with a list for each buffer of a known size: its place, and that size
  int copies = 0;                   // updates that could not work in place

  [[nodiscard]] constexpr bool fits() const { return pieces.fits() && words.fits(); }
};

namespace writer {

LOOPGRAD_ID(SlotId, no_slot);

/// The memory of stored tensors, one after another.
struct Slot {
  Storage storage;
  Type type;
  Int fit;  // what another tensor must match to reuse it
  PieceId ref;
  int holders;
  int pins;
};

/// A slot to release after a step.
struct Hold {
  SlotId slot;
  int next;
};

/// Where the elements of an index space lie in a stored tensor. The offset and strides are integer nodes.
struct Place {
  NodeId owner;
  NodeId offset;
  NodeId strides[max_rank + 1];
  bool whole;
  NodeId row = no_node;  // of a table that is stored by rows; the offset is then within that row
};

/// `target = combine(target, value)` over the shape of `value`.
struct SweepLine {
  NodeId value;
  NodeId node;  // what the target is afterwards, or none
  Opcode combine;
  SlotId slot;   // the target's; none for a scalar
  PieceId base;  // the target's piece
  Place target;
  bool computes = false;  // `value` is the stored `node` itself, and so is computed rather than read
  bool is_tile = false;
  bool is_kept = true;      // otherwise only later lines of its sweep read it
  int reserve = 0;          // 1 more than the position of the statement that makes room for it
  NodeId addend = no_node;  // for a scalar sum, what it continues, which is not known until the sweep is over
};

/// The lines of a sweep that has not been written yet, since the next may join it.
struct SweepQueue {
  Vector<SweepLine> lines;
  Vector<Place> sources;  // what they read from memory
  Table<SlotId> pinned;
  int last_step = 0;
  bool sums_a_scalar = false;
};

/// A piece that belongs to a node.
struct Companion {
  NodeId node;
  PieceId piece;
};

struct State {
  FrozenPlan plan;
  Graph graph;  // with the index arithmetic that has been added; empty before the first part
  int step = 0;
  bool is_finished = false;

  Table<PieceId, NodeId> names;  // of scalars
  Table<SlotId, NodeId> homes;   // of stored tensors
  Table<Slot, SlotId> slots{1};  // the first is `no_slot`
  Table<Hold> holds{1};          // the first ends a list
  Table<int> releases;           // the first hold of each step
  Table<PieceId> statements;     // of the blocks that are open
  Table<int> starts;             // where each of those begins
  Table<PieceId> blocks;         // of the constructs that are open
  Table<PieceId> outputs;
  Table<PieceId> reservations;
  Table<Companion> stacks;   // how many elements fit, for a stack that grows
  Table<Companion> pending;  // the products that a deferred state has not yet taken
  Table<Companion> totals;   // of long sums
  PieceId product_totals = no_piece;
  PieceId scratch[type_count]{};
  Int scratch_sizes[type_count]{};  // that have been reserved
  int loop_depth = 0;
  RegionId threaded_region = root_region;  // the body being written, if threads may share it
};

/// The state, beside what the pass reads. A part ends only when the queue is empty.
struct Writer {
  State& state;
  Builder& g;
  const Schedule& schedule;
  const Uses& uses;
  const Entry* entries;
  Pieces& pieces = state.plan.pieces;
  SweepQueue queue{};

  [[nodiscard]] constexpr const Use& use(NodeId node) const { return uses.of.items[node]; }
  [[nodiscard]] constexpr const Links& links(NodeId node) const { return schedule.links.items[node]; }
  [[nodiscard]] constexpr const Slot& slot(SlotId id) const { return state.slots.items[id]; }
  [[nodiscard]] constexpr SlotId home(NodeId stored) const { return state.homes.items[stored]; }
  [[nodiscard]] constexpr RegionId region_at(int step) const { return schedule.steps.items[step].region; }
};

/// The position of `node`'s entry, or the size if it has none.
constexpr int position_in(const Table<Companion>& companions, NodeId node) {
  int k = 0;
  while (k < companions.size && companions.items[k].node != node) ++k;
  return k;
}

}  // namespace writer
}  // namespace loopgrad::detail
