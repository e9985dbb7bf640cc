// Copies a loop's body so that it works on a block of trips: each value that differs between them gains an axis.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/passes/lane_analysis.hpp>

namespace loopgrad::detail {

/// `Cloner::copies` holds a tensor with lanes for what varies freely, and the first lane of an integer that steps.
class LaneCopier {
 public:
  constexpr LaneCopier(Cloner& cloner, const LaneAnalysis& analysis, Id lane_count)
      : to_(cloner), g_(cloner.g), from_(analysis.g), analysis_(analysis), lanes_(lane_count) {}

  constexpr void copy_body(Id loop) {
    const Vector<Id> nodes = to_.members(region_of(from_, loop));
    for (int k = nodes.size - 1; k >= 0; --k)
      if (!from_.is<op::Counter>(nodes[k])) copy(nodes[k]);
    for (const Vector<Id> states = to_.states(loop); const Id state : states)
      set_next(g_, to_(state), analysis_.varies(state) ? spread(from_[state].second) : to_(from_[state].second));
  }

  /// Copies what a split loop computes ahead.
  constexpr void copy_ahead() {
    for (const Id node : analysis_.contents)
      if (!from_.is<op::Counter>(node)) copy(node);
  }

  /// A varying node in one lane.
  constexpr Id in_lane(Id node, Id lane) {
    return analysis_.is_stepping(node) ? stepped(node, lane) : row(g_, by_rows(node), lane);
  }

  /// A node in every lane, with the lanes as its first axis.
  constexpr Id by_rows(Id node) { return analysis_.lanes_last ? moved(spread(node), rank_of(node), 0) : spread(node); }

 private:
  [[nodiscard]] constexpr int rank_of(Id node) const { return from_.shape_of(node).rank; }
  [[nodiscard]] constexpr int lane_axis(int rank) const { return analysis_.lanes_last ? rank : 0; }
  [[nodiscard]] constexpr int shifted(int axis) const { return axis < 0 || analysis_.lanes_last ? axis : axis + 1; }

  constexpr Id with_lanes(const Shape& shape) {
    return g_.list(analysis_.lanes_last ? Shape{shape}.add(lanes_) : Shape{}.add(lanes_).add(shape));
  }
  constexpr Id shape_with_lanes(Id node) { return with_lanes(g_.unpack(to_(from_[node].shape))); }

  /// `value` with the axis `from` at `to`.
  constexpr Id moved(Id value, int from, int to) {
    const Shape own = g_.shape_of(value);
    IndexMap map = same_axes(g_, own.rank);
    map.whole = true;
    Shape shape = own;
    for (int a = 0; a < own.rank; ++a) {
      const int without = a > from ? a - 1 : a;
      map.driver[a] = a == from ? to : without >= to ? without + 1 : without;
      shape.extents[map.driver[a]] = own[a];
    }
    return view(g_, value, map, g_.list(shape));
  }

  /// `map`, from an index space of `rank` axes and lanes, into a base that may have lanes too.
  [[nodiscard]] constexpr IndexMap lifted(const IndexMap& map, int rank, bool base_has_lanes) const {
    IndexMap result = map;
    result.rank = 0;
    result.whole = map.whole && base_has_lanes;
    for (int a = 0; a <= map.rank; ++a) {
      if (base_has_lanes && a == lane_axis(map.rank))
        result.reversed[result.rank] = false, result.add(lane_axis(rank), g_.zero);
      if (a == map.rank) break;
      result.reversed[result.rank] = map.reversed[a];
      result.add(map.driver[a] == stepping ? lane_axis(rank) : shifted(map.driver[a]), map.start[a]);
    }
    return result;
  }

  constexpr IndexMap lifted_map(Id node, int rank, bool base_has_lanes) {
    const IndexMap source = map_of(from_, node);
    IndexMap map = unpack_map(g_, to_(from_[node].second), from_[node].attribute);
    for (int a = 0; a < map.rank; ++a)
      if (analysis_.varies(source.start[a]))
        map.driver[a] = stepping, map.reversed[a] = analysis_.spread(source.start[a]) == Spread::falling;
    return lifted(map, rank, base_has_lanes);
  }

  constexpr Id stepped(Id node, Id steps) {
    return elementwise(g_, analysis_.spread(node) == Spread::rising ? code<op::Add> : code<op::Sub>, Type::int64,
                       to_(node), steps);
  }

