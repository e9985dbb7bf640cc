// A Jacobian's seeds are 0 in all places but one, and 0 times an infinite slope is NaN. So where a slope may be
// infinite, a seed carries a mask of its one place.
#pragma once

#include <loopgrad/ir/elementwise.hpp>

namespace loopgrad::detail {

/// What a seed or a contribution of 0 counts as. As nothing, it could change whether a gradient is sparse.
enum class SeedZeros : unsigned char { numbers, structural };

constexpr bool may_have_infinite_slope(const Graph& g, const Vertex& v) {
  if (v.op == code<op::Div>) return !g.is<op::Constant>(v.in[op::Div::right]);
  const bool is_bounded = v.op == code<op::Sin> || v.op == code<op::Cos> || v.op == code<op::Tanh> ||
                          v.op == code<op::TanhSlope> || v.op == code<op::Sigmoid> || v.op == code<op::SigmoidSlope>;
  return (v.traits & trait::elementwise) != 0U && (v.traits & trait::costly) != 0U && !is_bounded;
}

/// Whether any of the `active` tensors may have one.
constexpr bool needs_seed_masks(const Graph& g, const ByNode<bool>& active) {
  for (int k = 1; k < active.size; ++k)
    if (active.items[k] && g.nodes.items[k].shape != no_axes && may_have_infinite_slope(g, g.nodes.items[k]))
      return true;
  return false;
}

constexpr NodeId seed_mask(Builder& g, NodeId seed) {
  return compute<op::NotEqual>(g, seed, g.constant(g[seed].type, 0));
}

}  // namespace loopgrad::detail
