// Finds the sums that can be held in a cheaper form: gradients of gathers by rows, and sums of products as operands.
#pragma once

#include <loopgrad/passes/uses.hpp>

namespace loopgrad::detail {

/// Holds a sparse output by rows, if it grows from zeros by gathered rows alone and nothing else reads it on the way.
constexpr void hold_by_rows(const Graph& g, ByNode<Use>& uses, NodeId output) {
  Nodes members;
  int own_reads = 0;
  bool is_valid = true;
  const auto add = [&](NodeId node) {
    if (!members.contains(node)) members.push(node);
  };
  const auto follow = [&](NodeId node) {
    const NodeId owner = owner_of(g, node);
    is_valid = is_valid && g.rank_of(owner) == g.rank_of(output) && !g.is<op::Reshape>(g.resolved(node));
    ++own_reads;
    add(owner);
  };

  follow(output);
  int all_reads = 0;
  for (int k = 0; k < members.size && is_valid; ++k) {
    const Vertex& v = g[members[k]];
    all_reads += uses[members[k]].reads;
    switch (v.op) {
      case code<op::Zeros>:
        break;
      case code<op::AddInto>:
        is_valid = is_gather(v);
        follow(v.in[op::AddInto::base]);
        break;
      case code<op::Final>:
        add(v.in[op::Final::state]);
        break;
      case code<op::State>:
        follow(v.in[op::State::initial]);
        follow(v.in[op::State::next]);
        break;
      case code<op::Merge>:
        follow(v.in[op::Merge::if_true]);
        follow(v.in[op::Merge::if_false]);
        break;
      default:
        is_valid = false;
    }
  }
  if (!is_valid || all_reads != own_reads) return;
  for (const NodeId member : members) {
    uses[member].is_by_rows = true;
    uses[member].is_lazy = false;
  }
}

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
