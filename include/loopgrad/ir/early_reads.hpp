// A part of a tensor that is read after the tensor has been updated would force a copy of all of it. If the read's
// indices do not need the update, it runs first instead.
#pragma once

#include <loopgrad/ir/vertex.hpp>
#include <loopgrad/tree/tags.hpp>

namespace loopgrad::detail {

/// Whether a scalar or a list can be computed before `update`. It gives up after `budget` nodes.
constexpr bool can_precede(const Vertex* nodes, Id node, Id update, int& budget) {
  const Vertex& v = nodes[node];
  if (node < update || v.region != nodes[update].region || v.op == code<op::Constant>) return true;
  const bool is_movable = v.op == code<op::List> || v.op == code<op::View> || has_trait(v.op, trait::elementwise);
  return is_movable && v.shape == 0 && --budget > 0 && can_precede(nodes, v.first, update, budget) &&
         can_precede(nodes, v.second, update, budget) && can_precede(nodes, v.third, update, budget);
}

/// Whether a read in `region`, at the indices that `list` holds, can run before the update that `tensor` has had.
constexpr bool can_read_early(const Vertex* nodes, Id tensor, Id list, int region) {
  const Id update = nodes[tensor].overwriter;
  int budget = 64;
  return has_trait(nodes[update].op, trait::update) && nodes[update].region == region &&
         can_precede(nodes, list, update, budget);
}

}  // namespace loopgrad::detail
