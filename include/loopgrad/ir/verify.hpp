// Checks the invariants of a graph. The tests run it after every pass.
#pragma once

#include <loopgrad/ir/calls.hpp>
#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

enum class Invariant : unsigned char {
  holds,
  traits_are_those_of_the_operation,
  operands_are_as_listed,
  operands_come_first,
  operands_are_in_sight,
  node_is_in_its_region,
  types_agree,
  shapes_agree,
  extents_are_integer_scalars,
};

/// The first node that breaks an invariant.
struct Violation {
  Invariant invariant = Invariant::holds;
  Opcode operation = code<op::List>;
  NodeId node = no_node;
};

class Verifier {
 public:
  constexpr explicit Verifier(const Graph& graph)
      : g_(graph), live_(live_nodes(graph, graph.outputs)), is_placed_(graph.nodes.size) {}

  constexpr Violation run() {
    visit_region(root_region);
    for (int k = 1; k < live_.size; ++k)
      if (live_.items[k] && !is_placed_.items[k] && !is_unplaced(g_.nodes.items[k]))
        fail(Invariant::node_is_in_its_region, NodeId{k});
    for (const NodeId output : g_.outputs)
      expect(g_[output].region == root_region, Invariant::operands_are_in_sight, output);
    return found_;
  }

 private:
  static constexpr bool is_unplaced(const Vertex& v) { return v.op == code<op::List> || v.op == code<op::Constant>; }

  static constexpr int operand_count(Opcode operation) {
    const char* names = operations[operation].operands;
    int count = *names == '\0' ? 0 : 1;
    for (; *names != '\0'; ++names) count += *names == ',' ? 1 : 0;
    return count;
  }

  constexpr void fail(Invariant invariant, NodeId node) {
    if (found_.invariant == Invariant::holds) found_ = {invariant, g_[node].op, node};
  }

  constexpr void expect(bool holds, Invariant invariant, NodeId node) {
    if (!holds) fail(invariant, node);
  }

  constexpr void visit_region(RegionId region) {
    const Nodes members = g_.members(region);
    for (int k = members.size - 1; k >= 0; --k)
      if (const NodeId node = members.items[k]; live_.items[node]) {
        const Vertex& v = g_.nodes.items[node];
        if (v.region != region) fail(Invariant::node_is_in_its_region, node);
        if (!is_plain_arithmetic(v)) visit(node);
        is_placed_.items[node] = true;
      }
  }

  /// Most nodes of a long program pass here, in few steps.
  [[nodiscard]] constexpr bool is_plain_arithmetic(const Vertex& v) const {
    const Vertex& a = g_.nodes.items[v.in[0]];
    const Vertex& b = g_.nodes.items[v.in[1]];
    return (v.op == code<op::Add> || v.op == code<op::Mul>) && v.traits == op::Add::traits && v.in[2] == no_node &&
           v.region == root_region && a.region == root_region && b.region == root_region && a.type == v.type &&
           b.type == v.type && v.shape == no_axes && a.shape == no_axes && b.shape == no_axes &&
           is_placed_.items[v.in[0]] && is_placed_.items[v.in[1]];
  }

  constexpr void visit(NodeId node) {
    const Vertex& v = g_[node];
    expect(v.traits == operations[v.op].traits && !g_.has(node, trait::statement),
           Invariant::traits_are_those_of_the_operation, node);
    check_operand_count(node, v);
    for (NodeId rest = v.shape; rest != no_axes; rest = g_.tail(rest))
      expect(g_[g_.head(rest)].type == Type::int64 && g_[g_.head(rest)].shape == no_axes,
             Invariant::extents_are_integer_scalars, node);
    if (g_.has(node, trait::construct)) return visit_construct(node, v);
    if (!g_.has(node, trait::projection)) check_use(v.shape, node, v.region);
    for (int k = 0; k < 3; ++k) {
      if (v.op == code<op::State> && k == op::State::next) continue;
      check_use(v.in[k], node, region_that_sees(v, k));
    }
    check_types_and_shapes(node, v);
  }

