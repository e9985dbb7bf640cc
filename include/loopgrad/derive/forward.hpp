// Forward mode: the code is copied, with tangents computed beside each value, so nothing is kept.
#pragma once

#include <loopgrad/derive/activity.hpp>
#include <loopgrad/derive/structural_zeros.hpp>
#include <loopgrad/ir/cloner.hpp>

namespace loopgrad::detail {

/// What a rule's `forward` works with. Nodes are those of the function as it was written.
class Forward {
 public:
  Builder& g;
  const int directions;

  constexpr Forward(Builder& graph, const Nodes& outputs, const Nodes& inputs, int direction_count)
      : g(graph),
        directions(direction_count),
        cloner_(graph, outputs),
        active_(active_nodes(graph, cloner_.live, inputs, outputs)),
        tangents_(active_.size * direction_count) {}

  /// The copy of a value.
  constexpr NodeId primal(NodeId node) { return cloner_(node); }
  constexpr NodeId primal_shape(NodeId node) { return cloner_(g[node].shape); }
  constexpr IndexMap primal_map(NodeId node) { return cloner_.map(node); }

  [[nodiscard]] constexpr bool has_structural_zeros() const { return has_structural_zeros_; }
  [[nodiscard]] constexpr bool is_active(NodeId node) const { return active_[node]; }

  /// None stands for zeros.
  [[nodiscard]] constexpr NodeId tangent(NodeId node, int direction) const {
    return tangents_.items[(direction * active_.size) + node];
  }

  constexpr NodeId dense_tangent(NodeId node, int direction) {
    return tangent(node, direction) != no_node ? tangent(node, direction) : zeros(g, g[node].type, primal_shape(node));
  }

  /// A sum in which either side may be missing.
  constexpr NodeId plus(NodeId a, NodeId b) { return a == no_node ? b : b == no_node ? a : compute<op::Add>(g, a, b); }

  /// Says that the zeros of the tangents that have been set are structural.
  constexpr void mask_seeds(const Nodes& inputs) {
    has_structural_zeros_ = true;
    if (!needs_seed_masks(g, active_)) return;
    while (masks_.size < tangents_.size) masks_.push(no_node);
    for (const NodeId input : inputs)
      for (int direction = 0; direction < directions; ++direction)
        if (const NodeId seed = tangent(input, direction); g[seed].shape != no_axes)
          mask(input, direction) = seed_mask(g, seed);
  }

  // The rest is for constructs, which visit their own regions.

  constexpr Cloner& cloner() { return cloner_; }

  constexpr void set_tangent(NodeId node, int direction, NodeId value) {
    tangents_.items[(direction * active_.size) + node] = value;
  }

  /// Visits the nodes of `region` that are no older than `oldest`.
  constexpr void visit_region(RegionId region, NodeId oldest = no_node) {
    const Nodes nodes = cloner_.members(region);
    for (int k = nodes.size - 1; k >= 0; --k)
      if (nodes.items[k] >= oldest) visit(nodes.items[k]);
  }

  constexpr void visit(NodeId node) {
    const Vertex v = g.nodes.items[node];
    const Rule& rule = g.derivation.rules[v.op];
    if ((v.traits & trait::construct) != 0U) {
      g.site = v.site;
      rule.forward(*this, node, 0);
      return;
    }
    cloner_.copy(node);
    for (int direction = 0; direction < directions && active_.items[node] && v.type != Type::none; ++direction) {
      if (masks_.size > 0) pass_masks(node, v, direction);
      const NodeId value = rule.form == Rule::Form::structural     ? rule.forward(*this, node, direction)
                           : rule.form == Rule::Form::seen_through ? tangent(v.in[AnyWrapper::value], direction)
                                                                   : propagate(node, v, direction);
      tangents_.items[(direction * active_.size) + node] = value == no_node     ? no_node
                                                           : v.shape != no_axes ? relabel(g, value, primal_shape(node))
                                                           : g.is_number(value, 0) ? no_node
                                                                                   : value;
    }
  }

 private:
  /// Where a tangent is not structurally zero; none if that is not known.
  constexpr NodeId& mask(NodeId node, int direction) { return masks_[(direction * active_.size) + node]; }

  constexpr void pass_masks(NodeId node, const Vertex& v, int direction) {
    const NodeId first = mask(v.in[0], direction);
    if (v.op == code<op::View> && first != no_node && g[first].shape != no_axes)
      mask(node, direction) = view(g, first, primal_map(node), primal_shape(node));
    if ((v.traits & (trait::elementwise | trait::transparent)) == 0U) return;
    NodeId any = no_node;
    for (const NodeId operand : v.in) {
      if (tangent(operand, direction) == no_node) continue;
      const NodeId own = mask(operand, direction);
      if (own == no_node) return;
      any = any == no_node ? own : compute<op::Or>(g, any, own);
    }
    mask(node, direction) = any;
  }

  constexpr NodeId masked(NodeId term, const Vertex& v, NodeId operand, int direction) {
    return may_have_infinite_slope(g, v) || v.op == code<op::Mul> ? materialise(g, {term, mask(operand, direction)})
                                                                  : term;
  }

  constexpr NodeId propagate(NodeId node, const Vertex& v, int direction) {
    RuleInputs in{
        {cloner_(v.in[0]), cloner_(v.in[1]), cloner_(v.in[2])}, cloner_(node), no_node, v.attribute, v.type, true};
    NodeId sum = no_node;
    for (int position = 0; position < 3; ++position)
      if ((in.cotangent = tangent(v.in[position], direction)) != no_node) {
        const NodeId term = materialise(g, g.derivation.rules[v.op].partials[position](g, in));
        sum = plus(sum, masks_.size > 0 ? masked(term, v, v.in[position], direction) : term);
      }
    return sum;
  }

  Cloner cloner_;
  ByNode<bool> active_;
  Nodes tangents_;
  bool has_structural_zeros_ = false;
  Nodes masks_;  // empty unless the seeds have masks
};

}  // namespace loopgrad::detail
