// Decides whether a loop gains from running a strip of trips at once, and how each node would do so. If its trips are
// not independent, the part of its body that needs no state may still run so, ahead of the rest.
#pragma once

#include <loopgrad/ir/products.hpp>
#include <loopgrad/passes/independence.hpp>
#include <loopgrad/runtime/simd/lanes.hpp>

namespace loopgrad::detail {

/// How a value differs between the trips of a strip, which are its lanes.
enum class Spread : unsigned char {
  same,
  rising,   // an integer that is 1 more in each lane
  falling,  // or 1 less
  any,
};

/// Where the scalars of a strip are: in memory, as lines of up to 128, or each in one SIMD register.
enum class Holding : unsigned char { in_strips, in_registers };

constexpr Holding holding_of(const Graph& g, NodeId loop) {
  return g[loop].in[op::While::settings] == held_in_registers ? Holding::in_registers : Holding::in_strips;
}

class LaneAnalysis {
 public:
  /// With fewer trips than this, the plain loop is faster.
  static constexpr Int fewest_trips = 8;

  static constexpr Int fewest_trips_in_registers = 3;

  /// Each stored value of a strip is a kernel of its own, which takes long to compile.
  static constexpr int most_nodes_in_strips = 500;

  constexpr LaneAnalysis(const Graph& graph, const ByNode<bool>& live, NodeId loop, Holding holding)
      : g_(graph),
        loop_(loop),
        independence_(graph, live.items),
        live_(live),
        spreads_(graph.nodes.size),
        is_in_registers_(holding == Holding::in_registers) {
    const NodeId count = g_[loop].in[op::While::count];
    const Int fewest = is_in_registers_ ? fewest_trips_in_registers : fewest_trips;
    if (!is_counted(g_, loop) || (g_.is<op::Constant>(count) && g_[count].attribute < fewest)) return;
    for (const Nodes all = results(); const NodeId result : all)
      if (is_ragged_stack(g_[result])) return;
    contents_ = independence_.contents(loop);
    gains_ = independence_.holds(loop, contents_) ? gains_as_a_whole() : !is_in_registers_ && gains_ahead();
  }

  [[nodiscard]] constexpr NodeId loop() const { return loop_; }
  [[nodiscard]] constexpr bool gains() const { return gains_; }

  [[nodiscard]] constexpr bool is_in_registers() const { return is_in_registers_; }

  /// What the registers hold.
  [[nodiscard]] constexpr Type real_type() const { return real_type_; }

  /// The nodes that run on whole strips.
  [[nodiscard]] constexpr const Nodes& contents() const { return contents_; }

  /// Whether there are others, which run trip by trip.
  [[nodiscard]] constexpr bool is_split() const { return is_split_; }

  /// Where tensors are small, the lanes are their last axis and so fill SIMD batches. Otherwise they are the first.
  [[nodiscard]] constexpr bool has_lanes_last() const { return has_lanes_last_; }

  /// Whether the lanes are last on the guess that vectors of a run-time length are short, which must then be tested.
  [[nodiscard]] constexpr bool guesses_short_vectors() const { return guesses_short_vectors_; }

  [[nodiscard]] constexpr Spread spread(NodeId node) const { return spreads_.items[node]; }
  [[nodiscard]] constexpr bool varies(NodeId node) const { return spreads_.items[node] != Spread::same; }
  [[nodiscard]] constexpr bool is_stepping(NodeId node) const { return varies(node) && spread(node) != Spread::any; }
  [[nodiscard]] constexpr bool is_sum(NodeId node) const { return independence_.is_sum(node); }
  [[nodiscard]] constexpr const Independence& sums() const { return independence_; }

  [[nodiscard]] constexpr bool has_inner_loop() const {
    const RegionId body = g_.region_of(loop_);
    for (RegionId region{body + 1}; region < g_.regions.size && !is_split_; ++region)
      if (g_.is_loop(region) && live_[g_.regions[region].owner] && g_.encloses(body, region)) return true;
    return false;
  }

