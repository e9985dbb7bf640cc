// Turns a recording into a graph. A lambda is replayed each time that its construct calls it.
#pragma once

#include <loopgrad/ir/views.hpp>
#include <loopgrad/trace/recording.hpp>

namespace loopgrad::detail {

class Replay {
 public:
  Builder& g;

  constexpr Replay(Builder& graph, const FrozenRecording& recording)
      : g(graph), entries_(recording.entries.items), words_(recording.words.items) {}

  [[nodiscard]] constexpr NodeId value(Int entry) const { return values_.items[entry]; }
  [[nodiscard]] constexpr NodeId operand(const Entry& entry, int k) const {
    return values_.items[words_[entry.words + k]];
  }
  [[nodiscard]] constexpr Int number(const Entry& entry, int k) const {
    return words_[entry.words + entry.operand_count + k];
  }
  [[nodiscard]] constexpr int small_number(const Entry& entry, int k) const {
    return static_cast<int>(number(entry, k));
  }
  [[nodiscard]] constexpr bool has_operand(const Entry& entry, int k) const { return words_[entry.words + k] != 0; }

  /// The operands from `begin` on, or `count` of them.
  [[nodiscard]] constexpr Nodes operands(const Entry& entry, int begin, int count = -1) const {
    Nodes found;
    for (int k = begin; k < (count < 0 ? entry.operand_count : begin + count); ++k) found.push(operand(entry, k));
    return found;
  }

  constexpr void run(int begin, int end) {
    for (int index = begin; index < end;
         index = entries_[index].kind == EntryKind::lambda ? entries_[index].end + 1 : index + 1)
      if (const Entry& entry = entries_[index];
          entry.live && entry.kind != EntryKind::filled && entry.kind != EntryKind::lambda) {
        g.site = index;
        set(index,
            entry.kind == EntryKind::literal ? g.constant(entry.type, number(entry, 0)) : entry.expand(*this, entry));
      }
  }

  /// Replays the lambda that is operand `k` of `entry` in the current region.
  constexpr Nodes call(const Entry& entry, int k, const Nodes& arguments) {
    const Entry& end = entries_[words_[entry.words + k]];
    const auto first = static_cast<int>(words_[end.words]);
    const int site = g.site;
    for (int position = 0; position < arguments.size; ++position) set(first + 1 + position, arguments[position]);
    run(first + 1, entries_[first].end);
    g.site = site;
    return operands(end, 1);
  }

  /// Whether anything reads a construct's result `k`.
  [[nodiscard]] constexpr bool is_used(const Entry& construct, int k) const { return (&construct)[1 + k].live; }

  /// Hands a construct its results; the return value suits `Expand`.
  constexpr NodeId give(const Entry& construct, const Nodes& results) {
    for (int k = 0; k < results.size; ++k) set(static_cast<int>(&construct - entries_) + 1 + k, results[k]);
    return no_node;
  }

  /// Equal nodes are one node, so a value that `gradients` stops at needs one of its own.
  constexpr void set(int entry, NodeId node) {
    values_.items[entry] = entries_[entry].watched ? fresh_identity(g, node) : node;
  }

 private:
  const TableItems<Entry>& entries_;
  const TableItems<Int>& words_;
  Nodes values_;
};

}  // namespace loopgrad::detail
