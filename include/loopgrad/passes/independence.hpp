// Finds loops whose trips are independent: all that one hands to the next is sums, which it only adds to. The sum of
// bools is `Or`, which is how a gradient's mask is carried.
#pragma once

#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

class Independence {
 public:
  /// `live` has an entry for each node that it is asked about.
  constexpr Independence(const Graph& graph, const TableItems<bool>& live)
      : g_(graph), live_(live), sums_(graph.nodes.size) {}

  /// The live nodes of a loop and of all that is nested in it, in the order in which they run.
  [[nodiscard]] constexpr Nodes contents(NodeId loop) const {
    Nodes found;
    collect(g_.region_of(loop), found);
    return found;
  }

  /// Whether `loop` is independent. Until the next call, `is_sum` then tells which of its nodes are running sums.
  constexpr bool holds(NodeId loop) {
    forget();
    if (!is_counted(g_, loop)) return false;
    const Nodes all = contents(loop);
    return holds(loop, all);
  }

  /// The same for a counted loop, given its contents, where nothing has been marked yet.
  constexpr bool holds(NodeId loop, const Nodes& all) {
    const RegionId body = g_.region_of(loop);
    for (int k = 0; k < all.size; ++k)
      if (!mark(all.items[k], body)) return false;
    for (const NodeId node : looking_ahead_)
      if (g_.is<op::State>(node) ? sums_[node] != sums_[next_of(g_, node)] : is_sum(g_[node].in[op::While::test]))
        return false;
    for (NodeId node = g_.regions[g_[loop].region].last; node != loop; node = g_.nodes.items[node].previous)
      if (const Vertex& v = g_.nodes.items[node];
          v.op == code<op::Stack> && live_[node] && v.in[op::Stack::loop] == loop && is_sum(v.in[op::Stack::value]))
        return false;
    return true;
  }

  constexpr void forget() {
    sums_ = ByNode<NodeId>(sums_.size);
    looking_ahead_.size = 0;
  }

  /// The states and loops among the contents, whose next values and tests come after them.
  [[nodiscard]] constexpr const Nodes& looking_ahead() const { return looking_ahead_; }

  [[nodiscard]] constexpr bool is_sum(NodeId node) const { return sums_.items[node] != no_node; }

  /// The state of the loop that a sum is a later value of, or none.
  [[nodiscard]] constexpr NodeId state_of(NodeId node) const { return sums_.items[node]; }

  /// Of an `Add`, `Sub` or `Or` that continues a sum: the operand that is the sum, and the other.
  [[nodiscard]] constexpr NodeId sum_operand(const Vertex& v) const {
    return v.in[is_sum(v.in[op::Add::left]) ? op::Add::left : op::Add::right];
  }
  [[nodiscard]] constexpr NodeId term_operand(const Vertex& v) const {
    return v.in[is_sum(v.in[op::Add::left]) ? op::Add::right : op::Add::left];
  }

 private:
  constexpr void collect(RegionId region, Nodes& found) const {
    Nodes members;
    for (NodeId node = g_.regions[region].last; node != no_node; node = g_.nodes.items[node].previous)
      if (live_[node]) members.push(node);
    for (int k = members.size - 1; k >= 0; --k) {
      const NodeId node = members.items[k];
      found.push(node);
      if ((g_.nodes.items[node].traits & trait::construct) == 0U) continue;
      collect(g_.region_of(node), found);
      if (g_.is<op::Cond>(node)) collect(g_.else_of(node), found);
    }
  }

  /// Notes the state that `node` is a later value of, if any. Returns false if it does anything else with a sum, or
  /// must run in order.
  constexpr bool mark(NodeId node, RegionId body) {
    const Vertex& v = g_.nodes.items[node];
    if ((v.traits & trait::elementwise) == 0U) {
      if (v.op == code<op::State> || v.op == code<op::While>) looking_ahead_.push(node);
      if (v.op == code<op::State> && v.region == body) {
        sums_[node] = node;
        return g_[v.shape].region != body;
      }
      if (v.op == code<op::Print> || lists_a_sum(v)) return false;
    }
    if (sums_.items[v.in[0]] == no_node && (v.op == code<op::State> || sums_.items[v.in[1]] == no_node) &&
        sums_.items[v.in[2]] == no_node)
      return true;
    sums_[node] = sums_[continued_operand(v)];
    return is_sum(node);
  }

  [[nodiscard]] constexpr bool lists_a_sum(const Vertex& v) const {
    return g_.lists_marked(v.shape, sums_.items) || g_.lists_marked(v.in[0], sums_.items) ||
           g_.lists_marked(v.in[1], sums_.items);
  }

  /// For a node that reads a sum: the operand that it only adds to or passes on, or none.
  [[nodiscard]] constexpr NodeId continued_operand(const Vertex& v) const {
    switch (v.op) {
      case code<op::Add>:
      case code<op::Or>:
        return !is_sum(term_operand(v)) && g_[sum_operand(v)].shape == v.shape ? sum_operand(v) : no_node;
      case code<op::Sub>:
        return !is_sum(v.in[op::Sub::right]) && g_[v.in[op::Sub::left]].shape == v.shape ? v.in[op::Sub::left]
                                                                                         : no_node;
      case code<op::AddInto>:
        return !is_sum(v.in[op::AddInto::value]) && !is_fresh(v) ? v.in[op::AddInto::base] : no_node;
      case code<op::MatMul>:
        return !is_sum(v.in[op::MatMul::left]) && !is_sum(v.in[op::MatMul::right]) ? v.in[op::MatMul::addend] : no_node;
      case code<op::View>:
        return is_whole(v) && unpack_map(g_, v.in[op::View::starts], v.attribute).keeps_axes(g_.unpack(v.shape).rank)
                   ? v.in[op::View::base]
                   : no_node;
      case code<op::Identity>:
        return v.in[op::Identity::value];
      case code<op::State>:
        return v.in[op::State::initial];
      case code<op::Final>:
        return v.in[op::Final::state];
      case code<op::Merge>:
        return sums_[v.in[op::Merge::if_true]] == sums_[v.in[op::Merge::if_false]] ? v.in[op::Merge::if_true] : no_node;
      default:
        return no_node;
    }
  }

  const Graph& g_;
  const TableItems<bool>& live_;
  ByNode<NodeId> sums_;
  Nodes looking_ahead_;
};

}  // namespace loopgrad::detail
