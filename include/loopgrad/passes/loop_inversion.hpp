// Invariant work leaves its loop, and would then run even if the loop does not. Where that work may be far larger than
// anything in memory, the loop is put in a branch that asks whether it runs, and the work stops there.
#pragma once

#include <loopgrad/passes/loop_rewriter.hpp>

namespace loopgrad::detail {

/// Whether an extent is no more than a few times that of an argument.
constexpr bool is_bounded_extent(const Graph& g, NodeId extent, int depth = 4) {
  const Vertex& v = g[extent];
  if (v.op == code<op::Constant> || is_argument_extent(v)) return true;
  const bool combines =
      v.op == code<op::Add> || v.op == code<op::Sub> || v.op == code<op::Min> || v.op == code<op::Max>;
  return combines && depth > 0 && is_bounded_extent(g, v.in[op::Add::left], depth - 1) &&
         is_bounded_extent(g, v.in[op::Add::right], depth - 1);
}

constexpr bool may_be_vast(const Graph& g, NodeId shape) {
  int run_time_extents = 0;
  for (; shape != no_axes; shape = g.tail(shape)) {
    if (!is_bounded_extent(g, g.head(shape))) return true;
    run_time_extents += g.is<op::Constant>(g.head(shape)) ? 0 : 1;
  }
  return run_time_extents > 1;
}

/// Whether no tensor in memory vouches for the size of `node`, given that of the nodes before it.
constexpr bool is_vast(const Graph& g, const ByNode<bool>& vast, NodeId node) {
  const Vertex& v = g[node];
  if (g.has(node, trait::elementwise)) {
    for (const NodeId operand : v.in)
      if (g[operand].shape != no_axes && !vast[operand]) return false;
    return true;
  }
  const bool expands = v.op == code<op::MatMul> || v.op == code<op::Iota> ||
                       (v.op == code<op::View> && map_of(g, node).stretches(g.rank_of(node)));
  return (expands || vast[v.in[op::View::base]]) && may_be_vast(g, v.shape);
}

/// Marks the bodies of the loops that vast work would leave.
constexpr Table<bool, RegionId> loops_to_invert(const Graph& g, const ByNode<bool>& live) {
  Table<bool, RegionId> marks(g.regions.size);
  ByNode<bool> vast(g.nodes.size);
  ByNode<bool> leaves(g.nodes.size);
  const TableItems<Vertex>& nodes = g.nodes.items;
  for (int k = 1; k < g.nodes.size; ++k) {
    const Vertex& v = nodes[k];
    leaves.items[k] = g.regions.items[v.region].counter != no_node && v.op != code<op::State> &&
                      v.op != code<op::Counter> && v.op != code<op::Zeros> &&
                      (v.traits & (trait::construct | trait::throws | trait::projection)) == 0U &&
                      (leaves.items[v.in[0]] || nodes[v.in[0]].region != v.region) &&
                      (leaves.items[v.in[1]] || nodes[v.in[1]].region != v.region) &&
                      (leaves.items[v.in[2]] || nodes[v.in[2]].region != v.region) &&
                      (leaves.items[v.shape] || nodes[v.shape].region != v.region);
    if (!live.items[k] || (nodes[v.shape].attribute == 0 && !vast.items[v.in[0]] && !vast.items[v.in[2]])) continue;
    const bool is_work = v.op != code<op::View> && v.op != code<op::Reshape> && v.op != code<op::Identity>;
    vast.items[k] = !g.is_static(v.shape) && (leaves.items[k] || !is_work) && is_vast(g, vast, NodeId{k});
    if (leaves.items[k] && is_work && (vast.items[k] || vast[v.in[0]] || vast[v.in[1]] || vast[v.in[2]]))
      marks[v.region] = true;
  }
  return marks;
}

/// What a result of a loop is if the loop does not run.
constexpr NodeId after_no_trips(Cloner& cloner, NodeId result) {
  const Vertex& v = cloner.from[result];
  switch (v.op) {
    case code<op::Trips>:
      return Graph::zero;
    case code<op::Final>:
      return cloner(initial_of(cloner.from, v.in[op::Final::state]));
    case code<op::Stack>:
      return zeros(cloner.g, v.type, cloner(v.shape));
    default:
      refuse_unknown(v.op);
      return no_node;
  }
}

/// Replaces the loops that need it, for a `LoopRewriter`.
class LoopInversion {
 public:
  constexpr explicit LoopInversion(LoopRewriter& rewriter)
      : rewriter_(rewriter), marks_(loops_to_invert(rewriter.cloner.from, rewriter.cloner.live)) {}

  constexpr bool operator()(NodeId loop) const {
    Cloner& cloner = rewriter_.cloner;
    Builder& g = cloner.g;
    const Graph& from = cloner.from;
    if (!marks_[from.region_of(loop)]) return false;
    const NodeId count = from[loop].in[op::While::count];
    NodeId runs = is_counted(from, loop) ? g.boolean(true) : cloner(initial_of(from, from[loop].in[op::While::test]));
    if (count != no_node) runs = compute<op::And>(g, runs, compute<op::Less>(g, g.zero, cloner(count)));
    if (runs == g.boolean(true)) return false;

    const Nodes results = rewriter_.results(loop);
    Nodes values(results.size);
    const NodeId cond = open_cond(g, runs);
    rewriter_.copy_loop(loop, *this);
    for (int k = results.size - 1; k >= 0; --k) values[k] = cloner.copy(results[k]);
    open_else(g, cond);
    for (int k = results.size - 1; k >= 0; --k) cloner.copies[results[k]] = after_no_trips(cloner, results[k]);
    close_cond(g, cond);
    for (int k = 0; k < results.size; ++k) values[k] = merge(g, cond, values[k], cloner.copies[results[k]]);
    rewriter_.give(results, values);
    return true;
  }

 private:
  LoopRewriter& rewriter_;
  Table<bool, RegionId> marks_;
};

}  // namespace loopgrad::detail
