// The forward sweep: the code is copied, with tangents computed beside each value, so nothing is kept.
#pragma once

#include <loopgrad/derive/activity.hpp>
#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/ir/cloner.hpp>

namespace loopgrad::detail {

class Forward : public Cloner {
 public:
  Vector<bool> active;
  int directions;

  constexpr Forward(Graph& graph, const Vector<Id>& outputs, const Vector<Id>& inputs, int direction_count)
      : Cloner(graph, outputs),
        active(active_nodes(graph, live, inputs, outputs)),
        directions(direction_count),
        tangents_(size * direction_count) {}

  constexpr Id primal(Id node) { return (*this)(node); }
  constexpr Id primal_shape(Id node) { return (*this)(g[node].shape); }
  constexpr IndexMap primal_map(Id node) { return unpack_map(g, primal(g[node].second), g[node].attribute); }

  /// 0 stands for zeros.
  constexpr Id& tangent(Id node, int direction) { return tangents_.items[(direction * size) + node]; }

  constexpr Id dense_tangent(Id node, int direction) {
    return tangent(node, direction) != 0 ? tangent(node, direction) : zeros(g, g[node].type, primal_shape(node));
  }

  /// A sum in which either side may be missing.
  constexpr Id plus(Id a, Id b) { return a == 0 || b == 0 ? a + b : compute<op::Add>(g, a, b); }

  /// Visits the nodes of `region` that are no older than `oldest`.
  constexpr void sweep(int region, Id oldest = 0) {
    const Vector<Id> nodes = members(region);
    for (int k = nodes.size - 1; k >= 0; --k)
      if (nodes.items[k] >= oldest) visit(nodes.items[k]);
  }

  constexpr void visit(Id node) {
    const Vertex v = g.nodes.items[node];
    if (v.op == code<op::While> || v.op == code<op::Cond>)
      return static_cast<void>(g.rules[v.op].forward(*this, node, 0));
    copy(node);
    for (int direction = 0; direction < directions && active.items[node] && v.type != Type::none; ++direction) {
      const Id value = g.rules[v.op].form == Rule::Form::elementwise ? propagate(node, v, direction)
                       : v.op == code<op::Identity>                  ? tangent(v.first, direction)
                                                                     : g.rules[v.op].forward(*this, node, direction);
      tangent(node, direction) = value == 0              ? 0
                                 : v.shape != 0          ? relabel(g, value, primal_shape(node))
                                 : g.is_number(value, 0) ? 0
                                                         : value;
    }
  }

 private:
  constexpr Id propagate(Id node, const Vertex& v, int direction) {
    RuleInputs in{{primal(v.first), primal(v.second), primal(v.third)}, primal(node), 0, v.attribute, v.type, true};
    const Id operands[] = {v.first, v.second, v.third};
    Id sum = 0;
    for (int position = 0; position < 3; ++position)
      if ((in.cotangent = tangent(operands[position], direction)) != 0)
        sum = plus(sum, materialise(g, g.rules[v.op].partial(g, in, position)));
    return sum;
  }

  Vector<Id> tangents_;
};

}  // namespace loopgrad::detail
