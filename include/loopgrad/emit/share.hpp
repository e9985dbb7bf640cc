// Share: lets the statements of a long stretch of scalar code share their trees. With slots and constants taken out
// into a list, what is left of a statement is its pattern, and unrolled code has few of those. The compiler then builds
// one function a pattern instead of several a statement.
#pragma once

#include <cstdint>
#include <loopgrad/emit/writer.hpp>

namespace loopgrad::detail {

class PatternFinder {
 public:
  constexpr explicit PatternFinder(FrozenPlan& plan)
      : plan_(plan), pieces_(plan.pieces.table.items), children_(plan.pieces.children.items) {
    known_.push({});
  }

  /// Replaces each run of scalar assignments in an outlined node by one node.
  constexpr void rewrite(PieceId outlined) {
    const int first = pieces_[outlined].children;
    const int end = first + pieces_[outlined].count;
    int filled = first;
    for (int k = first; k < end;) {
      int last = k;
      while (last < end && pieces_[children_[last]].value == code<op::Assign>) ++last;
      const PieceId statement = last == k ? children_[k] : patterned(k, last);
      children_[filled++] = statement;
      k = last == k ? k + 1 : last;
    }
    pieces_[outlined].count = filled - first;
  }

 private:
  static constexpr int bucket_count = 1021;

  struct Known {
    PieceId piece;
    int tokens;  // where they start
    int count;
    int next;  // in its bucket
  };

  constexpr PieceId patterned(int begin, int end) {
    const int start = plan_.words.push(0) + 1;
    PieceList parts;
    parts.push(plan_.pieces.leaf(PieceKind::ref, start, Type::int64, Storage::table));
    for (int k = begin; k < end; ++k) parts.push(pattern_of(children_[k]));
    if (plan_.words.fits()) plan_.words.items[start - 1] = plan_.words.size - start;
    return plan_.pieces.node(code<op::Patterned>, parts);
  }

  constexpr PieceId pattern_of(PieceId statement) {
    const int start = tokens_.size;
    hash_ = 0;
    spell(statement);
    const int count = tokens_.size - start;
    int& bucket = buckets_[hash_ % bucket_count];
    for (int k = bucket; k != 0; k = known_.items[k].next) {
      int same = known_.items[k].count == count ? 0 : count + 1;
      while (same < count && tokens_.items[known_.items[k].tokens + same] == tokens_.items[start + same]) ++same;
      if (same != count) continue;
      tokens_.size = start;
      return known_.items[k].piece;
    }
    int position = 0;
    bucket = known_.push({numbered(statement, position), start, count, bucket});
    return known_[bucket].piece;
  }

  /// Writes a tree's pattern as tokens, and its slots and constants to the list.
  constexpr void spell(PieceId tree) {
    const Piece& piece = pieces_[tree];
    const bool is_listed =
        piece.kind == PieceKind::constant ||
        (piece.kind == PieceKind::ref && (piece.storage == Storage::scalar || piece.storage == Storage::input_scalar));
    if (is_listed) plan_.words.push(piece.value);
    const auto token = static_cast<std::uint64_t>(
        ((is_listed ? 0 : piece.value) << 24) + (piece.count << 16) + (static_cast<int>(piece.kind) << 8) +
        (static_cast<int>(piece.storage) << 4) + static_cast<int>(piece.type));
    tokens_.push(token);
    hash_ = (hash_ * 0x100000001B3U) + token;
    for (int k = 0; k < piece.count; ++k) spell(children_[piece.children + k]);
  }

  /// The tree with its slots and constants numbered from the left.
  constexpr PieceId numbered(PieceId tree, int& position) {
    const Piece piece = pieces_[tree];
    if (piece.kind == PieceKind::constant)
      return plan_.pieces.leaf(PieceKind::ref, position++, piece.type, Storage::listed_number);
    if (piece.kind == PieceKind::ref && piece.storage == Storage::scalar)
      return plan_.pieces.leaf(PieceKind::ref, position++, piece.type, Storage::listed_scalar);
    if (piece.kind == PieceKind::ref && piece.storage == Storage::input_scalar)
      return plan_.pieces.leaf(PieceKind::ref, position++, piece.type, Storage::listed_input);
    if (piece.kind != PieceKind::node) return tree;
    PieceList parts;
    for (int k = 0; k < piece.count; ++k) parts.push(numbered(children_[piece.children + k], position));
    return plan_.pieces.node(static_cast<Opcode>(piece.value), parts);
  }

  FrozenPlan& plan_;
  TableItems<Piece>& pieces_;
  TableItems<PieceId>& children_;
  int buckets_[bucket_count]{};
  Table<Known> known_;
  Table<std::uint64_t> tokens_;
  std::uint64_t hash_ = 0;
};

constexpr void share_patterns(FrozenPlan& plan) {
  // Statements that are all inlined run a little faster.
  constexpr int most_inlined = 2;
  if (plan.pieces.outlined.size <= most_inlined) return;
  PatternFinder finder(plan);
  for (int k = 0; k < plan.pieces.outlined.size; ++k) finder.rewrite(plan.pieces.outlined[k]);
}

}  // namespace loopgrad::detail
