// Copies a loop's body so that it works on a strip of trips: each value that differs between them gains an axis.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/passes/lane_sums.hpp>
#include <loopgrad/passes/registers.hpp>

namespace loopgrad::detail {

/// The cloner's copies become a tensor with lanes for what varies freely, and the first lane of an integer that steps.
class LaneCopier {
 public:
  constexpr LaneCopier(Cloner& cloner, const LaneAnalysis& analysis, NodeId lane_count)
      : to_(cloner),
        g_(cloner.g),
        from_(cloner.from),
        analysis_(analysis),
        lanes_(lane_count),
        registers_(cloner, analysis, lane_count),
        wide_sums_(from_, analysis) {}

  /// States are made here, unless the caller `has_states`.
  constexpr void copy_body(NodeId loop, bool has_states = false) {
    const Nodes nodes = to_.members(from_.region_of(loop));
    for (int k = nodes.size - 1; k >= 0; --k)
      if (const Vertex& v = from_.nodes.items[nodes.items[k]];
          v.op == code<op::Counter> || (has_states && v.op == code<op::State>))
        continue;
      else if (is_for_registers(nodes.items[k], v))
        copy_to_registers(nodes.items[k], v);
      else
        copy(nodes.items[k]);
    for (const Nodes states = to_.states(loop); const NodeId state : states) {
      const NodeId next = next_of(from_, state);
      set_next(g_, to_(state),
               is_lanes(g_[to_(state)].type) ? in_registers(next)
               : analysis_.varies(state)     ? spread(next)
                                             : to_(next));
    }
  }

  /// What a state has come to once the loop over the strips is closed.
  constexpr NodeId final_of(NodeId state) {
    const NodeId last = final_value(g_, to_(state));
    if (!wide_sums_.includes(state)) return last;
    const int rank = from_.rank_of(state);
    return update(g_, code<op::AddInto>, to_(initial_of(from_, state)), without_axis(rank + 1, rank), last);
  }

  /// Copies what a split loop computes ahead.
  constexpr void copy_ahead() {
    for (const NodeId node : analysis_.contents())
      if (!from_.is<op::Counter>(node)) copy(node);
  }

  /// A varying node in one lane.
  constexpr NodeId in_lane(NodeId node, NodeId lane) {
    return analysis_.is_stepping(node) ? stepped(node, lane) : row(g_, by_rows(node), lane);
  }

  /// A node in every lane, with the lanes as its first axis.
  constexpr NodeId by_rows(NodeId node) {
    return analysis_.has_lanes_last() ? moved(spread(node), from_.rank_of(node), 0) : spread(node);
  }

 private:
  /// The driver of an axis whose start steps with the lanes.
  static constexpr int stepping = -2;

  [[nodiscard]] constexpr int lane_axis(int rank) const { return analysis_.has_lanes_last() ? rank : 0; }
  [[nodiscard]] constexpr int lane_axis_of(NodeId node) const { return lane_axis(from_.rank_of(node)); }
  [[nodiscard]] constexpr int shifted(int axis) const {
    return axis < 0 || analysis_.has_lanes_last() ? axis : axis + 1;
  }

  constexpr NodeId with_lanes(const Shape& shape) {
    return g_.list(analysis_.has_lanes_last() ? Shape{shape}.add(lanes_) : Shape{}.add(lanes_).add(shape));
  }
  constexpr NodeId shape_with_lanes(NodeId node) { return with_lanes(g_.unpack(to_(from_[node].shape))); }

  /// `value` with the axis `from` at `to`.
  constexpr NodeId moved(NodeId value, int from, int to) {
    const Shape own = g_.shape_of(value);
    IndexMap map = same_axes(own.rank);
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
      if (base_has_lanes && a == lane_axis(map.rank)) {
        result.reversed[result.rank] = false;
        result.add(lane_axis(rank), g_.zero);
      }
      if (a == map.rank) break;
      result.reversed[result.rank] = map.reversed[a];
      result.add(map.driver[a] == stepping ? lane_axis(rank) : shifted(map.driver[a]), map.start[a]);
    }
    return result;
  }

  constexpr IndexMap lifted_map(NodeId node, int rank, bool base_has_lanes) {
    const IndexMap source = map_of(from_, node);
    IndexMap map = to_.map(node);
    for (int a = 0; a < map.rank; ++a)
      if (analysis_.varies(source.start[a])) {
        map.driver[a] = stepping;
        map.reversed[a] = analysis_.spread(source.start[a]) == Spread::falling;
      }
    return lifted(map, rank, base_has_lanes);
  }

