// Finds the extents that are checked to equal a group's count of rows, by checks that can run before its loop.
#pragma once

#include <loopgrad/ir/cloner.hpp>

namespace loopgrad::detail {

class RowCounts {
 public:
  Nodes extents;
  Nodes checks;  // that show it

  /// `cloner` is about to copy `run`.
  constexpr RowCounts(const Cloner& cloner, const Nodes& run, NodeId count) {
    Nodes left = early_checks(cloner, run);
    extents.push(count);
    for (int k = 0; k < extents.size; ++k)
      for (NodeId& check : left) {
        const NodeId a = cloner.from[check].in[op::CheckSame::left];
        const NodeId b = cloner.from[check].in[op::CheckSame::right];
        if (check == no_node || (a != extents[k] && b != extents[k])) continue;
        if (const NodeId other = a == extents[k] ? b : a; !extents.contains(other)) {
          extents.push(other);
          checks.push(check);
        }
        check = no_node;
      }
  }

 private:
  /// Those that have been copied, and those of `run` that need no tensor of it.
  static constexpr Nodes early_checks(const Cloner& cloner, const Nodes& run) {
    const Graph& g = cloner.from;
    ByNode<bool> is_in_time(g.nodes.size);
    const auto is_early = [&](NodeId node) {
      return node == no_node || is_in_time[node] || cloner.copies[node] != no_node || g.is<op::Constant>(node);
    };
    for (const NodeId node : run)
      if (const Vertex& v = g[node]; v.shape == no_axes && (v.op == code<op::Input> || g.has(node, trait::elementwise)))
        is_in_time[node] = is_early(v.in[0]) && is_early(v.in[1]) && is_early(v.in[2]);
    Nodes found;
    for (NodeId node{1}; node < g.nodes.size; ++node)
      if (g.nodes.items[node].op == code<op::CheckSame> && is_early(node) &&
          g.encloses(g[node].region, g[run[0]].region))
        found.push(node);
    return found;
  }
};

}  // namespace loopgrad::detail
