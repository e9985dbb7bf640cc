// Which nodes a program needs.
#pragma once

#include <loopgrad/ir/graph.hpp>

namespace loopgrad::detail {

/// Marks `start` and what it depends on, as far back as `oldest`, and returns true. Terse, to save steps.
constexpr bool mark_newer(const Graph& g, TableItems<bool>& live, NodeId start, NodeId oldest) {
  Nodes pending;
  live[start] = true;
  for (pending.push(start); pending.size > 0;) {
    const Vertex& v = g.nodes.items[pending.items[--pending.size]];
    if (v.in[0] > oldest && !live[v.in[0]]) live[pending.items[pending.size++] = v.in[0]] = true;
    if (v.in[1] > oldest && !live[v.in[1]]) live[pending.items[pending.size++] = v.in[1]] = true;
    if (v.in[2] > oldest && !live[v.in[2]]) live[pending.items[pending.size++] = v.in[2]] = true;
    if (v.shape > oldest && !live[v.shape]) live[pending.items[pending.size++] = v.shape] = true;
    live[v.in[0]] = live[v.in[1]] = live[v.in[2]] = live[v.shape] = true;
  }
  return true;
}

/// Marks what `roots` depend on. One look at each node is enough, since only a state's next value and a loop's test are
/// newer than their readers. Terse, to save steps.
constexpr ByNode<bool> live_nodes(const Graph& g, const Nodes& roots) {
  static_assert(int{op::State::next} == int{op::While::test});
  ByNode<bool> marks(g.nodes.size);
  TableItems<bool>& live = marks.items;
  for (const NodeId root : roots) live[root] = true;
  for (int k = g.nodes.size - 1; k > 0; --k)
    if (const Vertex& v = g.nodes.items[k]; live[k])
      live[v.in[0]] = live[v.in[1]] = live[v.in[2]] = live[v.shape] =
          v.in[op::State::next] < k || live[v.in[op::State::next]] ||
          mark_newer(g, live, v.in[op::State::next], NodeId{k});
  return marks;
}

/// Marks what the outputs depend on.
constexpr ByNode<bool> live_nodes(const Graph& g) { return g.live.size > 0 ? g.live : live_nodes(g, g.outputs); }

/// `g` as it goes from pass to pass, with its live nodes worked out once for all of them. g++ would copy a value
/// several times.
constexpr const Graph& finished(Graph&& g) {
  g.live = live_nodes(g, g.outputs);
  return g;
}

/// The first node whose operation has any of `traits`, or none.
constexpr NodeId first_with(const Graph& g, Traits traits) {
  int k = 1;
  while (k < g.nodes.size && (g.nodes.items[k].traits & traits) == 0U) ++k;
  return k < g.nodes.size ? NodeId{k} : no_node;
}

}  // namespace loopgrad::detail