  constexpr NodeId stepped(NodeId node, NodeId steps) {
    return elementwise(g_, analysis_.spread(node) == Spread::rising ? code<op::Add> : code<op::Sub>, Type::int64,
                       to_(node), steps);
  }

  /// A node in every lane.
  constexpr NodeId spread(NodeId node) {
    if (analysis_.is_stepping(node)) return stepped(node, iota(g_, lanes_));
    if (analysis_.varies(node))
      return is_lanes(g_[to_(node)].type) ? registers_.stored(to_(node), from_[node].type) : to_(node);
    const int rank = from_.rank_of(node);
    return view(g_, to_(node), lifted(same_axes(rank), rank, false), shape_with_lanes(node));
  }

  /// An operand of the elementwise `node`.
  constexpr NodeId operand(NodeId value, NodeId node) {
    if (from_[value].shape != no_axes) return spread(value);
    if (!analysis_.varies(value)) return to_(value);
    return view(g_, spread(value), IndexMap{}.add(lane_axis_of(node), g_.zero), shape_with_lanes(node));
  }

  [[nodiscard]] constexpr bool is_for_registers(NodeId node, const Vertex& v) const {
    return v.shape == no_axes && analysis_.is_in_registers() && analysis_.spread(node) == Spread::any &&
           registers_.takes(v);
  }

  /// A scalar in every lane of a register.
  constexpr NodeId in_registers(NodeId node) {
    return analysis_.varies(node) ? registers_.held(node) : registers_.loaded(spread(node));
  }

  constexpr void copy_to_registers(NodeId node, const Vertex& v) {
    g_.site = v.site;
    const bool is_inner_sum = inner_sums_.size > 0 && inner_sums_[node];
    const NodeId value = v.op == code<op::State> ? inner_state(node, !is_inner_sum)
                         : is_inner_sum          ? added_to_inner_sum(v)
                                                 : registers_.copy(v);
    to_.copies.items[node] = value;
  }

  /// A sum of floats over an inner loop is in memory, where it can spill if it is long. Returns whether `loop` keeps
  /// them in registers for a block of trips.
  constexpr bool note_inner_sums(NodeId loop) {
    Independence independence(from_, to_.live.items);
    if (!analysis_.is_in_registers() || analysis_.real_type() != Type::float32 || !independence.holds(loop))
      return false;
    const bool in_blocks = sums_in_blocks(from_, to_.live, analysis_, loop);
    while (inner_sums_.size < from_.nodes.size) inner_sums_.push(false);
    for (const Nodes all = independence.contents(loop); const NodeId node : all)
      inner_sums_[node] =
          !in_blocks && (inner_sums_[node] || (independence.is_sum(node) && from_[node].type == Type::float32));
    return in_blocks;
  }

  constexpr void copy_inner_loop(NodeId loop) {
    if (note_inner_sums(loop)) return copy_in_blocks(loop);
    const NodeId copy = to_.begin_loop(loop);
    to_.copies[from_.counter_of(loop)] = g_.counter_of(copy);
    copy_body(loop);
    close_loop(g_, copy);
  }

  constexpr void copy_in_blocks(NodeId loop) {
    const Nodes states = to_.states(loop);
    Nodes sums;
    for (const NodeId state : states)
      sums.push(analysis_.varies(state) ? spread(initial_of(from_, state)) : to_(initial_of(from_, state)));
    const NodeId zero = registers_.loaded(broadcast(g_, g_.number(Type::float32, 0), g_.list({lanes_})));
    const NodeId count = to_(from_[loop].in[op::While::count]);
    const NodeId length = g_.integer(trips_in_a_block);
    const NodeId blocks = open_loop(g_, groups_of(g_, count, length), RegionKind::internal_loop);
    for (NodeId& sum : sums) sum = add_state(g_, blocks, sum);
    const NodeId first =
        g_[blocks].in[op::While::count] == g_.one ? g_.zero : compute<op::Mul>(g_, g_.counter_of(blocks), length);
    const NodeId block =
        open_loop(g_, compute<op::Min>(g_, length, compute<op::Sub>(g_, count, first)), RegionKind::internal_loop);
    for (int k = 0; k < states.size; ++k)
      to_.copies[states[k]] = add_state(g_, block, is_for_registers(states[k], from_[states[k]]) ? zero : sums[k]);
    to_.copies[from_.counter_of(loop)] = compute<op::Add>(g_, first, g_.counter_of(block));
    copy_body(loop, true);
    close_loop(g_, block);
    for (int k = 0; k < states.size; ++k) {
      const NodeId last = final_value(g_, to_(states[k]));
      set_next(g_, sums[k],
               is_lanes(g_[last].type)
                   ? update(g_, code<op::AddInto>, sums[k], same_axes(1), registers_.stored(last, Type::float32))
                   : last);
      to_.copies[states[k]] = sums[k];
    }
    close_loop(g_, blocks);
  }

