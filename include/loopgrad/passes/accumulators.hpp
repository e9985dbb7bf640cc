// Finds the sums of products that can be held as their operands until a loop ends.
#pragma once

#include <loopgrad/passes/uses.hpp>

namespace loopgrad::detail {

/// The tensor that a product adds to.
constexpr NodeId addend_owner(const Graph& g, NodeId product) { return owner_of(g, g[product].in[op::MatMul::addend]); }

/// Marks a state to which each trip only adds products, and those products.
constexpr void defer_products(const Graph& g, ByNode<Use>& uses, NodeId state) {
  const NodeId last = owner_of(g, next_of(g, state));
  NodeId node = last;
  while (g.is<op::MatMul>(node) && g[node].in[op::MatMul::addend] != no_node && uses[node].reads == 1 &&
         g[node].region == g[state].region && !g.is<op::Pack>(g[node].in[op::MatMul::right]) &&
         g[node].shape == g[state].shape)
    node = addend_owner(g, node);
  if (node != state || last == state || uses[state].reads != 1 || g.rank_of(state) != 2) return;
  for (node = last; node != state; node = addend_owner(g, node)) uses[node].is_deferred = true;
  uses[state].is_deferred = true;
}

}  // namespace loopgrad::detail
