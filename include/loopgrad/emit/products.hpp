// Writes the statements of matrix products.
#pragma once

#include <algorithm>
#include <loopgrad/emit/memory.hpp>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/passes/accumulators.hpp>
#include <loopgrad/runtime/matrix/deferred_product.hpp>

namespace loopgrad::detail::writer {

constexpr bool is_deferred(const Writer& w, NodeId node) {
  return w.use(node).is_deferred && storage_for(w, node) == Storage::heap;
}

/// The piece that holds what a deferred state has pending.
constexpr PieceId pending_products(Writer& w, NodeId state) {
  return companion_of(w, w.state.pending, state, Storage::deferred, w.g[state].type);
}

/// A cursor over a product's operand, with the given axes as rows and columns.
constexpr PieceId matrix_cursor(Writer& w, NodeId value, int rows, int columns) {
  const Place place = locate_all(w, value);
  const NodeId strides[] = {rows == ProductSide::absent ? Graph::one : place.strides[rows],
                            columns == ProductSide::absent ? Graph::one : place.strides[columns]};
  return cursor(w, base_of(w, place), place.offset, strides, 2);
}

/// A place of which all products share one.
constexpr PieceId shared_ref(Writer& w, PieceId& piece, Storage storage, Type type) {
  if (piece == no_piece) piece = new_ref(w, storage, type);
  return piece;
}

/// A product of floats that may be deep takes totals as well.
constexpr void append_product(Writer& w, Opcode operation, NodeId product, NodeId depth,
                              std::initializer_list<PieceId> operands) {
  const Type type = w.g[product].type;
  PieceList children;
  children.append(operands.begin(), static_cast<int>(operands.size()));
  if (type == Type::float32 && (!w.g.is<op::Constant>(depth) || w.g[depth].attribute > matrix::streamed_slab))
    children.push(reserved(w, shared_ref(w, w.state.product_totals, Storage::totals, type),
                           w.g.is<op::Constant>(depth) ? w.g.static_size(w.g[product].shape) : -1));
  append(w, w.pieces.node(operation, children));
}

/// No kernel of a product copies more than the matrix `rows` × `columns`, with each side padded to whole panels.
constexpr Int padded_size(Int rows, Int columns) {
  constexpr Int padding = 160;
  const bool is_known = rows >= 0 && columns >= 0 && rows < most_reserved && columns < most_reserved;
  return is_known ? rows * (columns + padding) : -1;
}

/// For an inner extent of at most `depth`; -1 if it is not known.
constexpr Int scratch_size(Builder& g, NodeId product, Int depth) {
  const Int m = bound_of(g, side_extent(g, left_side(g[product]), left_side(g[product]).outer));
  const Int n = bound_of(g, side_extent(g, right_side(g[product]), right_side(g[product]).outer));
  return m < 0 || n < 0 || depth < 0 ? -1 : padded_size(std::max(depth, std::min(m, n)), std::max(m, n));
}

constexpr void reserve_pending(Writer& w, PieceId pending, NodeId product, NodeId depth) {
  Builder& g = w.g;
  const Int scratch = scratch_size(g, product, std::max(bound_of(g, depth), matrix::small_depth));
  if (g.is_static(g[product].shape) && scratch > 0 && scratch <= most_reserved)
    w.state.reservations.push(w.pieces.node(
        code<op::List>,
        {pending, extent(w, g.extent(product, 0)), extent(w, g.extent(product, 1)), w.pieces.fixed(scratch)}));
}

constexpr void reserve_scratch(Writer& w, PieceId scratch, NodeId product, NodeId depth) {
  const Int count = scratch_size(w.g, product, bound_of(w.g, depth));
  Int& most = w.state.scratch_sizes[static_cast<int>(w.g[product].type)];
  if (count <= most || count > most_reserved) return;
  most = count;
  reserved(w, scratch, count);
}

constexpr SlotId slot_of_product(Writer& w, NodeId node) {
  if (const NodeId addend = w.g[node].in[op::MatMul::addend]) return take(w, addend, node);
  const SlotId spent = slot_of_spent_state(w, node);
  return spent != no_slot ? spent : fresh(w, node, w.g[node].shape);
}

constexpr void write_product(Writer& w, NodeId node) {
  Builder& g = w.g;
  const Vertex v = g[node];
  const ProductSide left = left_side(v);
  const ProductSide right = right_side(v);
  settle(w, node, slot_of_product(w, node));
  const PieceId adds = w.pieces.fixed(v.in[op::MatMul::addend] != no_node ? 1 : 0);
  const PieceId m = extent(w, side_extent(g, left, left.outer));
  const PieceId n = extent(w, side_extent(g, right, right.outer));
  const NodeId depth = better_extent(g, side_extent(g, left, left.inner), side_extent(g, right, right.inner));
  const PieceId k = extent(w, depth);
  const PieceId a = matrix_cursor(w, left.value, left.outer, left.inner);
  if (g.is<op::Pack>(right.value))
    return append_product(w, code<op::PackedMatMul>, node, depth,
                          {adds, m, n, k, a, ref_of(w, right.value), ref_of(w, node)});
  const PieceId b = matrix_cursor(w, right.value, right.inner, right.outer);
  if (!is_deferred(w, node)) {
    const PieceId scratch = shared_ref(w, w.state.scratch[static_cast<int>(v.type)], Storage::heap, v.type);
    reserve_scratch(w, scratch, node, depth);
    return append_product(w, code<op::MatMul>, node, depth, {adds, m, n, k, a, b, ref_of(w, node), scratch});
  }
  NodeId state = node;
  while (!g.is<op::State>(state)) state = addend_owner(g, state);
  reserve_pending(w, pending_products(w, state), node, depth);
  append_product(w, code<op::DeferMatMul>, node, depth, {pending_products(w, state), m, n, k, a, b, ref_of(w, node)});
}

constexpr void write_pack(Writer& w, NodeId node) {
  Builder& g = w.g;
  const ProductSide side = packed_side(g[node]);
  settle(w, node, free_slot(w, Storage::heap, g[node].type, g[node].shape));
  reserved(w, ref_of(w, node), padded_size(bound_of(g, g.extent(node, 0)), bound_of(g, g.extent(node, 1))));
  append(w, code<op::Pack>,
         {scalar(w, g.extent(node, 0)), scalar(w, g.extent(node, 1)),
          matrix_cursor(w, side.value, side.inner, side.outer), ref_of(w, node)});
}

/// After its loop, a deferred state takes what it has pending.
constexpr void flush_products(Writer& w, NodeId state) {
  append(
      w, code<op::FlushMatMul>,
      {pending_products(w, state), extent(w, w.g.extent(state, 0)), extent(w, w.g.extent(state, 1)), ref_of(w, state)});
}

}  // namespace loopgrad::detail::writer