  constexpr NodeId copy_wide_sum(NodeId node, const Vertex& v) {
    if (v.op == code<op::AddInto>)
      return update(g_, v.op, to_(v.in[op::AddInto::base]), lifted_map(node, 0, true),
                    spread(v.in[op::AddInto::value]));
    if (v.op == code<op::Final>) return to_.copy(node);
    const NodeId loop = g_.regions[g_.current].owner;
    if (v.region != from_.region_of(analysis_.loop())) return add_state(g_, loop, to_(initial_of(from_, node)));
    const RegionId body = g_.enter(g_[loop].region);
    const NodeId shape = g_.list(g_.unpack(to_(v.shape)).add(register_width(g_, analysis_)));
    const NodeId start = zeros(g_, v.type, shape);
    g_.current = body;
    return add_state(g_, loop, start, shape, column_for_each_lane);
  }

  constexpr NodeId added_to_inner_sum(const Vertex& v) {
    const bool is_left = inner_sums_[v.in[op::Add::left]];
    const NodeId term = in_registers(v.in[is_left ? op::Add::right : op::Add::left]);
    const NodeId sum = spread(v.in[is_left ? op::Add::left : op::Add::right]);
    return update(g_, code<op::AddInto>, sum, same_axes(1),
                  registers_.stored(v.op == code<op::Sub> ? registers_.operation(code<op::Neg>, term) : term, v.type));
  }

  constexpr void copy(NodeId node) {
    const Vertex& v = from_[node];
    g_.site = v.site;
    if (v.op == code<op::While>) {
      copy_inner_loop(node);
    } else if (wide_sums_.includes(node)) {
      const NodeId value = copy_wide_sum(node, v);
      to_.copies[node] = value;
    } else if (analysis_.is_stepping(node) && v.op == code<op::CheckIndex>) {
      to_.copies[node] = checked_lanes(v);
    } else if (v.op == code<op::Identity> || v.op == code<op::Final> || analysis_.is_stepping(node) ||
               (!analysis_.varies(node) && (!analysis_.is_sum(node) || v.op == code<op::State>))) {
      to_.copy(node);
    } else if (analysis_.goes_lane_by_lane(node)) {
      copy_lane_by_lane(node);
    } else if (from_.has(node, trait::call)) {
      copy_by_columns(node);
    } else if (v.op != code<op::Result>) {  // its call has made it
      const NodeId value = whole_strip(node);
      to_.copies[node] = value;
    }
  }

  /// Checks the first lane, and then the last or else the first that is outside.
  constexpr NodeId checked_lanes(const Vertex& v) {
    const NodeId index = v.in[op::CheckIndex::index];
    const NodeId extent = to_(v.in[op::CheckIndex::extent]);
    const NodeId first = compute<op::CheckIndex>(g_, to_(index), extent);
    const NodeId last =
        compute<op::Clamp>(g_, stepped(index, compute<op::Sub>(g_, lanes_, g_.one)), g_.integer(-1), extent);
    return compute<op::After>(g_, first, compute<op::CheckIndex>(g_, compute<op::After>(g_, last, first), extent));
  }

  /// An `Add`, `Sub` or `Or` that continues a sum takes the terms of all lanes.
  constexpr NodeId summed_over_lanes(NodeId node) {
    const Vertex& v = from_[node];
    const int rank = from_.rank_of(node);
    const NodeId term = broadcast(g_, operand(analysis_.sums().term_operand(v), node), shape_with_lanes(node));
    return update(g_, code<op::AddInto>, to_(analysis_.sums().sum_operand(v)), lifted(same_axes(rank), rank, false),
                  v.op == code<op::Sub> ? compute<op::Neg>(g_, term) : term);
  }

