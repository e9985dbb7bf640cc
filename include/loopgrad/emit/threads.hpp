// Writes an outermost independent loop in the form that threads can share.
#pragma once

#include <loopgrad/emit/trees.hpp>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/passes/independence.hpp>
#include <loopgrad/runtime/workers.hpp>
#include <utility>

namespace loopgrad::detail {

/// Roughly what one trip costs, in steps of a matrix product. An extent that is not known before the loop is guessed.
constexpr Id work_per_trip(Graph& g, const Independence& independence, Id loop) {
  constexpr Int guessed_extent = 64;
  const auto known = [&](Id extent) {
    return extent != 0 && !g.encloses(region_of(g, loop), g[extent].region) ? extent : g.integer(guessed_extent);
  };
  // Equal terms are counted instead of repeated, which keeps the tree small.
  Vector<Id> terms;
  Vector<Int> weights;
  for (const Vector<Id> all = independence.contents(loop); const Id node : all) {
    const Vertex v = g[node];
    const bool is_update = has_trait(v.op, trait::update);
    if (!is_update && v.op != code<op::MatMul> && !has_trait(v.op, trait::elementwise | trait::routine)) continue;
    Id term = v.op == code<op::MatMul> ? known(side_extent(g, left_side(v), left_side(v).inner)) : g.one;
    for (Id rest = is_update ? g[v.third].shape : v.shape; rest != 0; rest = g[rest].second)
      term = compute<op::Mul>(g, term, known(g[rest].first));
    for (int region = v.region; region != region_of(g, loop); region = g.regions[region].parent)
      if (g.is_loop(region)) term = compute<op::Mul>(g, term, known(g[g.regions[region].owner].first));
    Int weight = v.op == code<op::MatMul> ? 1 : work_per_element * (has_trait(v.op, trait::costly) ? 8 : 1);
    if (g.is<op::Constant>(term)) weight *= g[term].attribute < INT32_MAX ? g[std::exchange(term, g.one)].attribute : 1;
    int k = 0;
    while (k < terms.size && terms[k] != term) ++k;
    if (k == terms.size) terms.push(term), weights.push(0);
    weights[k] += weight;
  }
  Id work = g.zero;
  for (int k = 0; k < terms.size; ++k)
    work = compute<op::Add>(g, work, compute<op::Mul>(g, terms[k], g.integer(weights[k])));
  return work;
}

constexpr bool suits_threads(TreeWriter& w, const Links* links, const bool* live, Id loop) {
  if (!has_threads) return false;
  Graph& g = w.g;
  Independence independence(g, live);
  if (!independence.holds(loop)) return false;
  for (Id outcome = links[loop].results; outcome != 0; outcome = links[outcome].next)
    if (g.is<op::Stack>(outcome) &&
        (w.slots.storage_for(outcome) == Storage::local || g[outcome].attribute == ragged_stack))
      return false;
  const Id count = g[loop].first;
  const Id work = work_per_trip(g, independence, loop);
  return chunk_count(g.is<op::Constant>(count) ? g[count].attribute : INT32_MAX,
                     g.is<op::Constant>(work) ? g[work].attribute : INT32_MAX, 0) > 1;
}

/// After the counter, the count, two estimates, the body and what follows it, come the sums: each a place and a size.
constexpr int threaded_loop(TreeWriter& w, const Links* links, const bool* live, Id loop, int body, int after) {
  Graph& g = w.g;
  Vector<int> sums;
  Id summed = g.zero;
  for (Id state = links[loop].states; state != 0; state = links[state].next) {
    const Id size = element_count(g, g.shape_of(state), w.use(state).by_rows ? 1 : 0);
    summed = compute<op::Add>(g, summed, size);
    sums.push(w.pieces.node(code<op::List>, {g[state].shape == 0 ? w.home(state) : w.ref(state), w.scalar(size)}));
  }
  Vector<int> children;
  for (const int child : {w.home(counter_of(g, loop)), w.scalar(g[loop].first),
                          w.scalar(work_per_trip(g, Independence(g, live), loop)), w.scalar(summed), body, after})
    children.push(child);
  children.append(sums.items, sums.size);
  return w.pieces.node(code<op::Parallel>, children);
}

}  // namespace loopgrad::detail
