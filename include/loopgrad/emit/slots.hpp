// Gives stored tensors their memory, and decides when one may take over another's.
#pragma once

#include <loopgrad/emit/pieces.hpp>
#include <loopgrad/passes/fusion.hpp>

namespace loopgrad::detail {

/// Static tensors up to this size live on the call stack.
inline constexpr Int max_local_size = 128;

struct Slot {
  Storage storage;
  Type type;
  Int fit;  // what another tensor must match to reuse it
  int ref;  // its piece
  int holders;
  int pins;
};

struct Hold {
  int slot;
  int next;
};

class Slots {
 public:
  SlotCounts counts;

  constexpr Slots(const Graph& graph, const Schedule& schedule, const Uses& uses, Pieces& pieces,
                  const SlotCounts& inputs)
      : counts(inputs),
        g_(graph),
        schedule_(schedule),
        uses_(uses),
        pieces_(pieces),
        releases_(schedule.steps.size + 1) {
    slots_.push({});
    holds_.push({});
  }

  template <class Archive>
  constexpr void carry(Archive& archive) {
    archive(slots_, holds_, releases_);
    for (auto& by_type : counts.counts)
      for (int& count : by_type) archive(count);
  }

  constexpr const Slot& operator[](int slot) const { return slots_.items[slot]; }

  /// The piece for a place that is nobody else's.
  constexpr int new_ref(Storage storage, Type type) {
    return pieces_.leaf(PieceKind::ref, counts.add(storage, type), type, storage);
  }

  /// Memory that the program may only read.
  constexpr int borrowed(Storage storage, Type type, Int index) {
    return slots_.push({storage, type, 0, pieces_.leaf(PieceKind::ref, index, type, storage), 1, 0});
  }

  [[nodiscard]] constexpr Storage storage_for(Id node) const {
    const Int size = g_.static_size(g_[node].shape);
    return uses_.of.items[node].by_rows                                    ? Storage::rows
           : size >= 0 && size <= max_local_size && !g_.is<op::Pack>(node) ? Storage::local
                                                                           : Storage::heap;
  }

  /// A slot that nothing holds. Only tensors of one shape share a buffer, which keeps its capacity steady.
  constexpr int acquire(Storage storage, Type type, Id shape) {
    const Int fit = storage == Storage::local ? g_.static_size(shape) : shape;
    for (int slot = slots_.size - 1; slot > 0; --slot)
      if (const Slot& s = slots_.items[slot];
          s.holders == 0 && s.pins == 0 && s.fit == fit && s.storage == storage && s.type == type)
        return slot;
    if (storage != Storage::local) return slots_.push({storage, type, fit, new_ref(storage, type), 0, 0});
    // Whole batches then stay within cache lines.
    constexpr int alignment = 8;
    if (fit >= alignment) counts.add(storage, type, (alignment - (counts.of(storage, type) % alignment)) % alignment);
    const int offset = counts.add(storage, type, fit == 0 ? 1 : static_cast<int>(fit));
    return slots_.push({storage, type, fit, pieces_.leaf(PieceKind::ref, offset, type, storage), 0, 0});
  }

  /// Keeps `slot` from other uses until the end of `step`.
  constexpr int hold(int slot, int step) {
    ++slots_[slot].holders;
    releases_[step] = holds_.push({slot, releases_[step]});
    return slot;
  }

  constexpr void pin(int slot) { ++slots_[slot].pins; }
  constexpr void unpin(int slot) { --slots_[slot].pins; }

  constexpr void release(int step) {
    for (int k = releases_.items[step]; k != 0; k = holds_[k].next) --slots_[holds_[k].slot].holders;
  }

  /// The last step that needs a stored node. A read in a loop or branch lasts until that is over.
  [[nodiscard]] constexpr int lifetime(Id node, int now) const {
    int step = uses_.of.items[node].last_step;
    if (step <= now) return now;
    while (region_at(step) != g_[node].region) step = schedule_.links.items[g_.regions[region_at(step)].owner].close;
    return step;
  }

  /// A state of the same shape whose next value is `node`, and which nothing reads from `step` on; or 0.
  [[nodiscard]] constexpr Id spent_state(Id node, int step) const {
    if (!g_.is_loop(g_[node].region)) return 0;
    const Links* const links = schedule_.links.items;
    for (Id state = links[g_.regions[g_[node].region].owner].states; state != 0; state = links[state].next)
      if (g_[state].second == node && g_[state].shape == g_[node].shape && lifetime(state, 0) < step) return state;
    return 0;
  }

  /// How often `step` reads a stored node, if it may destroy it; otherwise 0.
  [[nodiscard]] constexpr int final_reads(Id node, int step) const {
    for (int region = region_at(step); region != g_[node].region; region = g_.regions[region].parent)
      if (g_.is_loop(region)) return 0;
    int count = 0;
    for (int k = uses_.of.items[node].newest_read; k != 0; k = uses_.reads.items[k].next) {
      const int other = uses_.reads.items[k].step;
      if (other > step && !g_.are_alternatives(region_at(step), region_at(other))) return 0;
      count += other == step ? 1 : 0;
    }
    return count;
  }

 private:
  [[nodiscard]] constexpr int region_at(int step) const { return schedule_.steps.items[step].region; }

  const Graph& g_;
  const Schedule& schedule_;
  const Uses& uses_;
  Pieces& pieces_;
  Vector<Slot> slots_;
  Vector<Hold> holds_;
  Vector<int> releases_;  // by step
};

}  // namespace loopgrad::detail
