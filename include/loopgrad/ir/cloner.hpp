// Copies nodes and whole regions, within a graph or into another.
#pragma once

#include <loopgrad/ir/calls.hpp>
#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

/// Copies what `roots` need. Nodes that are made later are left alone.
class Cloner {
 public:
  Builder& g;
  const Graph& from;
  const ByNode<bool> live;
  ByNode<NodeId> copies;        // none where a node stands for itself
  bool is_recomputing = false;  // the copies run as well as the originals, and so print nothing

  /// Within one graph.
  constexpr Cloner(Builder& graph, const Nodes& roots)
      : g(graph), from(graph), live(live_nodes(graph, roots)), copies(graph.nodes.size) {}

  /// From another graph, whose outputs are the roots.
  constexpr Cloner(Builder& graph, const Graph& source)
      : g(graph), from(source), live(live_nodes(source)), copies(source.nodes.size), is_from_other_(true) {}

  /// What stands for `node` now.
  constexpr NodeId operator()(NodeId node) {
    return copies.items[node] != no_node || node == no_node ? copies.items[node] : uncopied(node);
  }

  /// The live nodes of a region, last first.
  [[nodiscard]] constexpr Nodes members(RegionId region) const {
    Nodes found;
    const TableItems<Vertex>& nodes = from.nodes.items;
    for (NodeId node = from.regions[region].last; node != no_node; node = nodes[node].previous)
      if (node < live.size && (live.items[node] || nodes[node].op == code<op::Counter>)) found.push(node);
    return found;
  }

  /// The live states of a loop, in order.
  [[nodiscard]] constexpr Nodes states(NodeId loop) const {
    Nodes found;
    const Nodes body = members(from.region_of(loop));
    for (int k = body.size - 1; k >= 0; --k)
      if (from.nodes.items[body.items[k]].op == code<op::State>) found.push(body[k]);
    return found;
  }

  constexpr void copy_region(RegionId region) {
    const Nodes nodes = members(region);
    for (int k = nodes.size - 1; k >= 0; --k) copy(nodes.items[k]);
  }

  /// Runs a body once in the current region, on whatever its state, counter and parameters now stand for.
  constexpr void inline_region(RegionId region) {
    const Nodes nodes = members(region);
    for (int k = nodes.size - 1; k >= 0; --k)
      if (const Opcode operation = from[nodes[k]].op;
          operation != code<op::State> && operation != code<op::Counter> && operation != code<op::Parameter>)
        copy(nodes[k]);
  }

  constexpr NodeId copy(NodeId node) {
    const Vertex& v = from.nodes.items[node];
    g.site = v.site;
    if ((v.traits & trait::elementwise) == 0U) return copies.items[node] = copy_structure(node, v);
    return copies.items[node] =
               elementwise(g, v.op, v.type, (*this)(v.in[0]), v.in[1] == no_node ? no_node : (*this)(v.in[1]),
                           v.in[2] == no_node ? no_node : (*this)(v.in[2]), v.attribute);
  }

  constexpr NodeId begin_loop(NodeId node) {
    const NodeId settings = (*this)(from[node].in[op::While::settings]);
    const NodeId count = (*this)(from[node].in[op::While::count]);
    const NodeId loop = open_loop(g, count, kind_of_loop(from, node));
    g.edit(loop).in[op::While::settings] = settings;
    return copies[node] = loop;
  }

  constexpr NodeId end_loop(NodeId node) {
    for (const Nodes all = states(node); const NodeId state : all)
      set_next(g, copies[state], (*this)(next_of(from, state)));
    return close_copy(node);
  }

  /// Ends the copy of a loop whose states have their next values.
  constexpr NodeId close_copy(NodeId node) {
    const NodeId test = (*this)(from[node].in[op::While::test]);
    g.edit(copies[node]).in[op::While::test] = test;
    close_loop(g, copies[node]);
    return copies[node];
  }

  /// Copies a construct, and leaves each of its regions to `copy_inner(region)`.
  template <class CopyInner>
  constexpr NodeId copy_construct(NodeId node, const CopyInner& copy_inner) {
    Cloner& to = *this;
    const Vertex v = from[node];
    g.site = v.site;
    switch (v.op) {
      case code<op::While>:
        begin_loop(node);
        copy_inner(from.region_of(node));
        return end_loop(node);
      case code<op::Cond>: {
        const NodeId cond = open_cond(g, to(v.in[op::Cond::test]));
        copy_inner(from.region_of(node));
        open_else(g, cond);
        copy_inner(from.else_of(node));
        close_cond(g, cond);
        return copies[node] = cond;
      }
      case code<op::Custom>: {
        const RegionId rule = open_rule(g);
        copy_inner(from.region_of(node));
        return copies[node] = close_rule(g, rule, to(v.in[op::Custom::arguments]), to(v.in[op::Custom::outputs]),
                                         to(v.in[op::Custom::gradients]));
      }
      default:
        refuse_unknown(v.op);
        return no_node;
    }
  }

