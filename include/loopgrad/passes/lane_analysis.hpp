// Decides whether a loop gains from running a block of trips at once, and how each node would do so. If its trips are
// not independent, the part of its body that needs no state may still run so, ahead of the rest.
#pragma once

#include <loopgrad/ir/products.hpp>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/passes/independence.hpp>

namespace loopgrad::detail {

/// How a value differs between the trips of a block, which are its lanes.
enum class Spread : unsigned char {
  same,
  rising,   // an integer that is 1 more in each lane
  falling,  // or 1 less
  any,
};

class LaneAnalysis {
 public:
  /// With fewer trips than this, the plain loop is faster.
  static constexpr Int fewest_trips = 8;

  const Graph& g;
  const Id loop;
  Vector<Id> contents;     // the nodes that run on whole blocks
  bool is_split = false;   // the others then run trip by trip
  bool lanes_last = true;  // where tensors are small, the lanes are their last axis and so fill SIMD batches
  bool gains = false;

  constexpr LaneAnalysis(const Graph& graph, const bool* live, Id analysed)
      : g(graph), loop(analysed), independence_(graph, live), live_(live), spreads_(graph.nodes.size) {
    const Vertex& v = g[loop];
    if (v.second != 0 || v.first == 0 || (g.is<op::Constant>(v.first) && g[v.first].attribute < fewest_trips)) return;
    for (const Vector<Id> all = results(); const Id outcome : all)
      if (g.is<op::Stack>(outcome) && g[outcome].attribute == ragged_stack) return;
    gains = independence_.holds(loop) ? gains_as_a_whole() : gains_ahead();
  }

  [[nodiscard]] constexpr Spread spread(Id node) const { return spreads_.items[node]; }
  [[nodiscard]] constexpr bool varies(Id node) const { return spreads_.items[node] != Spread::same; }
  [[nodiscard]] constexpr bool is_stepping(Id node) const { return varies(node) && spread(node) != Spread::any; }
  [[nodiscard]] constexpr bool is_sum(Id node) const { return independence_.is_sum(node); }

  [[nodiscard]] constexpr bool has_inner_loop() const {
    for (const Id node : contents)
      if (g.is<op::While>(node)) return true;
    return false;
  }

  [[nodiscard]] constexpr Vector<Id> results() const { return results_of(g, live_, loop); }

  /// Whether a node has no rule for whole blocks, and runs in a loop over the lanes.
  [[nodiscard]] constexpr bool goes_lane_by_lane(Id node) const {
    const Vertex& v = g[node];
    if (has_trait(v.op, trait::throws | trait::routine)) return !is_stepping(node);
    if (v.op == code<op::After>) return varies(v.second);
    if (v.op == code<op::MatMul>)
      return !is_matrix_times_lanes(node) && !is_sum_of_outer_products(node) && !is_small_product(node);
    if (v.op != code<op::View> && !has_trait(v.op, trait::update)) return false;
    const IndexMap map = map_of(g, node);
    bool has_rule = !varies(map.guard) && !(is_sum(node) && map.gather);
    for (int a = 0; a < map.rank; ++a)
      has_rule = has_rule && (!varies(map.start[a]) || (is_stepping(map.start[a]) && map.driver[a] == IndexMap::fixed));
    return !has_rule;
  }

  /// One operand is a vector in each lane and the other the same for all, which makes one matrix product.
  [[nodiscard]] constexpr bool is_matrix_times_lanes(Id node) const {
    const Vertex& v = g[node];
    const ProductSide side = varies(v.first) ? left_side(v) : right_side(v);
    return varies(v.first) != varies(v.second) && side.outer == ProductSide::absent && !is_sum(node) &&
           !is_small_product(node);
  }

  [[nodiscard]] constexpr bool is_sum_of_outer_products(Id node) const {
    return is_sum(node) && left_side(g[node]).inner == ProductSide::absent &&
           right_side(g[node]).inner == ProductSide::absent;
  }

  [[nodiscard]] constexpr bool is_small_product(Id node) const {
    return lanes_last && is_small(g[node].first) && is_small(g[node].second);
  }

 private:
  // Each stored value of a block is a kernel of its own, which takes long to compile.
  static constexpr int most_nodes = 500;

  constexpr bool gains_as_a_whole() {
    const Vector<Id> all = independence_.contents(loop);
    if (all.size > most_nodes) return false;
    contents.append(all.items, all.size);
    bool has_stack = false;
    for (const Vector<Id> outcomes = results(); const Id outcome : outcomes)
      has_stack = has_stack || g.is<op::Stack>(outcome);
    spreads_[counter_of(g, loop)] = counts_down() && !has_stack ? Spread::falling : Spread::rising;
    for (bool changed = true; changed;) {
      changed = false;
      for (const Id node : contents)
        if (const Spread found = spread_of(node); node != counter_of(g, loop) && found != spread(node))
          spreads_[node] = found, changed = true;
    }
    for (const Id node : contents)
      if (!is_supported(node)) return false;
    return merit() > 3;
  }

