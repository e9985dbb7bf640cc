// Finds loops whose trips are independent: all that one hands to the next is sums, which it only adds to. The sum of
// bools is `Or`, which is how a gradient's mask is carried.
#pragma once

#include <loopgrad/ir/graph.hpp>
#include <loopgrad/ir/index_map.hpp>

namespace loopgrad::detail {

class Independence {
 public:
  constexpr Independence(const Graph& graph, const bool* live) : g_(graph), live_(live), sums_(graph.nodes.size) {}

  /// The live nodes of a loop and of all that is nested in it, in the order in which they run.
  [[nodiscard]] constexpr Vector<Id> contents(Id loop) const {
    Vector<Id> found;
    collect(static_cast<int>(g_[loop].attribute), found);
    return found;
  }

  /// Whether `loop` is independent. Until the next call, `is_sum` then tells which of its nodes are running sums.
  constexpr bool holds(Id loop) {
    forget();
    if (g_[loop].second != 0 || g_[loop].first == 0) return false;
    const Vector<Id> all = contents(loop);
    for (const Id node : all) {
      const bool is_own_state = g_[node].op == code<op::State> && g_[node].region == g_[loop].attribute;
      if (is_own_state && g_[g_[node].shape].region == g_[node].region) return false;
      const Id sum = is_own_state ? node : continued_sum(g_[node]);
      if (sum < 0) return false;
      if (sum > 0) sums_[node] = sum, marked_.push(node);
    }
    // A state's next value and a loop's test come after their readers, so they are looked at last.
    for (const Id node : all) {
      if (g_.is<op::State>(node) && sums_[node] != sums_[g_[node].second]) return false;
      if (g_.is<op::While>(node) && is_sum(g_[node].second)) return false;
    }
    for (Id node = g_.regions[g_[loop].region].last; node != loop; node = g_[node].previous)
      if (live_[node] && g_[node].op == code<op::Stack> && g_[node].first == loop && sums_[g_[node].second] != 0)
        return false;
    return true;
  }

  constexpr void forget() {
    for (const Id node : marked_) sums_[node] = 0;
    marked_.size = 0;
  }

  [[nodiscard]] constexpr bool is_sum(Id node) const { return sums_.items[node] != 0; }

 private:
  constexpr void collect(int region, Vector<Id>& found) const {
    Vector<Id> members;
    for (Id node = g_.regions[region].last; node != 0; node = g_[node].previous)
      if (live_[node]) members.push(node);
    for (int k = members.size - 1; k >= 0; --k) {
      const Vertex& v = g_[members.items[k]];
      found.push(members.items[k]);
      if (v.type == Type::none) collect(static_cast<int>(v.attribute), found);
      if (v.op == code<op::Cond>) collect(static_cast<int>(v.attribute) + 1, found);
    }
  }

  [[nodiscard]] constexpr bool lists_a_sum(Id list) const {
    for (; list != 0 && g_[list].op == code<op::List>; list = g_[list].second)
      if (is_sum(g_[list].first)) return true;
    return false;
  }

  [[nodiscard]] constexpr bool keeps_axes(const Vertex& view) const {
    return unpack_map(g_, view.second, view.attribute).keeps_axes(g_.unpack(view.shape).rank);
  }

  /// The state that `v` is a later value of; 0 if it reads no sum, and -1 if it does anything else with one.
  [[nodiscard]] constexpr Id continued_sum(const Vertex& v) const {
    const Id first = sums_.items[v.first];
    const Id second = v.op == code<op::State> ? 0 : sums_.items[v.second];
    const Id third = sums_.items[v.third];
    if (v.op < code<op::CheckIndex> && (lists_a_sum(v.shape) || lists_a_sum(v.second))) return -1;
    if (first + second + third == 0) return 0;
    switch (v.op) {
      case code<op::Add>:
      case code<op::Or>:
        return (first == 0 || second == 0) && g_[first != 0 ? v.first : v.second].shape == v.shape ? first + second
                                                                                                   : -1;
      case code<op::Sub>:
        return second == 0 && g_[v.first].shape == v.shape ? first : -1;
      case code<op::AddInto>:
        return third == 0 && (v.attribute & fresh_bit) == 0 ? first : -1;
      case code<op::MatMul>:
        return first + second == 0 ? third : -1;
      case code<op::View>:
        return (v.attribute & whole_bit) != 0 && keeps_axes(v) ? first : -1;
      case code<op::Identity>:
      case code<op::State>:
        return first;
      case code<op::Final>:
        return second;
      case code<op::Merge>:
        return second == third ? second : -1;
      default:
        return -1;
    }
  }

  const Graph& g_;
  const bool* live_;
  Vector<Id> sums_;
  Vector<Id> marked_;
};

}  // namespace loopgrad::detail
