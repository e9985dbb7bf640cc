// Writes the statements that make room for a loop's stacks, and fill them.
#pragma once

#include <loopgrad/emit/memory.hpp>

namespace loopgrad::detail::writer {

constexpr void open_stack(Writer& w, NodeId stack) {
  Builder& g = w.g;
  const Vertex v = g[stack];
  const NodeId loop = v.in[op::Stack::loop];
  const bool is_local = storage_for(w, stack) == Storage::local;
  const bool grows = !is_local && (v.attribute == ragged_stack || !is_counted(g, loop));
  const int index = w.state.stacks.push({stack, grows ? named(w, Type::int64, scalar(w, g.zero)) : no_piece});
  if (!grows && is_internal(g, loop)) return settle(w, stack, fresh(w, stack, v.shape));
  settle(w, stack, free_slot(w, storage_for(w, stack), v.type, v.shape));
  if (grows || is_local) return;
  const Shape shape = g.shape_of(stack);
  const NodeId lanes = v.attribute == stack_with_lanes_first  ? shape[1]
                       : v.attribute == stack_with_lanes_last ? shape[shape.rank - 1]
                                                              : g.one;
  append(w, code<op::OpenStack>,
         {w.pieces.fixed(index), site_of(w, g[loop]), ref_of(w, stack), scalar(w, shape[0]), size_of(w, stack, 1),
          scalar(w, lanes)});
}

/// Where this trip's part of a stack starts.
constexpr NodeId offset_in_stack(Builder& g, NodeId stack, NodeId size) {
  const Vertex v = g[stack];
  if (v.in[op::Stack::offset] != no_node) return v.in[op::Stack::offset];
  if (v.attribute != ragged_stack) return compute<op::Mul>(g, g.counter_of(v.in[op::Stack::loop]), size);
  // A ragged stack's length is the final value of the state that says where each trip's part starts.
  const NodeId length = g.extent(stack, 0);
  return g.is<op::Final>(length) ? g[length].in[op::Final::state] : g.zero;
}

constexpr void push(Writer& w, NodeId stack) {
  Builder& g = w.g;
  const NodeId value = g[stack].in[op::Stack::value];
  const NodeId size = element_count(g, g.shape_of(value));
  Place target = own_place(g, value);
  target.offset = offset_in_stack(g, stack, size);
  const int index = position_in(w.state.stacks, stack);
  if (const PieceId room = w.state.stacks[index].piece)
    w.state.statements.push(
        w.pieces.node(code<op::GrowStack>, {w.pieces.fixed(index), site_of(w, g[g[stack].in[op::Stack::loop]]),
                                            ref_of(w, stack), room, scalar(w, target.offset), scalar(w, size)}));
  add_sweep(w, {value, no_node, code<op::Write>, w.home(stack), ref_of(w, stack), target});
}

}  // namespace loopgrad::detail::writer
