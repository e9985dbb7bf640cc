// Lets the statements of a long stretch of scalar code share their trees. With slots and constants taken out into a
// list, what is left of a statement is its pattern, and unrolled code has few of those. The compiler then builds one
// function a pattern instead of several a statement.
#pragma once

#include <cstdint>
#include <loopgrad/emit/statements.hpp>

namespace loopgrad::detail {

class PatternFinder {
 public:
  constexpr explicit PatternFinder(FrozenPlan& plan)
      : plan_(plan), pieces_(plan.pieces.items), children_(plan.children.items), buckets_(bucket_count) {
    known_.push({});
  }

  /// Replaces each run of scalar assignments in an outlined chunk by one node.
  constexpr void rewrite(int chunk) {
    const int first = pieces_[chunk].children;
    const int end = first + pieces_[chunk].count;
    int filled = first;
    for (int k = first; k < end;) {
      int last = k;
      while (last < end && pieces_[children_[last]].value == code<op::Assign>) ++last;
      children_[filled++] = last == k ? children_[k] : patterned(k, last);
      k = last == k ? k + 1 : last;
    }
    pieces_[chunk].count = filled - first;
  }

 private:
  static constexpr int bucket_count = 1021;

  struct Known {
    int piece;
    int tokens;  // where they start
    int count;
    int next;  // in its bucket
  };

  constexpr int patterned(int begin, int end) {
    const int start = plan_.words.push(0) + 1;
    Vector<int> parts;
    parts.push(plan_.pieces.push({PieceKind::ref, Type::int64, Storage::table, 0, 0, start}));
    for (int k = begin; k < end; ++k) parts.push(pattern_of(children_[k]));
    if (plan_.words.fits()) plan_.words.items[start - 1] = plan_.words.size - start;
    return node(code<op::Patterned>, parts);
  }

  constexpr int pattern_of(int statement) {
    const int start = tokens_.size;
    hash_ = 0, spell(statement);
    const int count = tokens_.size - start;
    int& bucket = buckets_.items[hash_ % bucket_count];
    for (int k = bucket; k != 0; k = known_.items[k].next) {
      int same = known_.items[k].count == count ? 0 : count + 1;
      while (same < count && tokens_.items[known_.items[k].tokens + same] == tokens_.items[start + same]) ++same;
      if (same == count) return tokens_.size = start, known_.items[k].piece;
    }
    int position = 0;
    bucket = known_.push({numbered(statement, position), start, count, bucket});
    return known_[bucket].piece;
  }

  /// Writes a tree's pattern as tokens, and its slots and constants to the list.
  constexpr void spell(int tree) {
    const Piece& piece = pieces_[tree];
    const Int kept =
        piece.kind == PieceKind::constant || (piece.kind == PieceKind::ref && piece.storage == Storage::scalar)
            ? (plan_.words.push(piece.value), 0)
            : piece.value;
    const auto token =
        static_cast<std::uint64_t>((kept << 24) + (piece.count << 16) + (static_cast<int>(piece.kind) << 8) +
                                   (static_cast<int>(piece.storage) << 4) + static_cast<int>(piece.type));
    tokens_.push(token), hash_ = (hash_ * 0x100000001B3U) + token;
    for (int k = 0; k < piece.count; ++k) spell(children_[piece.children + k]);
  }

  /// The tree with its slots and constants numbered from the left.
  constexpr int numbered(int tree, int& position) {
    const Piece piece = pieces_[tree];
    if (piece.kind == PieceKind::constant)
      return plan_.pieces.push({PieceKind::ref, piece.type, Storage::listed_number, 0, 0, position++});
    if (piece.kind == PieceKind::ref && piece.storage == Storage::scalar)
      return plan_.pieces.push({PieceKind::ref, piece.type, Storage::listed_scalar, 0, 0, position++});
    if (piece.kind != PieceKind::node) return tree;
    Vector<int> parts;
    for (int k = 0; k < piece.count; ++k) parts.push(numbered(children_[piece.children + k], position));
    return node(piece.value, parts);
  }

  constexpr int node(Int operation, const Vector<int>& parts) {
    const int start = plan_.children.size;
    for (const int part : parts) plan_.children.push(part);
    return plan_.pieces.push({PieceKind::node, Type::none, Storage::scalar, parts.size, start, operation});
  }

  FrozenPlan& plan_;
  Piece* pieces_;
  int* children_;
  Vector<int> buckets_;
  Vector<Known> known_;
  Vector<std::uint64_t> tokens_;
  std::uint64_t hash_ = 0;
};

constexpr FrozenPlan with_patterns(FrozenPlan plan) {
  // Statements that are all inlined run a little faster.
  constexpr int most_inlined_chunks = 2;
  if (plan.chunks.size <= most_inlined_chunks) return plan;
  PatternFinder finder(plan);
  for (int k = 0; k < plan.chunks.size; ++k) finder.rewrite(plan.chunks.items[k]);
  return plan;
}

}  // namespace loopgrad::detail