  constexpr bool gains_ahead() {
    // What is computed ahead must be stored and loaded again.
    constexpr int least_merit = 16;
    independence_.forget();
    is_split = true;
    Vector<Id> body;
    bool is_promising = false;
    for (Id node = g.regions[region_of(g, loop)].last; node != 0; node = g[node].previous)
      if (live_[node])
        body.push(node), is_promising = is_promising || has_trait(g[node].op, trait::costly) || g.is<op::MatMul>(node);
    if (!is_promising) return false;
    contents.append(body.items, body.size);
    spreads_[counter_of(g, loop)] = counts_down() ? Spread::falling : Spread::rising;
    contents.size = 0;
    Vector<bool> waits(g.nodes.size);
    const auto list_waits = [&](Id list) {
      for (; list != 0 && g.is<op::List>(list); list = g[list].second)
        if (waits[g[list].first]) return true;
      return false;
    };
    for (int k = body.size - 1; k >= 0; --k) {
      const Id node = body[k];
      const Vertex& v = g[node];
      if (node != counter_of(g, loop)) spreads_[node] = spread_of(node);
      waits[node] = v.type == Type::none || v.op == code<op::State> || waits[v.first] || waits[v.second] ||
                    waits[v.third] || list_waits(v.second) || list_waits(v.shape) || !is_supported(node);
      waits[node] ? void(spreads_[node] = Spread::same) : void(contents.push(node));
    }
    return contents.size <= most_nodes && merit() >= least_merit;
  }

  /// A backward loop counts down from its last trip, so its lanes are best laid out in the other order.
  [[nodiscard]] constexpr bool counts_down() const {
    for (const Id node : contents)
      if (g.is<op::Sub>(node) && g[node].second == counter_of(g, loop) && is_last_trip(g, g[node].first, g[loop].first))
        return true;
    return false;
  }

  constexpr int merit() {
    for (const Id node : contents) lanes_last = lanes_last && (!varies(node) || is_small(node));
    int total = 0;
    for (const Id node : contents) total += merit_of(node) * (g[node].region == region_of(g, loop) ? 1 : 4);
    return total;
  }

  [[nodiscard]] constexpr bool is_small(Id node) const {
    constexpr Int small = 16;
    // The stack of an inner loop is only ever read by rows.
    const Int size = g.static_size(g.is<op::Stack>(node) ? g[g[node].second].shape : g[node].shape);
    return size >= 0 && size <= small;
  }

  [[nodiscard]] constexpr bool list_varies(Id list) const {
    for (; list != 0 && g.is<op::List>(list); list = g[list].second)
      if (varies(g[list].first)) return true;
    return false;
  }

  [[nodiscard]] constexpr Spread spread_of(Id node) const {
    const Vertex& v = g[node];
    const Spread first = spread(v.first);
    const Spread second = spread(v.second);
    if (is_sum(node) || v.type == Type::none) return Spread::same;
    if (v.op == code<op::Identity>) return first;
    if (v.shape == 0 && v.type == Type::int64) {
      if ((v.op == code<op::Add> || v.op == code<op::Sub> || v.op == code<op::CheckIndex>) && second == Spread::same)
        return first;
      if (v.op == code<op::Add> && first == Spread::same) return second;
      if (v.op == code<op::Sub> && first == Spread::same && second != Spread::any)
        return second == Spread::rising ? Spread::falling : Spread::rising;
    }
    return varies(v.first) || varies(v.second) || varies(v.third) || list_varies(v.second) ? Spread::any : Spread::same;
  }

  [[nodiscard]] constexpr bool is_supported(Id node) const {
    const Vertex& v = g[node];
    if (v.op == code<op::While>) return v.second == 0 && !varies(v.first);
    return v.op != code<op::Cond> && !(v.op == code<op::Pack> && varies(node)) && !list_varies(v.shape) &&
           !(v.op == code<op::Stack> && v.attribute == ragged_stack) &&
           (!varies(node) || g.shape_of(node).rank < max_rank - 2);
  }

  [[nodiscard]] constexpr int merit_of(Id node) const {
    constexpr int of_a_costly_function = 8;
    constexpr int of_a_matrix_product = 30;
    const Vertex& v = g[node];
    if ((!varies(node) && !is_sum(node)) || is_stepping(node)) return 0;
    // A tensor that one trip would change in place is copied whole in each lane.
    if (goes_lane_by_lane(node))
      return has_trait(v.op, trait::update) && !is_sum(node) && !is_small(node) ? -of_a_matrix_product : -2;
    if (v.op == code<op::MatMul>)
      return is_small_product(node) ? 2 : is_matrix_times_lanes(node) ? of_a_matrix_product : 0;
    if (!has_trait(v.op, trait::elementwise) || !is_real(v.type) || has_trait(v.op, trait::lane_wise)) return 0;
    // Large tensors already fill the SIMD lanes.
    if (!lanes_last && v.shape != 0) return -1;
    return has_trait(v.op, trait::costly) ? of_a_costly_function : is_split ? 0 : 1;
  }

  Independence independence_;
  const bool* live_;
  Vector<Spread> spreads_;
};

}  // namespace loopgrad::detail
