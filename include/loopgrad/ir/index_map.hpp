// Rows, slices, transposes, diagonals and broadcasts are all one thing: a map from an index space into a tensor.
#pragma once

#include <loopgrad/ir/builder.hpp>

namespace loopgrad::detail {

/// Axis `a` of the base is at `start[a] ± index[driver[a]]`. An axis of the index space that drives none stretches.
struct IndexMap {
  static constexpr int fixed = -1;

  int rank = 0;  // the base's
  int driver[max_rank + 1]{};
  bool reversed[max_rank + 1]{};
  NodeId start[max_rank + 1]{};
  NodeId guard = no_node;  // a check that must run first
  bool whole = false;      // it meets every element exactly once
  bool gather = false;     // it stays in one row, and asks for a sparse gradient
  bool fresh = false;      // it adds only to zeros, so it may store instead

  constexpr IndexMap& add(int axis, NodeId from) {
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

  [[nodiscard]] constexpr bool keeps_axes(int space_rank) const {
    for (int a = 0; a < rank; ++a)
      if (driver[a] != a || reversed[a]) return false;
    return rank == space_rank;
  }
};

/// How a node's attribute holds all of a map but its nodes.
struct PackedMap {
  static constexpr int bits_per_axis = 5;
  static constexpr Int reversed_bit = 16;
  static constexpr Int whole_bit = Int{1} << 56;
  static constexpr Int gather_bit = Int{1} << 57;
  static constexpr Int fresh_bit = Int{1} << 58;

  static constexpr Int pack(const IndexMap& map) {
    Int bits = (map.whole ? whole_bit : 0) | (map.gather ? gather_bit : 0) | (map.fresh ? fresh_bit : 0);
    for (int a = 0; a < map.rank; ++a)
      bits |= ((map.driver[a] + 1) | (map.reversed[a] ? reversed_bit : 0)) << (bits_per_axis * a);
    return bits;
  }

  /// `map` has its rank already.
  static constexpr void unpack(Int bits, IndexMap& map) {
    map.whole = (bits & whole_bit) != 0;
    map.gather = (bits & gather_bit) != 0;
    map.fresh = (bits & fresh_bit) != 0;
    for (int a = 0; a < map.rank; ++a, bits >>= bits_per_axis) {
      map.reversed[a] = (bits & reversed_bit) != 0;
      map.driver[a] = static_cast<int>(bits & (reversed_bit - 1)) - 1;
    }
  }
};

// The flags of a view's or an update's map.
constexpr bool is_whole(const Vertex& v) { return (v.attribute & PackedMap::whole_bit) != 0; }
constexpr bool is_gather(const Vertex& v) { return (v.attribute & PackedMap::gather_bit) != 0; }
constexpr bool is_fresh(const Vertex& v) { return (v.attribute & PackedMap::fresh_bit) != 0; }

/// The guard, then the starts.
constexpr NodeId map_operands(Builder& g, const IndexMap& map) {
  return g.prepend(map.guard != no_node ? map.guard : g.zero, g.list(map.start, map.rank));
}

template <template <class, class> class Array>
constexpr IndexMap unpack_map(const GraphIn<Array>& g, NodeId operands, Int bits) {
  IndexMap map;
  if (const NodeId guard = g.head(operands); g.nodes.items[guard].op != code<op::Constant>) map.guard = guard;
  for (NodeId rest = g.tail(operands); rest != no_node; rest = g.nodes.items[rest].in[op::List::tail])
    map.start[map.rank++] = g.nodes.items[rest].in[op::List::head];
  PackedMap::unpack(bits, map);
  return map;
}

/// Of a view or an update.
template <template <class, class> class Array>
constexpr IndexMap map_of(const GraphIn<Array>& g, NodeId node) {
  static_assert(int{op::View::starts} == int{AnyUpdate::starts});
  return unpack_map(g, g.nodes.items[node].in[op::View::starts], g.nodes.items[node].attribute);
}

/// Each axis drives itself, from 0.
constexpr IndexMap same_axes(int rank) {
  IndexMap map;
  for (int axis = 0; axis < rank; ++axis) map.add(axis, Graph::zero);
  return map;
}

/// The leading axis is held at `index`.
constexpr IndexMap row_map(int base_rank, NodeId index) {
  IndexMap map;
  map.add(IndexMap::fixed, index);
  for (int axis = 1; axis < base_rank; ++axis) map.add(axis - 1, Graph::zero);
  return map;
}

/// Into a base that lacks `axis` of the index space; for any other `axis` than a real one, into a scalar.
constexpr IndexMap without_axis(int space_rank, int axis) {
  IndexMap map;
  for (int a = 0; a < space_rank && axis >= 0; ++a)
    if (a != axis) map.add(a, Graph::zero);
  return map;
}

}  // namespace loopgrad::detail