  constexpr NodeId whole_strip(NodeId node) {
    const Vertex& v = from_[node];
    const bool is_sum = analysis_.is_sum(node);
    if (from_.has(node, trait::elementwise)) {
      if (is_sum) return summed_over_lanes(node);
      return elementwise(g_, v.op, v.type, operand(v.in[0], node), operand(v.in[1], node), operand(v.in[2], node),
                         v.attribute);
    }
    if (from_.has(node, trait::update)) {
      const NodeId base = v.in[AnyUpdate::base];
      const NodeId value = v.in[AnyUpdate::value];
      return update(g_, v.op, is_sum ? to_(base) : spread(base), lifted_map(node, from_.rank_of(value), !is_sum),
                    spread(value));
    }
    switch (v.op) {
      case code<op::View>: {
        if (is_sum) return to_.copy(node);
        const NodeId base = v.in[op::View::base];
        const bool has_lanes = analysis_.varies(base);
        const NodeId strip = view(g_, has_lanes ? spread(base) : to_(base),
                                  lifted_map(node, from_.rank_of(node), has_lanes), shape_with_lanes(node));
        // A reshape stores the transposed rows, which an inner loop then reads along the lanes.
        const bool is_transposed = !has_lanes && v.shape != no_axes && analysis_.guesses_short_vectors();
        return is_transposed ? g_.make(code<op::Reshape>, v.type, g_[strip].shape, strip) : strip;
      }
      case code<op::Reshape>:
        return reshape(g_, spread(v.in[op::Reshape::base]), shape_with_lanes(node));
      case code<op::State>:
        return inner_state(node, false);
      case code<op::Stack>:
        return inner_stack(v);
      case code<op::MatMul>:
        return multiplied(node);
      default:
        refuse_unknown(v.op);
        return no_node;
    }
  }

  constexpr NodeId inner_state(NodeId state, bool is_in_registers) {
    const NodeId loop = g_.regions[g_.current].owner;
    const RegionId body = g_.enter(g_[loop].region);
    const NodeId initial = is_in_registers ? in_registers(initial_of(from_, state)) : spread(initial_of(from_, state));
    const NodeId shape = is_in_registers ? no_axes : shape_with_lanes(state);
    g_.current = body;
    return add_state(g_, loop, initial, shape);
  }

  constexpr NodeId inner_stack(const Vertex& v) {
    const NodeId loop = to_(v.in[op::Stack::loop]);
    const RegionId outside = g_.enter(g_.region_of(loop));
    const NodeId value = spread(v.in[op::Stack::value]);
    g_.current = outside;
    if (analysis_.has_lanes_last()) return stack_of(g_, loop, value, stack_with_lanes_last);
    return moved(stack_of(g_, loop, value, stack_with_lanes_first), 1, 0);
  }

  constexpr NodeId multiplied(NodeId node) {
    const Vertex& v = from_[node];
    const ProductSide left = left_side(v);
    const NodeId given = v.in[op::MatMul::right];
    const ProductSide right = from_.is<op::Pack>(given) ? packed_side(from_[given]) : right_side(v);
    const NodeId start = v.in[op::MatMul::addend];
    const NodeId addend = start == no_node || analysis_.is_sum(node) ? to_(start) : spread(start);
    if (analysis_.is_small_product(node)) return summed_products(node, left, right, addend);
    if (analysis_.is_sum_of_outer_products(node)) {
      const auto side = [&](ProductSide of) {
        return ProductSide{spread(of.value), shifted(of.outer), lane_axis_of(of.value)};
      };
      return product(g_, side(left), side(right), addend);
    }

    const ProductSide vector = analysis_.varies(left.value) ? left : right;
    const ProductSide matrix = analysis_.varies(left.value) ? right.of(to_(right.value)) : left.of(to_(left.value));
    const ProductSide vectors{spread(vector.value), lane_axis_of(vector.value), shifted(vector.inner)};
    return relabel(
        g_, analysis_.has_lanes_last() ? product(g_, matrix, vectors, addend) : product(g_, vectors, matrix, addend),
        shape_with_lanes(node));
  }

  /// A small product as a sum over rows, columns and depth, each step of which is a whole line of lanes.
  constexpr NodeId summed_products(NodeId node, ProductSide left, ProductSide right, NodeId addend) {
    const auto extent = [&](ProductSide side, int axis) { return to_(side_extent(from_, side, axis)); };
    const NodeId space =
        with_lanes(Shape{}.add(extent(left, left.outer)).add(extent(right, right.outer)).add(extent(left, left.inner)));
    const auto stretched = [&](ProductSide side, int outer) {
      IndexMap map;
      for (int a = 0; a < from_.rank_of(side.value); ++a) map.add(a == side.outer ? outer : 2, g_.zero);
      return view(g_, spread(side.value), lifted(map, 3, true), space);
    };
    IndexMap map;
    if (left.outer != ProductSide::absent) map.add(0, g_.zero);
    if (right.outer != ProductSide::absent) map.add(1, g_.zero);
    const NodeId start =
        addend != no_node ? addend : broadcast(g_, g_.constant(from_[node].type, 0), shape_with_lanes(node));
    const NodeId rows = stretched(left, 0);
    return update(g_, code<op::AddInto>, start, lifted(map, 3, !analysis_.is_sum(node)),
                  compute<op::Mul>(g_, rows, stretched(right, 1)));
  }

