// The values of a loop's body in a strip of trips: each that differs between them gains an axis of lanes.
#pragma once

#include <loopgrad/passes/registers.hpp>

namespace loopgrad::detail {

/// The cloner's copies become a tensor with lanes for what varies freely, and the first lane of an integer that steps.
struct Strip {
  /// The driver of an axis whose start steps with the lanes.
  static constexpr int stepping = -2;

  Cloner& to;
  const LaneAnalysis& analysis;
  NodeId count;  // of lanes
  Builder& g = to.g;
  const Graph& from = to.from;
  Registers registers{to, analysis, count};

  [[nodiscard]] constexpr int lane_axis(int rank) const { return analysis.has_lanes_last() ? rank : 0; }

  [[nodiscard]] constexpr int lane_axis_of(NodeId node) const { return lane_axis(from.rank_of(node)); }

  [[nodiscard]] constexpr int shifted(int axis) const {
    return axis < 0 || analysis.has_lanes_last() ? axis : axis + 1;
  }

  constexpr NodeId with_lanes(const Shape& shape) {
    return g.list(analysis.has_lanes_last() ? Shape{shape}.add(count) : Shape{}.add(count).add(shape));
  }

  constexpr NodeId shape_with_lanes(NodeId node) { return with_lanes(g.unpack(to(from[node].shape))); }

  /// `value` with `old_axis` at `new_axis`.
  constexpr NodeId moved(NodeId value, int old_axis, int new_axis) {
    const Shape own = g.shape_of(value);
    IndexMap map = same_axes(own.rank);
    map.whole = true;
    Shape shape = own;
    for (int a = 0; a < own.rank; ++a) {
      const int without = a > old_axis ? a - 1 : a;
      map.driver[a] = a == old_axis ? new_axis : without >= new_axis ? without + 1 : without;
      shape.extents[map.driver[a]] = own[a];
    }
    return view(g, value, map, g.list(shape));
  }

  /// `map`, from an index space of `rank` axes and lanes, into a base that may have lanes too.
  [[nodiscard]] constexpr IndexMap lifted(const IndexMap& map, int rank, bool base_has_lanes) const {
    IndexMap result = map;
    result.rank = 0;
    result.whole = map.whole && base_has_lanes;
    for (int a = 0; a <= map.rank; ++a) {
      if (base_has_lanes && a == lane_axis(map.rank)) {
        result.reversed[result.rank] = false;
        result.add(lane_axis(rank), g.zero);
      }
      if (a == map.rank) break;
      result.reversed[result.rank] = map.reversed[a];
      result.add(map.driver[a] == stepping ? lane_axis(rank) : shifted(map.driver[a]), map.start[a]);
    }
    return result;
  }

  constexpr IndexMap lifted_map(NodeId node, int rank, bool base_has_lanes) {
    const IndexMap source = map_of(from, node);
    IndexMap map = to.map(node);
    for (int a = 0; a < map.rank; ++a)
      if (analysis.varies(source.start[a])) {
        map.driver[a] = stepping;
        map.reversed[a] = analysis.spread(source.start[a]) == Spread::falling;
      }
    return lifted(map, rank, base_has_lanes);
  }

  constexpr NodeId stepped(NodeId node, NodeId steps) {
    return elementwise(g, analysis.spread(node) == Spread::rising ? code<op::Add> : code<op::Sub>, Type::int64,
                       to(node), steps);
  }

  /// A node in every lane.
  constexpr NodeId spread(NodeId node) {
    if (analysis.is_stepping(node)) return stepped(node, iota(g, count));
    if (analysis.varies(node))
      return is_lanes(g[to(node)].type) ? registers.stored(to(node), from[node].type) : to(node);
    const int rank = from.rank_of(node);
    return view(g, to(node), lifted(same_axes(rank), rank, false), shape_with_lanes(node));
  }

  /// An operand of the elementwise `node`.
  constexpr NodeId operand(NodeId value, NodeId node) {
    if (from[value].shape != no_axes) return spread(value);
    if (!analysis.varies(value)) return to(value);
    return view(g, spread(value), IndexMap{}.add(lane_axis_of(node), g.zero), shape_with_lanes(node));
  }

  /// A scalar in every lane of a register.
  constexpr NodeId in_registers(NodeId node) {
    return analysis.varies(node) ? registers.held(node) : registers.loaded(spread(node));
  }

  /// A node in every lane, with the lanes as its first axis.
  constexpr NodeId by_rows(NodeId node) {
    return analysis.has_lanes_last() ? moved(spread(node), from.rank_of(node), 0) : spread(node);
  }

  /// A varying node in one lane.
  constexpr NodeId in_lane(NodeId node, NodeId lane) {
    return analysis.is_stepping(node) ? stepped(node, lane) : row(g, by_rows(node), lane);
  }
};

}  // namespace loopgrad::detail