  [[nodiscard]] constexpr Nodes results() const { return results_of(g_, live_, loop_); }

  /// Whether a node has no rule for whole strips, and runs in a loop over the lanes.
  [[nodiscard]] constexpr bool goes_lane_by_lane(NodeId node) const {
    const Vertex& v = g_[node];
    if (g_.has(node, trait::call)) return !g_.has(node, trait::by_columns) || list_varies(v.in[AnyCall::read]);
    if (g_.has(node, trait::throws)) return !is_stepping(node);
    if (v.op == code<op::After>) return varies(v.in[op::After::guard]);
    if (v.op == code<op::MatMul>)
      return !is_matrix_times_lanes(node) && !is_sum_of_outer_products(node) && !is_small_product(node);
    if (v.op != code<op::View> && !g_.has(node, trait::update)) return false;
    const IndexMap map = map_of(g_, node);
    bool has_rule = !varies(map.guard) && !(is_sum(node) && map.gather);
    for (int a = 0; a < map.rank; ++a)
      has_rule = has_rule && (!varies(map.start[a]) || (is_stepping(map.start[a]) && map.driver[a] == IndexMap::fixed));
    return !has_rule;
  }

  /// One operand is a vector in each lane and the other the same for all, which makes one matrix product.
  [[nodiscard]] constexpr bool is_matrix_times_lanes(NodeId node) const {
    const ProductSide left = left_side(g_[node]);
    const ProductSide right = right_side(g_[node]);
    return varies(left.value) != varies(right.value) &&
           (varies(left.value) ? left : right).outer == ProductSide::absent && !is_sum(node) && !is_small_product(node);
  }

  [[nodiscard]] constexpr bool is_sum_of_outer_products(NodeId node) const {
    return is_sum(node) && left_side(g_[node]).inner == ProductSide::absent &&
           right_side(g_[node]).inner == ProductSide::absent;
  }

  [[nodiscard]] constexpr bool is_small_product(NodeId node) const {
    return has_lanes_last_ && is_small(g_[node].in[op::MatMul::left]) && is_small(g_[node].in[op::MatMul::right]);
  }

 private:
  static constexpr bool is_ragged_stack(const Vertex& v) {
    return v.op == code<op::Stack> && v.attribute == ragged_stack;
  }

  constexpr bool gains_as_a_whole() {
    constexpr int least_benefit = 4;
    if (contents_.size > most_nodes_in_strips && !is_in_registers_) return false;
    bool has_stack = false;
    for (const Nodes outputs = results(); const NodeId result : outputs)
      has_stack = has_stack || g_.is<op::Stack>(result);
    spreads_[g_.counter_of(loop_)] = !has_stack && counts_down(contents_) ? Spread::falling : Spread::rising;
    update_spreads();
    while (has_stale_state()) update_spreads();
    for (int k = 0; k < contents_.size; ++k) {
      const NodeId node = contents_.items[k];
      const Vertex& v = g_.nodes.items[node];
      if (v.shape == no_axes && (v.traits & trait::elementwise) != 0U) {
        if (v.type > real_type_ && spreads_.items[node] != Spread::same) real_type_ = v.type;
      } else if (!is_supported(node) || (is_in_registers_ && v.shape != no_axes && varies(node) && !is_small(node))) {
        return false;
      }
    }
    return is_in_registers_ || benefit() >= least_benefit;
  }

  constexpr void update_spreads() {
    const NodeId counter = g_.counter_of(loop_);
    for (int k = 0; k < contents_.size; ++k)
      if (const NodeId node = contents_.items[k]; node != counter) spreads_.items[node] = spread_of(node);
  }

  /// What a later trip of an inner loop gets may change what its states are.
  [[nodiscard]] constexpr bool has_stale_state() const {
    for (const NodeId node : independence_.looking_ahead())
      if (spread_of(node) != spread(node)) return true;
    return false;
  }

