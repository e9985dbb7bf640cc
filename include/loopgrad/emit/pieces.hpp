// Trees as a table, which constexpr code can build, and the step from that table to types.
#pragma once

#include <initializer_list>
#include <loopgrad/ir/vertex.hpp>
#include <loopgrad/runtime/simd/walk.hpp>
#include <loopgrad/tree/rule.hpp>
#include <utility>

namespace loopgrad::detail {

LOOPGRAD_ID(PieceId, no_piece);

enum class PieceKind : unsigned char { node, tag, ref, constant, fixed, operand, site, function };

/// A node or a leaf of a tree.
struct Piece {
  PieceKind kind;
  Type type;
  Storage storage;
  int count;     // of a node's children
  int children;  // where they start
  Int value;     // an opcode, an index or a number's bits
};

using PieceList = Table<PieceId>;

struct Pieces {
  Table<Piece, PieceId> table{1};  // the first is `no_piece`
  Table<PieceId> children;
  Table<PieceId> outlined;  // the nodes that are functions of their own

  constexpr const Piece& operator[](PieceId piece) const { return table.items[piece]; }

  [[nodiscard]] constexpr bool fits() const { return table.fits() && children.fits(); }

  constexpr PieceId leaf(PieceKind kind, Int value, Type type = Type::none, Storage storage = Storage::scalar) {
    return table.push({kind, type, storage, 0, 0, value});
  }

  /// A number that is a type.
  constexpr PieceId fixed(Int value) { return leaf(PieceKind::fixed, value); }

  constexpr PieceId node(Opcode operation, const PieceId* items, int count) {
    for (int k = 0; k < count; ++k) children.push(items[k]);
    return table.push({PieceKind::node, Type::none, Storage::scalar, count, children.size - count, operation});
  }
  constexpr PieceId node(Opcode operation, std::initializer_list<PieceId> items) {
    return node(operation, items.begin(), static_cast<int>(items.size()));
  }
  constexpr PieceId node(Opcode operation, const PieceList& items) { return node(operation, items.items, items.size); }

  /// A block of the statements from `begin` on, which leave the list. A long one is cut into nodes of `chunk`.
  constexpr PieceId block(Table<PieceId>& statements, int begin, Opcode chunk = code<op::Block>) {
    // clang expands no more than 256 terms of a fold.
    constexpr int longest = 128;
    for (; statements.size - begin > longest; chunk = code<op::Block>) {
      int filled = begin;
      for (int k = begin; k < statements.size; k += longest) {
        const PieceId part =
            node(chunk, statements.items + k, statements.size - k < longest ? statements.size - k : longest);
        statements[filled++] = part;
        if (chunk == code<op::Outline>) outlined.push(part);
      }
      statements.size = filled;
    }
    const int count = std::exchange(statements.size, begin) - begin;
    return node(code<op::Block>, statements.items + begin, count);
  }
};

/// The place in the user's source that an error names.
template <int Index>
struct SiteAt {};

/// The type of a piece. `Source::table` has the members `pieces`, `children` and `functions`.
template <class Source, int Index, PieceKind Kind = Source::table.pieces[Index].kind>
struct TreeAt;

template <class Source, int Operation, int Children, class Positions>
struct NodeAt;
template <class Source, int Operation, int Children, int... Positions>
struct NodeAt<Source, Operation, Children, std::integer_sequence<int, Positions...>> {
  using type =
      Node<OperationAt<Operation>, typename TreeAt<Source, Source::table.children[Children + Positions]>::type...>;
};

template <class Source, int Index>
struct TreeAt<Source, Index, PieceKind::node>
    : NodeAt<Source, Source::table.pieces[Index].value, Source::table.pieces[Index].children,
             std::make_integer_sequence<int, Source::table.pieces[Index].count>> {};

template <class Source, int Index>
struct TreeAt<Source, Index, PieceKind::tag> {
  using type = OperationAt<Source::table.pieces[Index].value>;
};

template <class Source, int Index>
struct TreeAt<Source, Index, PieceKind::ref> {
  using type = Ref<Source::table.pieces[Index].value, ElementOf<Source::table.pieces[Index].type>,
                   Source::table.pieces[Index].storage>;
};

template <class Source, int Index>
struct TreeAt<Source, Index, PieceKind::constant> {
  using type = Constant<ElementOf<Source::table.pieces[Index].type>, Source::table.pieces[Index].value>;
};

template <class Source, int Index>
struct TreeAt<Source, Index, PieceKind::fixed> {
  using type = Fixed<Source::table.pieces[Index].value>;
};

template <class Source, int Index>
struct TreeAt<Source, Index, PieceKind::operand> {
  using type = Operand<Source::table.pieces[Index].value>;
};

template <class Source, int Index>
struct TreeAt<Source, Index, PieceKind::site> {
  using type = SiteAt<Source::table.pieces[Index].value>;
};

template <class Source, int Index>
struct TreeAt<Source, Index, PieceKind::function> {
  static constexpr const UserPointers& function = Source::table.functions[Source::table.pieces[Index].value];
  static constexpr auto kernels() {
    if constexpr (Source::table.pieces[Index].type == Type::float32)
      return function.in_float;
    else
      return function.in_double;
  }
  using type = std::conditional_t<function.takes_batches, Applied<kernels().of_numbers, kernels().of_batches>,
                                  Applied<kernels().of_numbers>>;
};

template <class P>
using KernelsOf = typename TreeAt<P, P::table.root>::type;

/// The place and extents of output `Leaf`.
template <class P, int Leaf>
using OutputAt = typename TreeAt<P, P::table.children[P::table.pieces[P::table.outputs].children + Leaf]>::type;

}  // namespace loopgrad::detail