  constexpr void visit_construct(NodeId node, const Vertex& v) {
    const RegionId region = g_.region_of(node);
    expect(g_.regions[region].owner == node && g_.regions[region].parent == v.region, Invariant::node_is_in_its_region,
           node);
    check_use(v.in[0], node, v.region);
    if (v.op == code<op::While>) is_placed_[g_.counter_of(node)] = true;
    visit_region(region);
    if (v.op == code<op::Cond>) {
      expect(is_scalar(v.in[op::Cond::test], Type::boolean), Invariant::types_agree, node);
      visit_region(g_.else_of(node));
    } else if (v.op == code<op::While>) {
      check_loop(node, v);
    } else if (v.op != code<op::Custom>) {
      refuse_unknown(v.op);
    }
  }

  constexpr void check_loop(NodeId loop, const Vertex& v) {
    const NodeId count = v.in[op::While::count];
    const NodeId test = v.in[op::While::test];
    expect(count != no_node || test != no_node, Invariant::operands_are_as_listed, loop);
    expect(count == no_node || is_scalar(count, Type::int64), Invariant::types_agree, loop);
    expect(test == no_node || (g_.is<op::State>(test) && is_scalar(test, Type::boolean)), Invariant::types_agree, loop);
    for (const Nodes members = g_.members(g_.region_of(loop)); const NodeId state : members)
      if (live_.items[state] && g_.nodes.items[state].op == code<op::State>)
        check_use(next_of(g_, state), state, g_[state].region);
  }

  /// The results of a construct read values from inside it, and a state's initial value is from before its loop.
  [[nodiscard]] constexpr RegionId region_that_sees(const Vertex& v, int position) const {
    if (v.op == code<op::State>) return g_.regions[v.region].parent;
    if ((v.traits & trait::projection) == 0U || position == AnyProjection::producer || v.op == code<op::CustomResult>)
      return v.region;
    const NodeId construct = v.in[AnyProjection::producer];
    return v.op == code<op::Merge> && position == op::Merge::if_false ? g_.else_of(construct) : g_.region_of(construct);
  }

  constexpr void check_use(NodeId operand, NodeId user, RegionId from) {
    const Vertex& v = g_.nodes.items[operand];
    if (operand == no_node || v.op == code<op::Constant>) return;
    if (v.op == code<op::List>) {
      check_use(v.in[op::List::head], user, from);
      return check_use(v.in[op::List::tail], user, from);
    }
    if (!is_placed_.items[operand]) fail(Invariant::operands_come_first, user);
    if (v.region != from && !g_.encloses(v.region, from)) fail(Invariant::operands_are_in_sight, user);
  }

  constexpr void check_operand_count(NodeId node, const Vertex& v) {
    const int listed = operand_count(v.op);
    if (g_.has(node, trait::call)) {
      int count = 0;
      for (const NodeId list : v.in) count += g_.elements(list).size;
      // What only derivatives read may have been dropped. A tag that lists none takes any number.
      const bool fits = listed == 0 || count == listed || (count < listed && v.in[AnyCall::differentiated] == no_node);
      return expect(fits && v.in[AnyCall::overwritten] != no_node, Invariant::operands_are_as_listed, node);
    }
    const bool needs_all = g_.has(node, trait::elementwise | trait::update) && v.op != code<op::Apply>;
    for (int k = 0; k < 3; ++k)
      expect(k < listed ? !needs_all || v.in[k] != no_node : v.in[k] == no_node, Invariant::operands_are_as_listed,
             node);
  }

  [[nodiscard]] constexpr bool is_scalar(NodeId node, Type type) const {
    return g_[node].type == type && g_[node].shape == no_axes;
  }

  constexpr void check_alike(NodeId node, NodeId other) {
    expect(g_[other].type == g_[node].type, Invariant::types_agree, node);
    expect(may_be_equal(g_[node].shape, g_[other].shape), Invariant::shapes_agree, node);
  }

  /// Extents that are different nodes may still be equal at run time.
  [[nodiscard]] constexpr bool may_be_equal(NodeId shape, NodeId other) const {
    for (; shape != other; other = g_.tail(other)) {
      if (shape == no_axes || other == no_axes) return false;
      shape = g_.tail(shape);
    }
    return true;
  }

  constexpr void check_in_lanes(NodeId node, const Vertex& v) {
    for (int k = 0; k < 3 && v.in[k] != no_node; ++k)
      expect(is_scalar(v.in[k], v.type) || is_scalar(v.in[k], element_of_lanes(v.type)), Invariant::types_agree, node);
  }