  /// A node in every lane.
  constexpr Id spread(Id node) {
    if (analysis_.is_stepping(node)) return stepped(node, iota(g_, lanes_));
    if (analysis_.varies(node)) return to_(node);
    const int rank = rank_of(node);
    return view(g_, to_(node), lifted(same_axes(g_, rank), rank, false), shape_with_lanes(node));
  }

  /// An operand of the elementwise `node`.
  constexpr Id operand(Id value, Id node) {
    if (from_[value].shape != 0) return spread(value);
    if (!analysis_.varies(value)) return to_(value);
    return view(g_, spread(value), IndexMap{}.add(lane_axis(rank_of(node)), g_.zero), shape_with_lanes(node));
  }

  constexpr void copy(Id node) {
    const Vertex& v = from_[node];
    g_.site = v.site;
    if (v.op == code<op::While>) {
      to_.copies[counter_of(from_, node)] = counter_of(g_, to_.begin_loop(node));
      copy_body(node);
      close_loop(g_, to_(node));
    } else if (analysis_.is_stepping(node) && v.op == code<op::CheckIndex>) {
      to_.copies[node] = checked_lanes(v);
    } else if (v.op == code<op::Identity> || v.op == code<op::Final> || analysis_.is_stepping(node) ||
               (!analysis_.varies(node) && (!analysis_.is_sum(node) || v.op == code<op::State>))) {
      to_.copy(node);
    } else {
      const Id value = analysis_.goes_lane_by_lane(node) ? lane_by_lane(node) : whole_block(node);
      to_.copies[node] = value;
    }
  }

  /// Checks the first lane, and then the last or else the first that is outside.
  constexpr Id checked_lanes(const Vertex& v) {
    const Id extent = to_(v.second);
    const Id first = compute<op::CheckIndex>(g_, to_(v.first), extent);
    const Id last =
        compute<op::Clamp>(g_, stepped(v.first, compute<op::Sub>(g_, lanes_, g_.one)), g_.integer(-1), extent);
    return compute<op::After>(g_, first, compute<op::CheckIndex>(g_, compute<op::After>(g_, last, first), extent));
  }

  constexpr Id whole_block(Id node) {
    const Vertex& v = from_[node];
    const bool is_sum = analysis_.is_sum(node);
    if (has_trait(v.op, trait::elementwise) && is_sum) {
      const Id total = analysis_.is_sum(v.first) ? v.first : v.second;
      const Id term = broadcast(g_, operand(v.first + v.second - total, node), shape_with_lanes(node));
      return update(g_, code<op::AddInto>, to_(total), lifted(same_axes(g_, rank_of(node)), rank_of(node), false),
                    v.op == code<op::Sub> ? compute<op::Neg>(g_, term) : term);
    }
    if (has_trait(v.op, trait::elementwise))
      return elementwise(g_, v.op, v.type, operand(v.first, node), operand(v.second, node), operand(v.third, node),
                         v.attribute);
    if (has_trait(v.op, trait::update))
      return update(g_, v.op, is_sum ? to_(v.first) : spread(v.first), lifted_map(node, rank_of(v.third), !is_sum),
                    spread(v.third));
    switch (v.op) {
      case code<op::View>: {
        if (is_sum) return to_.copy(node);
        const bool has_lanes = analysis_.varies(v.first);
        return view(g_, has_lanes ? spread(v.first) : to_(v.first), lifted_map(node, rank_of(node), has_lanes),
                    shape_with_lanes(node));
      }
      case code<op::Reshape>:
        return reshape(g_, spread(v.first), shape_with_lanes(node));
      case code<op::State>: {
        const Id loop = g_.regions[g_.current].owner;
        const int body = g_.enter(g_[loop].region);
        const Id initial = spread(v.first);
        const Id shape = shape_with_lanes(node);
        g_.current = body;
        return add_state(g_, loop, initial, shape);
      }
      case code<op::Stack>: {
        const int outside = g_.enter(region_of(g_, to_(v.first)));
        const Id value = spread(v.second);
        g_.current = outside;
        const Id stack =
            stack_of(g_, to_(v.first), value, analysis_.lanes_last ? stack_with_lanes_last : stack_with_lanes_first);
        return analysis_.lanes_last ? stack : moved(stack, 1, 0);
      }
      default:
        return multiplied(node);
    }
  }

