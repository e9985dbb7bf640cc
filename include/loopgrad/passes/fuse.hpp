// Fuse: decides how each value is held, or that it is not held at all.
#pragma once

#include <loopgrad/passes/accumulators.hpp>
#include <loopgrad/passes/long_sums.hpp>
#include <loopgrad/passes/row_storage.hpp>
#include <loopgrad/passes/tiling.hpp>
#include <loopgrad/passes/uses.hpp>

namespace loopgrad::detail {

constexpr Uses fused(const Graph& g, const Schedule& schedule) {
  Uses found{ByNode<Use>(g.nodes.size), {}};
  ByNode<Use>& uses = found.of;
  UseFinder(g, schedule, found).run();
  if (may_have_sparse_tables(g)) RowStorage(g, schedule).mark(uses);
  for (int k = 0; k < schedule.steps.size; ++k)
    if (const Step& step = schedule.steps.items[k]; step.kind == StepKind::start && g[step.node].shape != no_axes)
      defer_products(g, uses, step.node);
  for (RegionId region{1}; region < g.regions.size; ++region)
    if (const NodeId loop = g.regions[region].owner; g.is_loop(region) && schedule.live[loop])
      find_long_sums(g, schedule, uses, loop);
  find_tilings(g, schedule, uses);
  return found;
}

}  // namespace loopgrad::detail
