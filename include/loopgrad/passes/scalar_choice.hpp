// Decides which small tensors become scalars: those of the loops that run in registers, and those that a Jacobian's
// function computes just before.
#pragma once

#include <loopgrad/passes/register_loops.hpp>

namespace loopgrad::detail {

class ScalarChoice {
 public:
  constexpr ScalarChoice(const Graph& graph, const ByNode<bool>& live, const RegisterLoops& found)
      : g_(graph), loops_(found.loops), roles_(found.roles.items) {
    for (const NodeId loop : loops_)
      if (kind_of_loop(g_, loop) == RegionKind::directions) prepared_.push(g_[loop].region);
    for (int k = 1; k < g_.nodes.size; ++k)
      if (live.items[k]) choose(NodeId{k});
    for (const NodeId output : g_.outputs) is_read_whole_[output] = true;
  }

  [[nodiscard]] constexpr const Nodes& loops() const { return loops_; }

  /// Whether a node is computed element by element. It may be a scalar that is made from a split tensor.
  [[nodiscard]] constexpr bool is_split(NodeId node) const { return is_split_.items[node]; }

  /// Whether something needs the tensor all the same.
  [[nodiscard]] constexpr bool is_read_whole(NodeId node) const { return is_read_whole_.items[node]; }

  /// Whether a node depends on the row or column of a Jacobian that is being computed.
  [[nodiscard]] constexpr bool is_direction(NodeId node) const { return roles_[node] == RegisterRole::direction; }

  [[nodiscard]] constexpr bool updates_by_elements(NodeId node) const {
    constexpr Int most_updates = 9;
    const NodeId value = g_[node].in[AnyUpdate::value];
    return is_inside(node) && is_split(value) && g_[value].shape != no_axes &&
           g_.static_size(g_[value].shape) <= most_updates && !is_gather(g_[node]);
  }

 private:
  [[nodiscard]] constexpr bool is_inside(NodeId node) const { return roles_[node] != RegisterRole::outside; }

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
    if (roles_[node] == RegisterRole::sum || v.type == Type::none || !is_few_scalars(g_, node)) return false;
    if (v.op == code<op::Final>) return is_split(v.in[op::Final::state]);
    if (v.op == code<op::View> || v.op == code<op::Reshape> || v.op == code<op::Identity>) {
      const NodeId base = v.in[op::View::base];
      return is_split(base) && g_[base].shape != no_axes && (v.op != code<op::View> || has_constant_starts(v));
    }
    return can_split(node) &&
           (is_inside(node) || (left_outside_ > 0 && prepared_.contains(v.region) && gains_outside(node)));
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
      is_split_.items[node] =
          roles_[node] == RegisterRole::direction && (v.traits & (trait::throws | trait::pinned)) == 0U;
      return;
    }
    is_split_.items[node] = should_split(node);
    if (is_split_.items[node] && !is_inside(node)) left_outside_ -= operations_of(v);
    if (is_split_.items[node]) return;
    for (int k = 0; k < 3; ++k)
      if (k != AnyUpdate::value || (v.traits & trait::update) == 0U || !updates_by_elements(node))
        is_read_whole_.items[v.in[k]] = true;
  }

  const Graph& g_;
  const Nodes& loops_;
  const TableItems<RegisterRole>& roles_;
  ByNode<bool> is_split_;
  ByNode<bool> is_read_whole_;
  Table<RegionId> prepared_;  // the regions that hold a loop over directions
  Int left_outside_ = 1500;   // operations that may still be split there, which bounds the steps
};

}  // namespace loopgrad::detail
