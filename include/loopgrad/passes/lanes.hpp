// Copies a loop's body so that it works on a strip of trips.
#pragma once

#include <loopgrad/passes/lane_by_lane.hpp>
#include <loopgrad/passes/lane_products.hpp>
#include <loopgrad/passes/lane_sums.hpp>

namespace loopgrad::detail {

class LaneCopier {
 public:
  constexpr explicit LaneCopier(Strip& strip)
      : strip_(strip),
        to_(strip.to),
        g_(strip.g),
        from_(strip.from),
        analysis_(strip.analysis),
        wide_sums_(from_, analysis_) {}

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
               is_lanes(g_[to_(state)].type) ? strip_.in_registers(next)
               : analysis_.varies(state)     ? strip_.spread(next)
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

 private:
  [[nodiscard]] constexpr bool is_for_registers(NodeId node, const Vertex& v) const {
    return v.shape == no_axes && analysis_.is_in_registers() && analysis_.spread(node) == Spread::any &&
           strip_.registers.takes(v);
  }

  constexpr void copy_to_registers(NodeId node, const Vertex& v) {
    g_.site = v.site;
    const bool is_inner_sum = inner_sums_.size > 0 && inner_sums_[node];
    const NodeId value = v.op == code<op::State> ? inner_state(node, !is_inner_sum)
                         : is_inner_sum          ? added_to_inner_sum(v)
                                                 : strip_.registers.copy(v);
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
      sums.push(analysis_.varies(state) ? strip_.spread(initial_of(from_, state)) : to_(initial_of(from_, state)));
    const NodeId zero = strip_.registers.loaded(broadcast(g_, g_.number(Type::float32, 0), g_.list({strip_.count})));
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
                   ? update(g_, code<op::AddInto>, sums[k], same_axes(1), strip_.registers.stored(last, Type::float32))
                   : last);
      to_.copies[states[k]] = sums[k];
    }
    close_loop(g_, blocks);
  }

  constexpr NodeId copy_wide_sum(NodeId node, const Vertex& v) {
    if (v.op == code<op::AddInto>)
      return update(g_, v.op, to_(v.in[op::AddInto::base]), strip_.lifted_map(node, 0, true),
                    strip_.spread(v.in[op::AddInto::value]));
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
    const NodeId term = strip_.in_registers(v.in[is_left ? op::Add::right : op::Add::left]);
    const NodeId sum = strip_.spread(v.in[is_left ? op::Add::left : op::Add::right]);
    return update(g_, code<op::AddInto>, sum, same_axes(1),
                  strip_.registers.stored(
                      v.op == code<op::Sub> ? strip_.registers.operation(code<op::Neg>, term) : term, v.type));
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
      copy_lane_by_lane(strip_, node);
    } else if (from_.has(node, trait::call)) {
      copy_by_columns(strip_, node);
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
    const NodeId last = compute<op::Clamp>(g_, strip_.stepped(index, compute<op::Sub>(g_, strip_.count, g_.one)),
                                           g_.integer(-1), extent);
    return compute<op::After>(g_, first, compute<op::CheckIndex>(g_, compute<op::After>(g_, last, first), extent));
  }

  /// An `Add`, `Sub` or `Or` that continues a sum takes the terms of all lanes.
  constexpr NodeId summed_over_lanes(NodeId node) {
    const Vertex& v = from_[node];
    const int rank = from_.rank_of(node);
    const NodeId term =
        broadcast(g_, strip_.operand(analysis_.sums().term_operand(v), node), strip_.shape_with_lanes(node));
    return update(g_, code<op::AddInto>, to_(analysis_.sums().sum_operand(v)),
                  strip_.lifted(same_axes(rank), rank, false),
                  v.op == code<op::Sub> ? compute<op::Neg>(g_, term) : term);
  }

  /// A tensor that is made of scalars takes them all from registers, even those that are the same in every lane.
  constexpr NodeId updated_strip(NodeId node, bool is_sum) {
    const Vertex& v = from_[node];
    const NodeId base = v.in[AnyUpdate::base];
    const NodeId value = v.in[AnyUpdate::value];
    const bool is_element = analysis_.is_in_registers() && !is_sum && is_made_of_scalars(node);
    const bool remakes_base = is_element && !analysis_.varies(base) && is_made_of_scalars(base);
    const NodeId before = remakes_base ? updated_strip(base, false) : is_sum ? to_(base) : strip_.spread(base);
    const NodeId line = is_element && !analysis_.varies(value)
                            ? strip_.registers.stored(strip_.in_registers(value), v.type)
                            : strip_.spread(value);
    return update(g_, v.op, before, strip_.lifted_map(node, from_.rank_of(value), !is_sum), line);
  }

  [[nodiscard]] constexpr bool is_made_of_scalars(NodeId node) const {
    const Vertex& v = from_[node];
    return v.op == code<op::AddInto> && is_fresh(v) && v.type == analysis_.real_type() &&
           from_[v.in[op::AddInto::value]].shape == no_axes;
  }

  constexpr NodeId whole_strip(NodeId node) {
    const Vertex& v = from_[node];
    const bool is_sum = analysis_.is_sum(node);
    if (from_.has(node, trait::elementwise)) {
      if (is_sum) return summed_over_lanes(node);
      return elementwise(g_, v.op, v.type, strip_.operand(v.in[0], node), strip_.operand(v.in[1], node),
                         strip_.operand(v.in[2], node), v.attribute);
    }
    if (from_.has(node, trait::update)) return updated_strip(node, is_sum);
    switch (v.op) {
      case code<op::View>: {
        if (is_sum) return to_.copy(node);
        const NodeId base = v.in[op::View::base];
        const bool has_lanes = analysis_.varies(base);
        const NodeId strip =
            view(g_, has_lanes ? strip_.spread(base) : to_(base),
                 strip_.lifted_map(node, from_.rank_of(node), has_lanes), strip_.shape_with_lanes(node));
        // A reshape stores the transposed rows, which an inner loop then reads along the lanes.
        const bool is_transposed = !has_lanes && v.shape != no_axes && analysis_.guesses_short_vectors();
        return is_transposed ? g_.make(code<op::Reshape>, v.type, g_[strip].shape, strip) : strip;
      }
      case code<op::Reshape>:
        return reshape(g_, strip_.spread(v.in[op::Reshape::base]), strip_.shape_with_lanes(node));
      case code<op::State>:
        return inner_state(node, false);
      case code<op::Stack>:
        return inner_stack(v);
      case code<op::MatMul>:
        return product_in_lanes(strip_, node);
      default:
        refuse_unknown(v.op);
        return no_node;
    }
  }

  constexpr NodeId inner_state(NodeId state, bool is_in_registers) {
    const NodeId loop = g_.regions[g_.current].owner;
    const RegionId body = g_.enter(g_[loop].region);
    const NodeId initial =
        is_in_registers ? strip_.in_registers(initial_of(from_, state)) : strip_.spread(initial_of(from_, state));
    const NodeId shape = is_in_registers ? no_axes : strip_.shape_with_lanes(state);
    g_.current = body;
    return add_state(g_, loop, initial, shape);
  }

  constexpr NodeId inner_stack(const Vertex& v) {
    const NodeId loop = to_(v.in[op::Stack::loop]);
    const RegionId outside = g_.enter(g_.region_of(loop));
    const NodeId value = strip_.spread(v.in[op::Stack::value]);
    g_.current = outside;
    if (analysis_.has_lanes_last()) return stack_of(g_, loop, value, stack_with_lanes_last);
    return strip_.moved(stack_of(g_, loop, value, stack_with_lanes_first), 1, 0);
  }

  Strip& strip_;
  Cloner& to_;
  Builder& g_;
  const Graph& from_;
  const LaneAnalysis& analysis_;
  WideSums wide_sums_;
  ByNode<bool> inner_sums_;  // empty if there are none
};

}  // namespace loopgrad::detail
