// Rows, slices, transposes, diagonals and broadcasts are all one thing: a map from an index space into a tensor.
#pragma once

#include <loopgrad/ir/graph.hpp>

namespace loopgrad::detail {

/// Axis `a` of the base is at `start[a] ± index[driver[a]]`. An axis of the index space that drives none stretches.
struct IndexMap {
  static constexpr int fixed = -1;

  int rank = 0;  // the base's
  int driver[max_rank + 1]{};
  bool reversed[max_rank + 1]{};
  Id start[max_rank + 1]{};
  Id guard = 0;         // a check that must run first
  bool whole = false;   // it meets every element exactly once
  bool gather = false;  // it stays in one row, and asks for a sparse gradient
  bool fresh = false;   // it adds only to zeros, so it may store instead

  constexpr IndexMap& add(int axis, Id from) {
    if (rank > max_rank) return *this;
    driver[rank] = axis;
    start[rank++] = from;
    return *this;
  }

  [[nodiscard]] constexpr bool drives(int axis) const {
    for (int a = 0; a < rank; ++a)
      if (driver[a] == axis) return true;
    return false;
  }

  [[nodiscard]] constexpr bool stretches(int space_rank) const {
    for (int axis = 0; axis < space_rank; ++axis)
      if (!drives(axis)) return true;
    return false;
  }

  [[nodiscard]] constexpr bool reverses() const {
    for (int a = 0; a < rank; ++a)
      if (reversed[a]) return true;
    return false;
  }

  [[nodiscard]] constexpr bool keeps_axes(int space_rank) const {
    for (int a = 0; a < rank; ++a)
      if (driver[a] != a || reversed[a]) return false;
    return rank == space_rank;
  }
};

inline constexpr int bits_per_axis = 5;
inline constexpr Int reversed_bit = 16;
inline constexpr Int whole_bit = Int{1} << 56;
inline constexpr Int gather_bit = Int{1} << 57;
inline constexpr Int fresh_bit = Int{1} << 58;

constexpr Int map_attribute(const IndexMap& map) {
  Int bits = (map.whole ? whole_bit : 0) | (map.gather ? gather_bit : 0) | (map.fresh ? fresh_bit : 0);
  for (int a = 0; a < map.rank; ++a)
    bits |= ((map.driver[a] + 1) | (map.reversed[a] ? reversed_bit : 0)) << (bits_per_axis * a);
  return bits;
}

/// The guard, then the starts.
constexpr Id map_operands(Graph& g, const IndexMap& map) {
  return g.prepend(map.guard != 0 ? map.guard : g.zero, g.list(map.start, map.rank));
}

constexpr IndexMap unpack_map(const Graph& g, Id operands, Int bits) {
  IndexMap map;
  map.whole = (bits & whole_bit) != 0;
  map.gather = (bits & gather_bit) != 0;
  map.fresh = (bits & fresh_bit) != 0;
  map.guard = g.is<op::Constant>(g[operands].first) ? 0 : g[operands].first;
  for (Id rest = g[operands].second; rest != 0; rest = g[rest].second, bits >>= bits_per_axis) {
    map.reversed[map.rank] = (bits & reversed_bit) != 0;
    map.add(static_cast<int>(bits & (reversed_bit - 1)) - 1, g[rest].first);
  }
  return map;
}

constexpr IndexMap map_of(const Graph& g, Id node) { return unpack_map(g, g[node].second, g[node].attribute); }

/// Each axis drives itself, from 0.
constexpr IndexMap same_axes(const Graph& g, int rank) {
  IndexMap map;
  for (int axis = 0; axis < rank; ++axis) map.add(axis, g.zero);
  return map;
}

/// The leading axis is held at `index`.
constexpr IndexMap row_map(const Graph& g, int base_rank, Id index) {
  IndexMap map;
  map.add(IndexMap::fixed, index);
  for (int axis = 1; axis < base_rank; ++axis) map.add(axis - 1, g.zero);
  return map;
}

/// Into a base that lacks `axis` of the index space; for any other `axis` than a real one, into a scalar.
constexpr IndexMap without_axis(const Graph& g, int space_rank, int axis) {
  IndexMap map;
  for (int a = 0; a < space_rank && axis >= 0; ++a)
    if (a != axis) map.add(a, g.zero);
  return map;
}

}  // namespace loopgrad::detail
