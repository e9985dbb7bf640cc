// Finds the reductions around which it may pay to run a chain of tensor operations one row at a time.
#pragma once

#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

constexpr bool is_long_extent(const Graph& g, NodeId extent) {
  constexpr Int shortest = 32;
  return !g.is<op::Constant>(extent) || g[extent].attribute >= shortest;
}

constexpr int count_long_axes(const Graph& g, NodeId shape) {
  int count = 0;
  for (; shape != no_axes; shape = g.tail(shape)) count += is_long_extent(g, g.head(shape)) ? 1 : 0;
  return count;
}

/// What a node's statement runs over.
constexpr NodeId index_space(const Graph& g, NodeId node) {
  return g[g.has(node, trait::update) ? g[node].in[AnyUpdate::value] : node].shape;
}

/// Whether `map` takes each row of its index space to the same row of its base, and to no other.
constexpr bool keeps_rows(const IndexMap& map) {
  for (int a = 1; a < map.rank; ++a)
    if (map.driver[a] == 0) return false;
  return map.rank > 0 && map.driver[0] == 0 && !map.reversed[0] && map.start[0] == Graph::zero;
}

/// Whether `node` combines smaller tensors into a larger one, as a matrix of differences does.
constexpr bool is_outer_operation(const Graph& g, NodeId node) {
  if (!g.has(node, trait::elementwise) || g.has(node, trait::costly | trait::throws)) return false;
  int stretched = 0;
  for (const NodeId operand : g[node].in) {
    if (g[operand].shape == no_axes) continue;
    if (!g.is<op::View>(operand) || !map_of(g, operand).stretches(g.rank_of(operand))) return false;
    ++stretched;
  }
  return stretched >= 2;
}

constexpr bool comes_from_outer_operation(const Graph& g, NodeId node, int depth = 5) {
  if (depth == 0 || g[node].shape == no_axes || !g.has(node, trait::elementwise)) return false;
  if (is_outer_operation(g, node)) return true;
  for (const NodeId operand : g[node].in)
    if (comes_from_outer_operation(g, operand, depth - 1)) return true;
  return false;
}

/// Whether `node` reduces an axis that is too short for SIMD, in each of many rows.
constexpr bool reduces_short_rows(const Graph& g, NodeId node) {
  constexpr Int longest = 4;
  const Shape space = g.unpack(index_space(g, node));
  const NodeId last = space[space.rank - 1];
  const IndexMap map = map_of(g, node);
  return g.is<op::Constant>(last) && g[last].attribute > 1 && g[last].attribute <= longest && keeps_rows(map) &&
         !map.drives(space.rank - 1);
}

/// Whether `node` reduces each row of a matrix whose rows may turn out to be short.
constexpr bool reduces_rows_of_unknown_length(const Graph& g, NodeId node) {
  if (!g.has(node, trait::update) || !is_real(g[node].type)) return false;
  const Shape space = g.unpack(index_space(g, node));
  return space.rank == 2 && is_long_extent(g, space[0]) && !g.is<op::Constant>(space[1]) &&
         keeps_rows(map_of(g, node)) && !map_of(g, node).drives(1);
}

/// Whether `node` is a reduction around which a group may be worth forming.
constexpr bool may_start_group(const Graph& g, NodeId node) {
  constexpr Int fits_in_cache = 16'384;
  if (!g.has(node, trait::update) || !is_real(g[node].type)) return false;
  const NodeId space = index_space(g, node);
  if (space == no_axes || g.tail(space) == no_axes || !is_long_extent(g, g.head(space))) return false;
  if (reduces_short_rows(g, node)) return true;
  return count_long_axes(g, space) >= 2 && (!g.is_static(space) || g.static_size(space) > fits_in_cache) &&
         map_of(g, node).stretches(g.unpack(space).rank) && comes_from_outer_operation(g, g[node].in[AnyUpdate::value]);
}

}  // namespace loopgrad::detail