  constexpr bool gains_ahead() {
    // What is computed ahead must be stored and loaded again.
    constexpr int least_benefit = 16;
    independence_.forget();
    is_split_ = true;
    contents_.size = 0;
    Nodes body;
    bool is_promising = false;
    for (NodeId node = g_.regions[g_.region_of(loop_)].last; node != no_node; node = g_.nodes.items[node].previous)
      if (live_.items[node]) {
        body.push(node);
        is_promising =
            is_promising || is_costly_function(g_.nodes.items[node]) || g_.nodes.items[node].op == code<op::MatMul>;
      }
    if (!is_promising) return false;

    const NodeId counter = g_.counter_of(loop_);
    spreads_[counter] = counts_down(body) ? Spread::falling : Spread::rising;
    ByNode<bool> waits(g_.nodes.size);
    for (int k = body.size - 1; k >= 0; --k) {
      const NodeId node = body.items[k];
      const Vertex& v = g_.nodes.items[node];
      waits.items[node] = (v.traits & trait::construct) != 0U || v.op == code<op::State> ||
                          g_.reads_marked(v, waits.items) || g_.lists_marked(v.shape, waits.items);
      if (waits.items[node]) continue;
      if (node != counter) spreads_[node] = spread_of(node);
      waits[node] = !is_supported(node);
      if (waits[node])
        spreads_[node] = Spread::same;
      else
        contents_.push(node);
    }
    return contents_.size <= most_nodes_in_strips && benefit() >= least_benefit;
  }

  static constexpr bool is_costly_function(const Vertex& v) {
    return (v.traits & trait::costly) != 0U && (v.traits & trait::elementwise) != 0U;
  }

  /// A backward loop counts down from its last trip, so its lanes are best laid out in the other order.
  [[nodiscard]] constexpr bool counts_down(const Nodes& nodes) const {
    for (int k = 0; k < nodes.size; ++k)
      if (g_.nodes.items[nodes.items[k]].op == code<op::Sub> && is_undone_trip(g_, nodes[k], loop_)) return true;
    return false;
  }

  constexpr int benefit() {
    for (const NodeId node : contents_) has_lanes_last_ = has_lanes_last_ && (!varies(node) || is_small(node));
    guesses_short_vectors_ = !has_lanes_last_ && is_over_pairs_of_vectors();
    has_lanes_last_ = has_lanes_last_ || guesses_short_vectors_;
    int sum = 0;
    for (const NodeId node : contents_) sum += benefit_of(node) * (varies_in(g_, node, loop_) ? 1 : 4);
    return sum;
  }

  /// An inner loop repays the transposing of a strip's vectors.
  [[nodiscard]] constexpr bool is_over_pairs_of_vectors() const {
    bool has_partners = false;
    for (const NodeId node : contents_) {
      const Vertex& v = g_[node];
      if (v.op == code<op::While> && !is_internal(g_, node)) return false;
      has_partners = has_partners || v.op == code<op::While>;
      if (!varies(node)) continue;
      const bool is_vector =
          g_.rank_of(node) == 1 && !g_.is_static(v.shape) && g_[g_.head(v.shape)].region < g_.region_of(loop_);
      if (v.op == code<op::MatMul> || g_.has(node, trait::call) || !(is_vector || is_small(node))) return false;
    }
    return has_partners;
  }

  [[nodiscard]] constexpr bool is_small(NodeId node) const {
    const Int most_elements = is_in_registers_ ? 512 : 16;
    // The stack of an inner loop is only ever read by rows.
    const Int size = g_.static_size(g_[g_.is<op::Stack>(node) ? g_[node].in[op::Stack::value] : node].shape);
    return size >= 0 && size <= most_elements;
  }