  /// The map of a view or an update, with the copies of its starts.
  constexpr IndexMap map(NodeId node) {
    const NodeId starts = (*this)(from[node].in[op::View::starts]);
    return unpack_map(g, starts, from[node].attribute);
  }

  /// Makes the results of `copy` stand for those of `call`.
  constexpr NodeId follow_call(NodeId call, NodeId copy) {
    const Nodes results = results_of_call(from, call);
    for (int k = 0; k < results.size; ++k) copies[results[k]] = result_of_call(g, copy, k);
    return copy;
  }

 private:
  constexpr NodeId uncopied(NodeId node) {
    const Vertex& v = from.nodes.items[node];
    if (v.op == code<op::List>) return copy_list(node);
    return v.op == code<op::Constant> && is_from_other_ ? copies.items[node] = g.constant(v.type, v.attribute) : node;
  }

  /// What the elements stand for may change, so only a list of constants is remembered.
  constexpr NodeId copy_list(NodeId list) {
    if (from.is_static(list) && !is_from_other_) return list;
    Nodes items = from.elements(list);
    for (int k = 0; k < items.size; ++k) items.items[k] = (*this)(items.items[k]);
    const NodeId copy = g.list(items);
    if (from.is_static(list)) copies[list] = copy;
    return copy;
  }

  /// A custom gradient's rule runs only as a copy.
  [[nodiscard]] constexpr bool is_in_rule(RegionId region) const {
    while (region != root_region && from.regions[region].kind != RegionKind::rule) region = from.regions[region].parent;
    return region != root_region;
  }

  constexpr NodeId copy_structure(NodeId node, const Vertex& v) {
    Cloner& to = *this;
    switch (v.op) {
      case code<op::Identity>:
        return to(v.in[op::Identity::value]);
      case code<op::Printed>:
        return is_recomputing && !is_in_rule(v.region) ? to(v.in[op::Printed::value]) : copy_by_form(node, v);
      case code<op::Counter>:
        return g.regions[g.current].counter;
      case code<op::State>:
        return add_state(g, g.regions[g.current].owner, to(v.in[op::State::initial]), to(v.shape), v.attribute);
      case code<op::Final>:
        return final_value(g, to(v.in[op::Final::state]));
      case code<op::Trips>:
        return trips(g, to(v.in[op::Trips::loop]));
      case code<op::Stack>:
        return stack_with_shape(g, to(v.in[op::Stack::loop]), to(v.in[op::Stack::value]), to(v.shape), v.attribute);
      case code<op::Merge>:
        return merge(g, to(v.in[op::Merge::cond]), to(v.in[op::Merge::if_true]), to(v.in[op::Merge::if_false]));
      case code<op::Result>:
        return result_of_call(g, to(v.in[op::Result::call]), static_cast<int>(v.attribute));
      case code<op::Zeros>:
      case code<op::Parameter>:
        return g.unique(v.op, v.type, to(v.shape), no_node, no_node, no_node, v.attribute);
      case code<op::View>:
        return view(g, to(v.in[op::View::base]), map(node), to(v.shape));
      case code<op::Reshape>: {
        const NodeId base = to(v.in[op::Reshape::base]);
        return reshape(g, g.is_optimising() ? without_broadcast(g, base) : base, to(v.shape));
      }
      case code<op::MatMul>:
        return placed_product(g, left_side(v).of(to(v.in[op::MatMul::left])),
                              right_side(v).of(to(v.in[op::MatMul::right])), to(v.in[op::MatMul::addend]), to(v.shape));
      default:
        return copy_by_form(node, v);
    }
  }

  constexpr NodeId copy_by_form(NodeId node, const Vertex& v) {
    Cloner& to = *this;
    if ((v.traits & trait::construct) != 0U)
      return copy_construct(node, [this](RegionId inner) { copy_region(inner); });
    if ((v.traits & trait::call) != 0U)
      return follow_call(node, make_call(g, v.op, to(v.in[0]), to(v.in[1]), to(v.in[2])));
    const NodeId made = g.make(v.op, v.type, to(v.shape), to(v.in[0]), to(v.in[1]), to(v.in[2]), v.attribute);
    return (v.traits & trait::update) != 0U ? g.overwriting(to(v.in[AnyUpdate::base]), made) : made;
  }

  bool is_from_other_ = false;
};

}  // namespace loopgrad::detail
