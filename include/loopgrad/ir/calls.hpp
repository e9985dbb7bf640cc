// Builds calls: operations on whole tensors, with any number of operands and results. A call has three lists:
//   overwritten     a tensor for each result, which starts as a copy of it, or takes over its memory
//   read            further tensors and scalars for the kernel
//   differentiated  what only a derivative needs
// The operands that a tag names run through all three.
#pragma once

#include <initializer_list>
#include <loopgrad/ir/elementwise.hpp>

namespace loopgrad::detail {

/// Operand `position` of a call, such as `op::Solve::pivots`.
template <template <class, class> class Array>
constexpr NodeId operand_of(const GraphIn<Array>& g, NodeId call, int position) {
  for (NodeId list : g[call].in)
    for (; list != no_node; list = g.tail(list))
      if (position-- == 0) return g.head(list);
  return no_node;
}

/// What operand `position` is after the call; none if it is not overwritten.
template <template <class, class> class Array>
constexpr NodeId result_of_call(const GraphIn<Array>& g, NodeId call, int position) {
  NodeId node = g[call].users;
  while (node != no_node && !(g[node].op == code<op::Result> && g[node].attribute == position)) node = g[node].sibling;
  return node;
}

/// All results of a call in order, whether they are used or not.
constexpr Nodes results_of_call(const Graph& g, NodeId call) {
  Nodes results;
  while (const NodeId node = result_of_call(g, call, results.size)) results.push(node);
  return results;
}

/// Makes a call from its three lists, and all of its results.
constexpr NodeId make_call(Builder& g, Opcode operation, NodeId overwritten, NodeId read, NodeId differentiated) {
  const NodeId call = g.make(operation, Type::none, no_axes, overwritten, read, differentiated);
  if (result_of_call(g, call, 0) != no_node) return call;
  const RegionId before = g.enter(g[call].region);
  const Nodes tensors = g.elements(overwritten);
  for (int k = 0; k < tensors.size; ++k) {
    g.overwriting(tensors[k], call);
    g.make(code<op::Result>, g[tensors[k]].type, g[tensors[k]].shape, call, no_node, no_node, k);
  }
  g.current = before;
  return call;
}

template <HasTrait<trait::call> Op>
constexpr NodeId call(Builder& g, std::initializer_list<NodeId> overwritten, std::initializer_list<NodeId> read = {},
                      std::initializer_list<NodeId> differentiated = {}) {
  const NodeId lists[] = {g.list(overwritten), g.list(read), g.list(differentiated)};
  return make_call(g, code<Op>, lists[0], lists[1], lists[2]);
}

/// What to overwrite for a result that is new: its kernel is given zeros.
constexpr NodeId new_result(Builder& g, Type type, const Shape& shape) {
  return broadcast(g, g.constant(type, 0), g.list(shape));
}

}  // namespace loopgrad::detail
