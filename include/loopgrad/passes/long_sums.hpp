// Finds the sums of floats that an independent loop carries through so many additions that they must spill.
#pragma once

#include <algorithm>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/passes/independence.hpp>
#include <loopgrad/passes/uses.hpp>
#include <loopgrad/runtime/simd/totals.hpp>

namespace loopgrad::detail {

/// A product adds to its result about once for this many steps of its inner extent, or less often.
inline constexpr Int steps_an_addition = 16;

/// Follows one sum of a loop from its next value back to its state, through inner loops and branches.
class LongSumFinder {
 public:
  constexpr LongSumFinder(const Graph& graph, const Independence& independence, NodeId sum)
      : g_(graph), independence_(independence), sum_(sum) {}

  /// Sets `long_sum` and `additions` where the additions are to be counted.
  constexpr void mark(ByNode<Use>& uses) {
    if (!follow_loop(sum_, 1) || total_ <= most_additions) return;
    // Additions to parts count apart from each other, though they may meet the same element.
    int parts = 0;
    for (const Counted& counted : counted_) parts += g_.is<op::AddInto>(counted.node) ? 1 : 0;
    for (const Counted& counted : counted_) {
      const int sharers = g_.is<op::AddInto>(counted.node) ? std::min(parts, 4) : 1;
      uses[counted.node].long_sum = sum_;
      uses[counted.node].additions += sharers * static_cast<int>(counted.additions);
    }
  }

 private:
  struct Counted {
    NodeId node;  // a state, at the end of each trip; or a product or an addition to a part, just after it
    Int additions;
  };

  static constexpr Int many = most_additions + 1;

  /// `count` times an extent, or `many` if that may be more.
  [[nodiscard]] constexpr Int times(Int count, NodeId extent) const {
    if (!g_.is<op::Constant>(extent) || g_[extent].attribute > many) return many;
    return count * g_[extent].attribute > many ? many : count * g_[extent].attribute;
  }

  /// Whether each trip continues `state`. The loop itself runs `repeats` times.
  constexpr bool follow_loop(NodeId state, Int repeats) {
    const RegionId body = g_[state].region;
    counted_.push({state, 0});
    return follow(next_of(g_, state), body, state, times(repeats, g_[g_.parent_of(state)].in[op::While::count])) ==
           state;
  }

  /// The value of the sum at the start of `region`; or none if an addition may be thrown away, which a spill would
  /// keep.
  constexpr NodeId follow(NodeId node, RegionId region, NodeId state, Int repeats) {
    while (node != no_node && !g_.is<op::State>(node) && g_.encloses(region, g_[node].region))
      node = step_back(node, state, repeats);
    return g_.resolved(node);
  }

  constexpr NodeId step_back(NodeId node, NodeId state, Int repeats) {
    const Vertex& v = g_[node];
    switch (v.op) {
      case code<op::Final>:
        return follow_loop(v.in[op::Final::state], repeats) ? initial_of(g_, v.in[op::Final::state]) : no_node;
      case code<op::Merge>: {
        const NodeId cond = v.in[op::Merge::cond];
        const NodeId before = follow(v.in[op::Merge::if_true], g_.region_of(cond), state, repeats);
        return before == follow(v.in[op::Merge::if_false], g_.else_of(cond), state, repeats) ? before : no_node;
      }
      case code<op::Add>:
      case code<op::Sub>:
        count(state, 1, repeats);
        return independence_.sum_operand(v);
      case code<op::MatMul>: {
        const NodeId steps = side_extent(g_, left_side(v), left_side(v).inner);
        count(node, g_.is<op::Constant>(steps) ? std::min(1 + (g_[steps].attribute / steps_an_addition), many) : many,
              repeats);
        return v.in[op::MatMul::addend];
      }
      case code<op::AddInto>:
        if (meets_new_elements(node)) return v.in[op::AddInto::base];
        if (runs_down_the_table(node))
          count(sum_, additions_of(node), times(1, g_[g_.parent_of(sum_)].in[op::While::count]));
        else
          count(covers_all(node) ? state : node, additions_of(node), repeats);
        return v.in[op::AddInto::base];
      case code<op::View>:
        return v.in[op::View::base];
      case code<op::Identity>:
        return v.in[op::Identity::value];
      default:
        return no_node;
    }
  }

  constexpr void count(NodeId node, Int additions, Int repeats) {
    counted_.push({node, additions});
    total_ += additions * repeats;
  }

