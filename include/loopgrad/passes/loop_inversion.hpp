// Invariant work leaves its loop, and would then run even if the loop does not. Where that work may be far larger than
// anything in memory, the loop is put in a branch that asks whether it runs, and the work stops there.
#pragma once

#include <loopgrad/ir/cloner.hpp>

namespace loopgrad::detail {

/// Whether an extent is no more than a few times that of an argument.
constexpr bool is_bounded_extent(const Graph& g, Id extent, int depth = 4) {
  const Vertex& v = g[extent];
  if (v.op == code<op::Constant> || (v.op == code<op::Input> && v.first != 0)) return true;
  const bool combines =
      v.op == code<op::Add> || v.op == code<op::Sub> || v.op == code<op::Min> || v.op == code<op::Max>;
  return combines && depth > 0 && is_bounded_extent(g, v.first, depth - 1) && is_bounded_extent(g, v.second, depth - 1);
}

constexpr bool may_be_vast(const Graph& g, Id shape) {
  int run_time_extents = 0;
  for (; shape != 0; shape = g[shape].second) {
    if (!is_bounded_extent(g, g[shape].first)) return true;
    run_time_extents += g.is<op::Constant>(g[shape].first) ? 0 : 1;
  }
  return run_time_extents > 1;
}

/// Whether no tensor in memory vouches for the size of `node`, given that of the nodes before it.
constexpr bool is_vast(const Graph& g, const Vector<bool>& vast, Id node) {
  const Vertex& v = g[node];
  if (has_trait(v.op, trait::elementwise)) {
    for (const Id operand : {v.first, v.second, v.third})
      if (g[operand].shape != 0 && !vast[operand]) return false;
    return true;
  }
  const bool expands = v.op == code<op::MatMul> || v.op == code<op::Iota> ||
                       (v.op == code<op::View> && map_of(g, node).stretches(g.shape_of(node).rank));
  return (expands || vast[v.first]) && may_be_vast(g, v.shape);
}

/// Marks the bodies of the loops that vast work would leave.
constexpr Vector<bool> loops_to_invert(const Graph& g, const Vector<bool>& live) {
  Vector<bool> marks(g.regions.size);
  Vector<bool> vast(g.nodes.size);
  Vector<bool> leaves(g.nodes.size);
  for (Id node = 1; node < g.nodes.size; ++node) {
    const Vertex& v = g.nodes.items[node];
    if (!live.items[node]) continue;
    const bool is_work = v.op != code<op::View> && v.op != code<op::Reshape> && v.op != code<op::Identity>;
    if (!is_work && g[v.shape].attribute != 0) vast[node] = is_vast(g, vast, node);
    if (v.region == 0 || !g.is_loop(v.region)) continue;
    bool is_free = v.op != code<op::State> && v.op != code<op::Counter> && v.op != code<op::Zeros> &&
                   (v.type != Type::none || v.op == code<op::List>) &&
                   !has_trait(v.op, trait::throws | trait::projection);
    for (const Id operand : {v.first, v.second, v.third, v.shape})
      is_free = is_free && (leaves.items[operand] || g.nodes.items[operand].region != v.region);
    if (!is_free) continue;
    leaves[node] = true;
    vast[node] = g[v.shape].attribute != 0 && is_vast(g, vast, node);
    if (is_work && (vast[node] || vast[v.first] || vast[v.second] || vast[v.third])) marks[v.region] = true;
  }
  return marks;
}

class LoopInversion : public Cloner {
 public:
  /// `nodes` are those of `from`, less what only derivatives read.
  constexpr LoopInversion(Graph& graph, const Graph& from, const Vector<Vertex>& nodes, const Vector<Id>& roots)
      : Cloner(graph, nodes.items, nodes.size, from.regions.items, roots),
        from_(from),
        marks_(loops_to_invert(from, live)) {
    replaces_loops = true;
    replace_loop = [](Cloner& cloner, Id loop) { return static_cast<LoopInversion&>(cloner).try_inverting(loop); };
  }

 private:
  constexpr bool try_inverting(Id loop) {
    const Vertex v = source(loop);
    if (!marks_[region_of(from_, loop)]) return false;
    Id runs = v.second == 0 ? g.boolean(true) : (*this)(source(v.second).first);
    if (v.first != 0) runs = compute<op::And>(g, runs, compute<op::Less>(g, g.zero, (*this)(v.first)));
    if (runs == g.boolean(true)) return false;

    const Vector<Id> results = results_of(from_, live.items, loop);
    const Vector<Id> values(results.size);
    const Id cond = open_cond(g, runs);
    begin_loop(loop);
    copy_region(region_of(from_, loop));
    end_loop(loop);
    for (int k = results.size - 1; k >= 0; --k) values[k] = copy(results[k]);
    open_else(g, cond);
    for (int k = results.size - 1; k >= 0; --k) copies[results[k]] = after_no_trips(results[k]);
    close_cond(g, cond);
    for (int k = 0; k < results.size; ++k) {
      copies[results[k]] = merge(g, cond, values[k], copies[results[k]]);
      given.push(results[k]);
    }
    return true;
  }

  constexpr Id after_no_trips(Id result) {
    const Vertex v = source(result);
    if (v.op == code<op::Trips>) return g.zero;
    return v.op == code<op::Final> ? (*this)(source(v.second).first) : zeros(g, v.type, (*this)(v.shape));
  }

  const Graph& from_;
  Vector<bool> marks_;
};

}  // namespace loopgrad::detail
