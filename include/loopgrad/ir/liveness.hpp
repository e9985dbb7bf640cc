#pragma once

#include <loopgrad/ir/vector.hpp>
#include <loopgrad/ir/vertex.hpp>

namespace loopgrad::detail {

/// Marks `start` and what it depends on, as far back as `oldest`.
constexpr void mark_newer(const Vertex* nodes, bool* live, Id start, Id oldest) {
  Vector<Id> pending;
  live[start] = true;
  for (pending.push(start); pending.size > 0;) {
    const Vertex& v = nodes[pending.items[--pending.size]];
    for (const Id operand : {v.first, v.second, v.third, v.shape})
      if (!live[operand] && (live[operand] = true, operand > oldest)) pending.push(operand);
  }
}

/// Marks what `roots` depend on, in one sweep: only a loop's state and test refer to newer nodes.
constexpr Vector<bool> live_nodes(const Vertex* nodes, int size, const Id* roots, int root_count) {
  Vector<bool> marks(size);
  bool* const live = marks.items;
  for (int k = 0; k < root_count; ++k) live[roots[k]] = true;
  for (Id node = size - 1; node > 0; --node)
    if (const Vertex& v = nodes[node]; live[node])
      (v.second > node && !live[v.second] ? mark_newer(nodes, live, v.second, node) : void()),
          live[v.first] = live[v.second] = live[v.third] = live[v.shape] = true;
  return marks;
}

}  // namespace loopgrad::detail
