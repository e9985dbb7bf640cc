// Turns a recording into a graph. A lambda's block is replayed each time that its construct calls it.
#pragma once

#include <loopgrad/ir/graph.hpp>
#include <loopgrad/trace/recording.hpp>

namespace loopgrad::detail {

class Replay {
 public:
  Graph& g;

  constexpr Replay(Graph& graph, const Entry* entries, int count, const Int* words)
      : g(graph), entries_(entries), words_(words), values_(count) {}

  [[nodiscard]] constexpr Id value(Int entry) const { return values_.items[entry]; }
  [[nodiscard]] constexpr Id operand(const Entry& entry, int k) const { return values_.items[words_[entry.words + k]]; }
  [[nodiscard]] constexpr Int number(const Entry& entry, int k) const {
    return words_[entry.words + entry.operand_count + k];
  }
  [[nodiscard]] constexpr int small_number(const Entry& entry, int k) const {
    return static_cast<int>(number(entry, k));
  }
  [[nodiscard]] constexpr bool has_operand(const Entry& entry, int k) const { return words_[entry.words + k] != 0; }

  /// The operands from `begin` on, or `count` of them.
  [[nodiscard]] constexpr Vector<Id> operands(const Entry& entry, int begin, int count = -1) const {
    Vector<Id> found;
    for (int k = begin; k < (count < 0 ? entry.operand_count : begin + count); ++k) found.push(operand(entry, k));
    return found;
  }

  constexpr void run(int begin, int end) {
    for (int index = begin; index < end; ++index)
      if (const Entry& entry = entries_[index]; entry.kind == EntryKind::block) {
        index = entry.end;
      } else if (entry.live && entry.kind != EntryKind::filled)
        g.site = index, set(index, entry.kind == EntryKind::literal ? g.constant(entry.type, number(entry, 0))
                                                                    : entry.expand(*this, entry));
  }

  /// Replays the block that is operand `k` of `entry` in the current region.
  constexpr Vector<Id> call(const Entry& entry, int k, const Vector<Id>& arguments) {
    const Entry& end = entries_[words_[entry.words + k]];
    const auto block = static_cast<int>(words_[end.words]);
    const int site = g.site;
    for (int position = 0; position < arguments.size; ++position) set(block + 1 + position, arguments[position]);
    run(block + 1, entries_[block].end);
    g.site = site;
    return operands(end, 1);
  }

  /// Whether anything reads a construct's result `k`.
  [[nodiscard]] constexpr bool is_used(const Entry& construct, int k) const { return (&construct)[1 + k].live; }

  /// Hands a construct its results; the return value suits `Expand`.
  constexpr Id give(const Entry& construct, const Vector<Id>& results) {
    for (int k = 0; k < results.size; ++k) set(static_cast<int>(&construct - entries_) + 1 + k, results[k]);
    return 0;
  }

 private:
  /// Equal nodes are one node, so a value that `gradients` stops at needs one of its own.
  constexpr void set(int entry, Id node) {
    values_.items[entry] =
        entries_[entry].watched ? g.unique(code<op::Identity>, g[node].type, g[node].shape, node) : node;
  }

  const Entry* entries_;
  const Int* words_;
  Vector<Id> values_;
};

}  // namespace loopgrad::detail
