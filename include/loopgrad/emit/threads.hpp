// Writes an outermost independent loop in the form that threads can share.
#pragma once

#include <loopgrad/emit/trees.hpp>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/passes/independence.hpp>
#include <loopgrad/runtime/workers.hpp>

namespace loopgrad::detail::writer {

/// Roughly what one trip costs, in steps of a matrix product. An extent that is not known before the loop is guessed.
constexpr NodeId work_per_trip(Writer& w, NodeId loop) {
  constexpr Int guessed_extent = 64;
  Builder& g = w.g;
  const RegionId body = g.region_of(loop);
  const auto known = [&](NodeId extent) {
    return extent != no_node && !g.encloses(body, g[extent].region) ? extent : g.integer(guessed_extent);
  };
  // Equal terms are counted instead of repeated, which keeps the tree small.
  Nodes terms;
  Table<Int> weights;
  const Independence independence(g, w.schedule.live.items);
  for (const Nodes all = independence.contents(loop); const NodeId node : all) {
    const Vertex v = g[node];
    const bool is_product = v.op == code<op::MatMul>;
    if (!is_product && v.op != code<op::Result> && !g.has(node, trait::elementwise | trait::update)) continue;
    NodeId term = is_product ? known(side_extent(g, left_side(v), left_side(v).inner)) : g.one;
    for (NodeId rest = g.has(node, trait::update) ? g[v.in[AnyUpdate::value]].shape : v.shape; rest != no_axes;
         rest = g.tail(rest))
      term = compute<op::Mul>(g, term, known(g.head(rest)));
    for (RegionId region = v.region; region != body; region = g.regions[region].parent)
      if (g.is_loop(region)) term = compute<op::Mul>(g, term, known(g[g.regions[region].owner].in[op::While::count]));
    const bool is_costly = g.has(v.op == code<op::Result> ? v.in[op::Result::call] : node, trait::costly);
    Int weight = is_product ? 1 : work_per_element * (is_costly ? 8 : 1);
    if (g.is<op::Constant>(term) && g[term].attribute < INT32_MAX) {
      weight *= g[term].attribute;
      term = g.one;
    }
    int k = 0;
    while (k < terms.size && terms[k] != term) ++k;
    if (k == terms.size) {
      terms.push(term);
      weights.push(0);
    }
    weights[k] += weight;
  }
  NodeId work = g.zero;
  for (int k = 0; k < terms.size; ++k)
    work = compute<op::Add>(g, work, compute<op::Mul>(g, terms[k], g.integer(weights[k])));
  return work;
}

/// A thread cannot reach a table that the caller stores by rows, except as a sum of the loop.
constexpr bool reads_outer_rows(const Writer& w, NodeId loop) {
  const Graph& g = w.g;
  const RegionId body = g.region_of(loop);
  for (const Nodes all = Independence(g, w.schedule.live.items).contents(loop); const NodeId node : all)
    for (const NodeId operand : g[node].in) {
      if (g[operand].shape == no_axes || (g.is<op::State>(node) && g[node].region == body)) continue;
      const NodeId owner = owner_of(g, operand);
      if (w.use(owner).is_by_rows && !g.encloses(body, g[owner].region)) return true;
    }
  return false;
}

constexpr bool suits_threads(Writer& w, NodeId loop) {
  const Graph& g = w.g;
  if (!has_threads || g[loop].in[op::While::settings] == overlapping_strips ||
      !Independence(g, w.schedule.live.items).holds(loop))
    return false;
  for (NodeId result = w.links(loop).results; result != no_node; result = w.links(result).next)
    if (g.is<op::Stack>(result) && (storage_for(w, result) == Storage::local || g[result].attribute == ragged_stack))
      return false;
  if (reads_outer_rows(w, loop)) return false;
  const NodeId count = g[loop].in[op::While::count];
  const NodeId work = work_per_trip(w, loop);
  return chunk_count(g.is<op::Constant>(count) ? g[count].attribute : INT32_MAX,
                     g.is<op::Constant>(work) ? g[work].attribute : INT32_MAX, 0) > 1;
}

/// After the counter, the count, two estimates, the body and what follows it, come the sums: each a place and a size.
constexpr PieceId threaded_loop(Writer& w, NodeId loop, PieceId body, PieceId after) {
  Builder& g = w.g;
  PieceList sums;
  NodeId summed = g.zero;
  for (NodeId state = w.links(loop).states; state != no_node; state = w.links(state).next) {
    const NodeId size = element_count(g, g.shape_of(state), w.use(state).is_by_rows ? 1 : 0);
    summed = compute<op::Add>(g, summed, size);
    sums.push(w.pieces.node(code<op::List>,
                            {g[state].shape == no_axes ? w.state.names[state] : ref_of(w, state), scalar(w, size)}));
  }
  PieceList children;
  for (const PieceId child : {w.state.names[g.counter_of(loop)], scalar(w, g[loop].in[op::While::count]),
                              scalar(w, work_per_trip(w, loop)), scalar(w, summed), body, after})
    children.push(child);
  children.append(sums.items, sums.size);
  return w.pieces.node(code<op::Parallel>, children);
}

}  // namespace loopgrad::detail::writer