  [[nodiscard]] constexpr bool list_varies(NodeId list) const { return g_.lists_marked(list, spreads_.items); }

  [[nodiscard]] constexpr Spread spread_of(NodeId node) const {
    const Vertex& v = g_.nodes.items[node];
    if (independence_.is_sum(node) || (v.traits & trait::construct) != 0U) return Spread::same;
    if (v.op == code<op::Identity>) return spread(v.in[op::Identity::value]);
    if (v.shape == no_axes && v.type == Type::int64) {
      const Spread left = spread(v.in[op::Add::left]);
      const Spread right = spread(v.in[op::Add::right]);
      if ((v.op == code<op::Add> || v.op == code<op::Sub> || v.op == code<op::CheckIndex>) && right == Spread::same)
        return left;
      if (v.op == code<op::Add> && left == Spread::same) return right;
      if (v.op == code<op::Sub> && left == Spread::same && right != Spread::any)
        return right == Spread::rising ? Spread::falling : Spread::rising;
    }
    return g_.reads_marked(v, spreads_.items) ? Spread::any : Spread::same;
  }

  [[nodiscard]] constexpr bool has_room_for_lanes(NodeId node) const {
    if (!g_.has(node, trait::call)) return g_.rank_of(node) < max_rank - 2;
    for (NodeId rest = g_[node].in [AnyCall::overwritten]; rest != no_node; rest = g_.tail(rest))
      if (!has_room_for_lanes(g_.head(rest))) return false;
    return true;
  }

  [[nodiscard]] constexpr bool is_supported(NodeId node) const {
    const Vertex& v = g_[node];
    if (v.op == code<op::While>) return is_counted(g_, node) && !varies(v.in[op::While::count]);
    if ((v.traits & trait::construct) != 0U || is_ragged_stack(v) || list_varies(v.shape)) return false;
    // Each lane would have a sparse table of its own, stored whole.
    const bool is_sparse =
        (v.traits & trait::wrapper) != 0U || (v.op == code<op::AddInto> && is_gather(v) && !is_small(node));
    return !varies(node) || (v.op != code<op::Pack> && !is_sparse && has_room_for_lanes(node));
  }

  [[nodiscard]] constexpr bool takes_batches(const Vertex& v) const {
    return v.op == code<op::Apply> ? g_.functions[static_cast<int>(v.attribute)]->takes_batches
                                   : (v.traits & trait::lane_wise) == 0U;
  }

  [[nodiscard]] constexpr int benefit_of(NodeId node) const {
    constexpr int of_a_costly_function = 8;
    constexpr int of_a_matrix_product = 30;
    const Vertex& v = g_[node];
    if ((!varies(node) && !is_sum(node)) || is_stepping(node) || v.op == code<op::CheckIndex>) return 0;
    // A tensor that one trip would change in place is copied whole in each lane.
    if (goes_lane_by_lane(node))
      return g_.has(node, trait::update) && !is_sum(node) && !is_small(node) ? -of_a_matrix_product : -2;
    if (v.op == code<op::MatMul>)
      return is_small_product(node) ? 2 : is_matrix_times_lanes(node) ? of_a_matrix_product : 0;
    if (!g_.has(node, trait::elementwise) || !is_real(v.type) || !takes_batches(v)) return 0;
    // Large tensors already fill the SIMD lanes.
    if (!has_lanes_last_ && v.shape != no_axes) return -1;
    return g_.has(node, trait::costly) ? of_a_costly_function : is_split_ ? 0 : 1;
  }

  const Graph& g_;
  NodeId loop_;
  Independence independence_;
  const ByNode<bool>& live_;
  ByNode<Spread> spreads_;
  Nodes contents_;
  bool is_in_registers_;
  Type real_type_ = Type::float32;
  bool is_split_ = false;
  bool has_lanes_last_ = true;
  bool guesses_short_vectors_ = false;
  bool gains_ = false;
};

}  // namespace loopgrad::detail
