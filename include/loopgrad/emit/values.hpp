// Writes the statements that compute values.
#pragma once

#include <loopgrad/emit/lanes.hpp>
#include <loopgrad/emit/products.hpp>
#include <loopgrad/ir/callee.hpp>
#include <loopgrad/passes/stencils.hpp>

namespace loopgrad::detail::writer {

/// Computes a tensor element by element.
constexpr void store(Writer& w, NodeId node) {
  SweepLine line{node, node, code<op::Write>, no_slot, no_piece, own_place(w.g, node), true, false, false};
  SweepPlan alone(w, node);
  alone.add(line);
  line.slot = slot_of_spent_state(w, node);
  if (line.slot == no_slot) line.slot = slot_in_place(w, node, alone.sources(), line.target);
  if (line.slot == no_slot) {
    line.slot = fresh(w, node, w.g[node].shape);
    line.reserve = w.slot(line.slot).storage == Storage::heap ? w.state.statements.size : 0;
  }
  settle(w, node, line.slot);
  line.base = ref_of(w, node);
  add_sweep(w, line);
}

/// Whether an update adds one block to a large tensor of zeros, of which only the border then needs clearing.
constexpr bool fills_a_block(Writer& w, NodeId node) {
  constexpr Int shortest_line = 32;
  Builder& g = w.g;
  if (!g.is<op::AddInto>(node) || !outgrows_cache(g, node) || w.use(node).is_by_rows || w.use(node).is_tile)
    return false;
  const NodeId base = g.resolved(g[node].in[op::AddInto::base]);
  const Shape block = g.shape_of(g[node].in[op::AddInto::value]);
  if (!w.use(base).is_lazy || !(g.is<op::Zeros>(base) || g.is_number(without_broadcast(g, base), 0))) return false;
  if (block.rank == 0 || !map_of(g, node).keeps_axes(block.rank)) return false;
  const NodeId line = block[block.rank - 1];
  return block.rank == 1 || line == g.extent(node, block.rank - 1) || !g.is<op::Constant>(line) ||
         g[line].attribute >= shortest_line;
}

/// New memory for such an update, with zeros around its block.
constexpr SlotId cleared_around(Writer& w, NodeId node) {
  Builder& g = w.g;
  const SlotId slot = fresh(w, node, g[node].shape);
  const IndexMap map = map_of(g, node);
  const Shape whole = g.shape_of(node);
  const Shape block = g.shape_of(g[node].in[op::AddInto::value]);
  int rank = whole.rank;
  while (rank > 0 && block[rank - 1] == whole[rank - 1]) --rank;
  if (rank == 0) return slot;
  PieceList children;
  children.push(w.slot(slot).ref);
  children.push(size_of(w, node));
  children.push(size_of(w, g[node].in[op::AddInto::value]));
  for (int a = 0; a < rank; ++a)
    for (const NodeId number : {element_count(g, whole, a + 1), map.start[a], block[a]})
      children.push(extent(w, number));
  w.state.statements.push(w.pieces.node(code<op::ClearAround>, children));
  return slot;
}

constexpr void write_update(Writer& w, NodeId node) {
  Builder& g = w.g;
  const Vertex v = g[node];
  if (v.shape == no_axes) return add_reduction(w, node, combination(v), v.in[AnyUpdate::base], v.in[AnyUpdate::value]);
  const Use& use = w.use(node);
  const bool is_block = fills_a_block(w, node);
  if (is_block)
    settle(w, node, cleared_around(w, node));
  else
    settle(w, node, use.starts_blank ? fresh(w, node, v.shape) : take(w, v.in[AnyUpdate::base], node, true));
  const IndexMap map = map_of(g, node);
  const Place target = row_major(g, v.shape, map, use.is_by_rows ? 1 : 0);
  PieceId base = ref_of(w, node);
  if (use.is_by_rows) {
    base = w.pieces.node(code<op::MakeRow>,
                         {base, scalar(w, map.start[0]), w.pieces.fixed(g.static_size(g.tail(v.shape)))});
    // A new row may move the others.
    flush(w);
  }
  add_sweep(w, {v.in[AnyUpdate::value], node, use.is_tile || is_block ? code<op::Write> : combination(v), w.home(node),
                base, target, false, use.is_tile});
  if (use.is_by_rows) flush(w);
}

/// A tensor like `node` that begins at `elements`, for the kernel of a call.
constexpr PieceId array_argument(Writer& w, NodeId node, PieceId elements) {
  const Shape shape = w.g.shape_of(node);
  return w.pieces.node(code<op::Array>, {elements, extent(w, shape[0]), extent(w, element_count(w.g, shape, 1))});
}

constexpr PieceId call_argument(Writer& w, NodeId operand) {
  if (w.g[operand].shape == no_axes) return is_real(w.g[operand].type) ? scalar(w, operand) : extent(w, operand);
  const Place place = locate_all(w, operand);
  return array_argument(w, operand, cursor(w, base_of(w, place), place.offset, &Graph::one, 1));
}

constexpr void write_call(Writer& w, NodeId call) {
  const Vertex v = w.g[call];
  const Nodes results = results_of_call(w.g, call);
  PieceList children;
  children.push(site_of(w, v));
  for (int k = 0; k < results.size; ++k) {
    settle(w, results[k], take(w, operand_of(w.g, call, k), results[k]));
    children.push(array_argument(w, results[k], ref_of(w, results[k])));
  }
  for (const Nodes operands = w.g.elements(v.in[AnyCall::read]); const NodeId operand : operands)
    children.push(call_argument(w, operand));
  append(w, w.pieces.node(v.op, children));
}

/// A unit knows the extents from its other operands.
constexpr PieceId tensor_for_callee(Writer& w, NodeId call, NodeId tensor, PieceId elements) {
  PieceList children;
  children.push(elements);
  for (NodeId rest = w.g[tensor].shape; rest != no_axes && w.g.is<op::External>(call); rest = w.g.tail(rest))
    children.push(scalar(w, w.g.head(rest)));
  return w.pieces.node(code<op::List>, children);
}

constexpr PieceId operand_for_callee(Writer& w, NodeId call, NodeId operand) {
  if (w.g[operand].shape == no_axes) return scalar(w, operand);
  const Place place = locate_all(w, operand);
  return tensor_for_callee(w, call, operand, cursor(w, base_of(w, place), place.offset, &Graph::one, 1));
}

constexpr void write_callee(Writer& w, NodeId call) {
  const Nodes results = results_of_call(w.g, call);
  PieceList children;
  children.push(w.pieces.fixed(recipe_of(w.g, call)));
  for (int k = 0; k < results.size; ++k) {
    // A unit fills its results, so they need not start as zeros.
    const SlotId slot = w.g.is<op::Unit>(call) ? fresh(w, results[k], w.g[results[k]].shape)
                                               : take(w, operand_of(w.g, call, k), results[k]);
    settle(w, results[k], slot);
    children.push(tensor_for_callee(w, call, results[k], ref_of(w, results[k])));
  }
  for (const Nodes operands = operands_for_callee(w.g, call); const NodeId operand : operands)
    children.push(operand_for_callee(w, call, operand));
  append(w, w.pieces.node(w.g[call].op, children));
}

constexpr void write_element(Writer& w, NodeId view) {
  const Place place = locate_element(w, view);
  if (is_waiting(w, place.owner)) flush(w);
  const PieceId name = named(w, w.g[view].type, load(w, place));
  w.state.names[view] = name;
}

constexpr void write_zeros(Writer& w, NodeId node) {
  if (!w.use(node).is_by_rows) return store(w, node);
  settle(w, node, fresh(w, node, w.g[node].shape));
  append(w, code<op::ClearRows>, {ref_of(w, node), size_of(w, node, 1)});
}

constexpr void write_iota(Writer& w, NodeId node) {
  settle(w, node, fresh(w, node, w.g[node].shape));
  append(w, code<op::Iota>, {ref_of(w, node), scalar(w, w.g.extent(node, 0))});
}

constexpr void write_row_count(Writer& w, NodeId node) {
  const NodeId table = owner_of(w.g, w.g[node].in[op::RowCount::table]);
  flush(w);
  const PieceId count = w.use(table).is_by_rows ? w.pieces.node(code<op::RowCount>, {ref_of(w, table)})
                                                : scalar(w, w.g[node].in[op::RowCount::extent]);
  const PieceId name = named(w, Type::int64, count);
  w.state.names[node] = name;
}

constexpr void write_row_ids(Writer& w, NodeId node) {
  const NodeId table = owner_of(w.g, w.g[node].in[op::RowIds::table]);
  if (!w.use(table).is_by_rows) return write_iota(w, node);
  settle(w, node, fresh(w, node, w.g[node].shape));
  append(w, code<op::RowIds>, {ref_of(w, node), ref_of(w, table)});
}

/// Any node that is not lazy, but for an elementwise scalar.
constexpr void write_value(Writer& w, NodeId node) {
  const Vertex v = w.g[node];
  if ((v.traits & trait::elementwise) != 0U) return store(w, node);
  if ((v.traits & trait::update) != 0U) return write_update(w, node);
  if ((v.traits & trait::call) != 0U) return has_callee(v) ? write_callee(w, node) : write_call(w, node);
  // A result is placed by its construct or call.
  if ((v.traits & (trait::projection | trait::transparent)) != 0U) return;
  switch (v.op) {
    case code<op::View>:
      return v.shape != no_axes ? store(w, node) : write_element(w, node);
    case code<op::Zeros>:
      return write_zeros(w, node);
    case code<op::Iota>:
      return write_iota(w, node);
    case code<op::RowCount>:
      return write_row_count(w, node);
    case code<op::RowIds>:
      return write_row_ids(w, node);
    case code<op::Input>:
      if (v.shape != no_axes) w.state.homes[node] = borrowed_slot(w, Storage::input_tensor, v.type, v.attribute);
      return;
    case code<op::Table>:
      w.state.homes[node] = borrowed_slot(w, Storage::table, v.type, v.attribute);
      return;
    case code<op::MatMul>:
      return write_product(w, node);
    case code<op::Pack>:
      return write_pack(w, node);
    case code<op::ToLanes>:
      return write_to_lanes(w, node);
    case code<op::FromLanes>:
      return write_from_lanes(w, node);
    case code<op::Counter>:
    case code<op::State>:
      return;
    default:
      return refuse_unknown(v.op);
  }
}

}  // namespace loopgrad::detail::writer