  /// To each element that it meets. A sum of everything is formed apart, and added once.
  [[nodiscard]] constexpr Int additions_of(NodeId update) const {
    const IndexMap map = map_of(g_, update);
    const Shape space = g_.shape_of(g_[update].in[AnyUpdate::value]);
    if (space.rank == 1 && !map.drives(0)) return 2;
    Int additions = 1;
    for (int axis = 0; axis < space.rank; ++axis)
      if (!map.drives(axis)) additions = times(additions, space[axis]);
    return additions;
  }

  /// Whether spilling the whole sum costs no more than some repeats of `update` do.
  [[nodiscard]] constexpr bool covers_all(NodeId update) const {
    const Int size = g_.static_size(g_[update].shape);
    return (size >= 0 && size <= most_additions) || spans_axes_from(update, 0);
  }

  /// Whether `update` meets every index of the axes from `first` on.
  [[nodiscard]] constexpr bool spans_axes_from(NodeId update, int first) const {
    const IndexMap map = map_of(g_, update);
    const Shape whole = g_.shape_of(update);
    const Shape space = g_.shape_of(g_[update].in[AnyUpdate::value]);
    for (int a = first; a < map.rank; ++a) {
      if (map.driver[a] == IndexMap::fixed || space[map.driver[a]] != whole[a]) return false;
      for (int before = 0; before < a; ++before)
        if (map.driver[before] == map.driver[a]) return false;
    }
    return true;
  }

  /// Whether one inner loop takes `update` to each row once, which covers about all of the sum in each outer trip.
  [[nodiscard]] constexpr bool runs_down_the_table(NodeId update) const {
    constexpr Int widest_row = 4;
    if (g_[sum_].attribute == column_for_each_lane) return true;
    const Region& inner = g_.regions[g_[update].region];
    if (inner.counter == no_node || inner.parent != g_[sum_].region || g_[update].shape == no_axes) return false;
    const IndexMap map = map_of(g_, update);
    const Int row_size = g_.static_size(g_.tail(g_[update].shape));
    const bool has_as_many_rows = g_[inner.owner].in[op::While::count] == g_.extent(update, 0) ||
                                  (is_internal(g_, inner.owner) && g_.is<op::CheckSame>(map.guard));
    const bool covers_row = (row_size > 0 && row_size <= widest_row) || spans_axes_from(update, 1);
    return map.start[0] == inner.counter && map.driver[0] == IndexMap::fixed && covers_row && has_as_many_rows &&
           !is_gather(g_[update]);
  }

  /// Whether the place of `update` moves on with each loop around it, as in the gradient of the rows that vmap maps.
  [[nodiscard]] constexpr bool meets_new_elements(NodeId update) const {
    const IndexMap map = map_of(g_, update);
    for (RegionId region = g_[update].region; g_.encloses(g_[sum_].region, region);
         region = g_.regions[region].parent) {
      bool moves = !g_.is_loop(region);
      for (int a = 0; a < map.rank && !moves; ++a) moves = steps_with(map.start[a], g_.regions[region].counter);
      if (!moves) return false;
    }
    return true;
  }

  [[nodiscard]] constexpr bool steps_with(NodeId index, NodeId counter, int depth = 8) const {
    const Vertex& v = g_[index];
    if (index <= counter || depth == 0) return index == counter;
    if (v.op == code<op::Add> || v.op == code<op::Sub> || v.op == code<op::Mul>)
      return steps_with(v.in[op::Add::left], counter, depth - 1) ||
             steps_with(v.in[op::Add::right], counter, depth - 1);
    const bool is_same_number = v.op == code<op::Identity> || v.op == code<op::After> || v.op == code<op::CheckIndex> ||
                                v.op == code<op::CheckSlice>;
    return is_same_number && steps_with(v.in[0], counter, depth - 1);
  }

  const Graph& g_;
  const Independence& independence_;
  NodeId sum_;
  Table<Counted> counted_;
  Int total_ = 0;
};

/// Outer loops must come first, since a sum belongs to the outermost independent loop that carries it.
constexpr void find_long_sums(const Graph& g, const Schedule& schedule, ByNode<Use>& uses, NodeId loop) {
  const TableItems<Links>& links = schedule.links.items;
  Nodes sums;
  for (NodeId state = links[loop].states; state != no_node; state = links[state].next)
    if (g[state].type == Type::float32 && uses[state].long_sum == no_node && !uses[state].is_by_rows) sums.push(state);
  if (sums.size == 0) return;
  Independence independence(g, schedule.live.items);
  if (!independence.holds(loop)) return;
  for (const NodeId sum : sums) LongSumFinder(g, independence, sum).mark(uses);
}

}  // namespace loopgrad::detail