  [[nodiscard]] constexpr ProductSide unpacked(ProductSide side) const {
    const Vertex& v = from_[side.value];
    return v.op == code<op::Pack> ? ProductSide::from_bits(v.first, v.attribute) : side;
  }

  constexpr Id multiplied(Id node) {
    const Vertex& v = from_[node];
    const ProductSide left = left_side(v);
    const ProductSide right = unpacked(right_side(v));
    const bool is_sum = analysis_.is_sum(node);
    const Id addend = v.third == 0 ? 0 : is_sum ? to_(v.third) : spread(v.third);
    if (analysis_.is_sum_of_outer_products(node) && !analysis_.is_small_product(node)) {
      const auto side = [&](ProductSide of) {
        return ProductSide{spread(of.value), shifted(of.outer), lane_axis(rank_of(of.value))};
      };
      return product(g_, side(left), side(right), addend);
    }
    if (analysis_.is_small_product(node)) return summed_products(node, left, right, addend);
    const ProductSide vector = analysis_.varies(left.value) ? left : right;
    const ProductSide matrix = analysis_.varies(left.value) ? right.of(to_(right.value)) : left.of(to_(left.value));
    const ProductSide vectors{spread(vector.value), lane_axis(rank_of(vector.value)), shifted(vector.inner)};
    return relabel(g_,
                   analysis_.lanes_last ? product(g_, matrix, vectors, addend) : product(g_, vectors, matrix, addend),
                   shape_with_lanes(node));
  }

  /// A small product as a sum over rows, columns and depth, each step of which is a whole line of lanes.
  constexpr Id summed_products(Id node, ProductSide left, ProductSide right, Id addend) {
    const auto extent = [&](ProductSide side, int axis) { return to_(side_extent(from_, side, axis)); };
    const Id space =
        with_lanes(Shape{}.add(extent(left, left.outer)).add(extent(right, right.outer)).add(extent(left, left.inner)));
    const auto stretched = [&](ProductSide side, int outer) {
      IndexMap map;
      for (int a = 0; a < rank_of(side.value); ++a) map.add(a == side.outer ? outer : 2, g_.zero);
      return view(g_, spread(side.value), lifted(map, 3, true), space);
    };
    IndexMap map;
    if (left.outer != ProductSide::absent) map.add(0, g_.zero);
    if (right.outer != ProductSide::absent) map.add(1, g_.zero);
    const Id start = addend != 0 ? addend : broadcast(g_, g_.constant(from_[node].type, 0), shape_with_lanes(node));
    const Id rows = stretched(left, 0);
    return update(g_, code<op::AddInto>, start, lifted(map, 3, !analysis_.is_sum(node)),
                  compute<op::Mul>(g_, rows, stretched(right, 1)));
  }

  constexpr Id lane_by_lane(Id node) {
    const Vertex& v = from_[node];
    Vector<Id> operands;
    const auto note = [&](Id value) {
      for (const Id known : operands)
        if (known == value) return;
      if (analysis_.varies(value) || analysis_.is_sum(value)) operands.push(value);
    };
    note(v.first), note(v.second), note(v.third);
    for (Id rest = v.second; rest != 0 && from_.is<op::List>(rest); rest = from_[rest].second) note(from_[rest].first);

    const Id loop = open_loop(g_, lanes_, RegionKind::internal_loop);
    Vector<Id> before;
    Id total = 0;
    for (const Id value : operands) {
      before.push(to_(value));
      const Id own =
          analysis_.is_sum(value) ? total = add_state(g_, loop, to_(value)) : in_lane(value, counter_of(g_, loop));
      to_.copies[value] = own;
    }
    const Id value = to_.copy(node);
    if (total != 0) set_next(g_, total, value);
    close_loop(g_, loop);
    for (int k = 0; k < operands.size; ++k) to_.copies[operands[k]] = before[k];
    return total != 0 ? final_value(g_, total) : moved(stack_of(g_, loop, value), 0, lane_axis(rank_of(node)));
  }

  static constexpr int stepping = -2;  // the driver of an axis whose start steps with the lanes

  Cloner& to_;
  Graph& g_;
  const Graph& from_;
  const LaneAnalysis& analysis_;
  Id lanes_;
};

}  // namespace loopgrad::detail