  /// One call for all lanes, which become further columns of its result.
  constexpr void copy_by_columns(NodeId call) {
    const Vertex& v = from_[call];
    const NodeId columns = from_.head(v.in[AnyCall::overwritten]);
    const int last = from_.rank_of(columns);
    const NodeId overwritten = g_.list({moved(spread(columns), lane_axis(last), last)});
    const NodeId copy = make_call(g_, v.op, overwritten, to_(v.in[AnyCall::read]), no_node);
    const NodeId result = moved(result_of_call(g_, copy, 0), last, lane_axis(last));
    to_.copies[result_of_call(from_, call, 0)] = result;
  }

  /// Checking an index again where it is used costs less than a loop of its own.
  [[nodiscard]] constexpr bool is_checked_at_use(NodeId value) const {
    return from_.is<op::CheckIndex>(value) && analysis_.spread(value) == Spread::any;
  }

  /// Adds `value`, or what it lists, if that is not the same in every lane. A check comes after its own operands.
  constexpr void note_changing(NodeId value, Nodes& found) const {
    for (; value != no_node && from_.is<op::List>(value); value = from_.tail(value))
      note_changing(from_.head(value), found);
    if ((!analysis_.varies(value) && !analysis_.is_sum(value)) || found.contains(value)) return;
    if (is_checked_at_use(value))
      for (const NodeId operand : from_[value].in) note_changing(operand, found);
    found.push(value);
  }

  constexpr void copy_lane_by_lane(NodeId node) {
    Nodes operands;
    for (const NodeId operand : from_[node].in) note_changing(operand, operands);
    Nodes before;
    for (const NodeId value : operands) {
      before.push(to_(value));
      const NodeId line = is_lanes(g_[to_(value)].type) ? spread(value) : to_(value);
      to_.copies[value] = line;
    }
    // A stack of small tensors would have its lanes first.
    const bool fills_columns = analysis_.has_lanes_last() && !analysis_.is_in_registers() && from_.is<op::View>(node) &&
                               from_[node].shape != no_axes && !analysis_.is_sum(node);
    const NodeId blank =
        fills_columns ? broadcast(g_, g_.constant(from_[node].type, 0), shape_with_lanes(node)) : no_node;
    const NodeId loop = open_loop(g_, lanes_, RegionKind::internal_loop);
    NodeId sum = fills_columns ? add_state(g_, loop, blank) : no_node;
    for (const NodeId value : operands) {
      if (analysis_.is_sum(value)) sum = add_state(g_, loop, to_(value));
      const NodeId own = analysis_.is_sum(value)    ? sum
                         : is_checked_at_use(value) ? to_.copy(value)
                                                    : in_lane(value, g_.counter_of(loop));
      to_.copies[value] = own;
    }
    NodeId next = to_.copy(node);
    if (fills_columns)
      next = update(g_, code<op::Write>, sum, same_axes(from_.rank_of(node)).add(IndexMap::fixed, g_.counter_of(loop)),
                    next);
    if (sum != no_node) set_next(g_, sum, next);
    close_loop(g_, loop);
    for (int k = 0; k < operands.size; ++k) to_.copies[operands[k]] = before[k];

    const auto collect = [&](NodeId value) {
      const NodeId lanes = moved(stack_of(g_, loop, to_(value)), 0, lane_axis_of(value));
      to_.copies[value] = lanes;
    };
    if (sum != no_node)
      to_.copies[node] = final_value(g_, sum);
    else if (!from_.has(node, trait::call))
      collect(node);
    else
      for (const Nodes results = results_of_call(from_, node); const NodeId result : results) collect(result);
  }

  Cloner& to_;
  Builder& g_;
  const Graph& from_;
  const LaneAnalysis& analysis_;
  NodeId lanes_;
  Registers registers_;
  WideSums wide_sums_;
  ByNode<bool> inner_sums_;  // empty if there are none
};

}  // namespace loopgrad::detail