  constexpr void check_elementwise(NodeId node, const Vertex& v) {
    if (is_lanes(v.type)) return check_in_lanes(node, v);
    const bool changes_type = g_.has(node, trait::predicate | trait::typed | trait::throws);
    for (int k = 0; k < 3 && v.in[k] != no_node; ++k) {
      const Vertex& operand = g_[v.in[k]];
      expect(operand.shape == no_axes || may_be_equal(v.shape, operand.shape), Invariant::shapes_agree, node);
      const bool is_test = v.op == code<op::Where> && k == op::Where::test;
      const bool is_guard = v.op == code<op::After> && k == op::After::guard;
      expect(changes_type || is_guard || operand.type == (is_test ? Type::boolean : v.type), Invariant::types_agree,
             node);
    }
    expect(!g_.has(node, trait::predicate) || v.type == Type::boolean, Invariant::types_agree, node);
  }

  constexpr void check_map(NodeId node, NodeId base, NodeId space) {
    const IndexMap map = map_of(g_, node);
    expect(g_[base].type == g_[node].type, Invariant::types_agree, node);
    expect(map.rank == g_.rank_of(base), Invariant::shapes_agree, node);
    for (int axis = 0; axis < map.rank; ++axis) {
      expect(map.driver[axis] < g_.rank_of(space), Invariant::shapes_agree, node);
      expect(is_scalar(map.start[axis], Type::int64), Invariant::extents_are_integer_scalars, node);
    }
  }

  constexpr void check_types_and_shapes(NodeId node, const Vertex& v) {
    if (g_.has(node, trait::elementwise)) return check_elementwise(node, v);
    if (g_.has(node, trait::wrapper | trait::transparent)) return check_alike(node, v.in[AnyWrapper::value]);
    if (g_.has(node, trait::call)) return expect(v.type == Type::none, Invariant::types_agree, node);
    if (g_.has(node, trait::update)) {
      check_alike(node, v.in[AnyUpdate::base]);
      expect(g_[v.in[AnyUpdate::value]].type == v.type, Invariant::types_agree, node);
      return check_map(node, v.in[AnyUpdate::base], v.in[AnyUpdate::value]);
    }
    switch (v.op) {
      case code<op::View>:
        return check_map(node, v.in[op::View::base], node);
      case code<op::Reshape>:
      case code<op::Pack>:
        return expect(g_[v.in[0]].type == v.type, Invariant::types_agree, node);
      case code<op::MatMul>:
        expect(g_[v.in[op::MatMul::left]].type == v.type && g_[v.in[op::MatMul::right]].type == v.type,
               Invariant::types_agree, node);
        return expect(g_.rank_of(node) == (left_side(v).outer < 0 ? 0 : 1) + (right_side(v).outer < 0 ? 0 : 1),
                      Invariant::shapes_agree, node);
      case code<op::Result>:
        return check_alike(node, operand_of(g_, v.in[op::Result::call], static_cast<int>(v.attribute)));
      case code<op::State>:
        check_alike(node, v.in[op::State::initial]);
        return check_alike(node, v.in[op::State::next]);
      case code<op::Final>:
        return check_alike(node, v.in[op::Final::state]);
      case code<op::Merge>:
        check_alike(node, v.in[op::Merge::if_true]);
        return check_alike(node, v.in[op::Merge::if_false]);
      case code<op::CustomResult>:
        return check_alike(node, v.in[op::CustomResult::output]);
      case code<op::Stack>:
        return expect(g_[v.in[op::Stack::value]].type == v.type, Invariant::types_agree, node);
      case code<op::ToLanes>:
        return expect(is_lanes(v.type) && g_.rank_of(v.in[op::ToLanes::line]) == 1, Invariant::types_agree, node);
      case code<op::FromLanes>:
        return expect(is_lanes(g_[v.in[op::FromLanes::lanes]].type) && g_.rank_of(node) == 1, Invariant::types_agree,
                      node);
      case code<op::Counter>:
      case code<op::Trips>:
        return expect(is_scalar(node, Type::int64), Invariant::types_agree, node);
      case code<op::Input>:
      case code<op::Iota>:
      case code<op::Parameter>:
      case code<op::Table>:
      case code<op::Zeros>:
        return expect(v.type != Type::none, Invariant::types_agree, node);
      default:
        return refuse_unknown(v.op);
    }
  }

  const Graph& g_;
  const ByNode<bool> live_;
  ByNode<bool> is_placed_;
  Violation found_;
};

constexpr Violation verify(const Graph& g) { return Verifier(g).run(); }

}  // namespace loopgrad::detail
