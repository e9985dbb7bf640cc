// Decides which small tensors become scalars: those of the loops that run in registers, and those that a Jacobian's
// function computes just before.
#pragma once

#include <loopgrad/passes/register_loops.hpp>

namespace loopgrad::detail {

class ScalarChoice {
 public:
  constexpr ScalarChoice(const Graph& graph, const ByNode<bool>& live, const Nodes& loops)
      : g_(graph), loops_(loops), marks_(graph.nodes.size) {
    for (const NodeId loop : loops_) note_contents(LaneAnalysis(g_, live, loop, Holding::in_registers));
    for (NodeId node{1}; node < g_.nodes.size; ++node)
      if (live.items[node]) choose(node);
    for (const NodeId output : g_.outputs) marks_[output].is_read_whole = true;
  }

  [[nodiscard]] constexpr const Nodes& loops() const { return loops_; }

  /// Whether a node is computed element by element. It may be a scalar that is made from a split tensor.
  [[nodiscard]] constexpr bool is_split(NodeId node) const { return marks_.items[node].is_split; }

  /// Whether something needs the tensor all the same.
  [[nodiscard]] constexpr bool is_read_whole(NodeId node) const { return marks_.items[node].is_read_whole; }

  /// Whether a node depends on the row or column of a Jacobian that is being computed.
  [[nodiscard]] constexpr bool is_direction(NodeId node) const { return marks_.items[node].is_direction; }

  [[nodiscard]] constexpr bool updates_by_elements(NodeId node) const {
    constexpr Int most_updates = 9;
    const NodeId value = g_[node].in[AnyUpdate::value];
    return marks_[node].is_inside && is_split(value) && g_[value].shape != no_axes &&
           g_.static_size(g_[value].shape) <= most_updates && !is_gather(g_[node]);
  }

 private:
  struct Marks {
    bool is_inside;
    bool is_sum;
    bool is_direction;
    bool is_split;
    bool is_read_whole;
  };

  constexpr void note_contents(const LaneAnalysis& analysis) {
    const bool is_jacobian = kind_of_loop(g_, analysis.loop()) == RegionKind::directions;
    if (is_jacobian) prepared_.push(g_[analysis.loop()].region);
    for (const NodeId node : analysis.contents())
      marks_.items[node] = {true, analysis.is_sum(node), is_jacobian && analysis.varies(node), false, false};
    if (is_jacobian) return;
    // Under vmap, a Jacobian's loop is an inner one.
    for (const NodeId node : analysis.contents()) {
      const Vertex& v = g_.nodes.items[node];
      marks_.items[node].is_direction =
          g_.regions[v.region].kind == RegionKind::directions &&
          (v.op == code<op::Counter> || is_direction(v.in[0]) || is_direction(v.in[1]) || is_direction(v.in[2]));
    }
  }

  [[nodiscard]] constexpr bool has_constant_starts(const Vertex& v) const {
    return g_.is_static(v.in[op::View::starts]);
  }

  /// Outside a loop in registers, SIMD serves all but the shortest tensors better.
  [[nodiscard]] constexpr bool gains_outside(NodeId node) const {
    constexpr Int short_enough = 9;
    constexpr Int short_enough_if_costly = 3;
    const Vertex& v = g_[node];
    const Int size = g_.static_size(v.shape);
    if ((v.traits & trait::costly) != 0U) return size <= short_enough_if_costly;
    if (v.op == code<op::State>) return false;
    return size <= short_enough || is_split(v.in[0]) || is_split(v.in[1]) ||
           (g_.has(node, trait::update) && g_[v.in[AnyUpdate::value]].shape == no_axes);
  }

  [[nodiscard]] constexpr bool can_split(NodeId node) const {
    const Vertex& v = g_[node];
    if ((v.traits & trait::elementwise) != 0U) return (v.traits & (trait::throws | trait::pinned)) == 0U;
    if ((v.traits & trait::update) != 0U)
      return has_constant_starts(v) && is_few_scalars(g_, v.in[AnyUpdate::value]) && !is_gather(v);
    if (v.op == code<op::MatMul>) return is_product_of_few_scalars(g_, node);
    // A table that is changed at a varying place stays one.
    return v.op == code<op::State> && v.shape != no_axes && g_.static_size(g_[initial_of(g_, node)].shape) > 0 &&
           g_.static_size(g_[next_of(g_, node)].shape) > 0 &&
           (!g_.has(next_of(g_, node), trait::update) || has_constant_starts(g_[next_of(g_, node)]));
  }

  [[nodiscard]] constexpr bool should_split(NodeId node) const {
    const Vertex& v = g_[node];
    if (marks_.items[node].is_sum || v.type == Type::none || !is_few_scalars(g_, node)) return false;
    if (v.op == code<op::Final>) return is_split(v.in[op::Final::state]);
    if (v.op == code<op::View> || v.op == code<op::Reshape> || v.op == code<op::Identity>) {
      const NodeId base = v.in[op::View::base];
      return is_split(base) && g_[base].shape != no_axes && (v.op != code<op::View> || has_constant_starts(v));
    }
    return can_split(node) &&
           (marks_.items[node].is_inside || (left_outside_ > 0 && prepared_.contains(v.region) && gains_outside(node)));
  }

  [[nodiscard]] constexpr Int operations_of(const Vertex& v) const {
    const Int size = g_.static_size(v.shape);
    if (v.op == code<op::MatMul>) return 2 * size * g_[side_extent(g_, left_side(v), left_side(v).inner)].attribute;
    if ((v.traits & trait::update) != 0U) return g_.static_size(g_[v.in[AnyUpdate::value]].shape);
    return (v.traits & trait::elementwise) != 0U ? size : 0;
  }

  constexpr void choose(NodeId node) {
    const Vertex& v = g_.nodes.items[node];
    if (v.shape == no_axes && (v.traits & trait::elementwise) != 0U) {
      marks_.items[node].is_split =
          marks_.items[node].is_direction && (v.traits & (trait::throws | trait::pinned)) == 0U;
      return;
    }
    marks_.items[node].is_split = should_split(node);
    if (marks_.items[node].is_split && !marks_.items[node].is_inside) left_outside_ -= operations_of(v);
    if (marks_.items[node].is_split) return;
    for (int k = 0; k < 3; ++k)
      if (k != AnyUpdate::value || (v.traits & trait::update) == 0U || !updates_by_elements(node))
        marks_.items[v.in[k]].is_read_whole = true;
  }

  const Graph& g_;
  const Nodes& loops_;
  ByNode<Marks> marks_;
  Vector<RegionId> prepared_;  // the regions that hold a loop over directions
  Int left_outside_ = 1500;    // operations that may still be split there, which bounds the steps
};

}  // namespace loopgrad::detail
