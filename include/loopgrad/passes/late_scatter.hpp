// A part of FuseLoops. A loop that adds to a few places of a table of zeros, which is then added to a dense tensor,
// runs after that tensor is made, and adds to it instead. The gradient of a table that is gathered from and used whole
// is so.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/ir/sparse_values.hpp>
#include <loopgrad/passes/independence.hpp>
#include <loopgrad/passes/stencils.hpp>

namespace loopgrad::detail {

class LateScatter {
 public:
  /// `sum` is an `Add` of tensors.
  constexpr LateScatter(const Graph& graph, const ByNode<bool>& live, NodeId sum) : g_(graph), sum_(sum) {
    if (!outgrows_cache(g_, sum)) return;
    for (const int side : {op::Add::left, op::Add::right})
      if (final_ == no_node && g_[g_[sum].in[1 - side]].shape != no_axes) {
        final_ = scatter_behind(live, g_[sum].in[side]);
        scattered_ = side;
      }
  }

  [[nodiscard]] constexpr bool applies() const { return final_ != no_node; }

  /// The loop's first copy is then unused.
  constexpr NodeId build(Cloner& to) const {
    Builder& g = to.g;
    const NodeId state = g_[final_].in[op::Final::state];
    const NodeId start = initial_of(g_, state);
    NodeId dense = to(g_[sum_].in[1 - scattered_]);
    for (NodeId view = g_[sum_].in[scattered_]; view != final_; view = g_[view].in[op::View::base])
      if (g_.is<op::View>(view)) dense = relabel(g, dense, g[dense].shape, to.map(view).guard);
    const NodeId zeros = to.copies[start];
    to.copies[start] = reshape(g, dense, to(g_[start].shape));
    to.copy(g_.parent_of(state));
    to.copies[start] = zeros;
    return reshape(g, final_value(g, to(state)), to(g_[sum_].shape));
  }

 private:
  [[nodiscard]] constexpr bool has_one_reader(const ByNode<bool>& live, NodeId node) const {
    int readers = g_.outputs.contains(node) ? 1 : 0;
    for (int k = node + 1; k < g_.nodes.size && readers < 2; ++k)
      if (const Vertex& v = g_.nodes.items[k]; live.items[k] && (v.in[0] == node || v.in[1] == node || v.in[2] == node))
        ++readers;
    return readers == 1;
  }

  /// The one result of such a loop, or none.
  [[nodiscard]] constexpr NodeId scatter_behind(const ByNode<bool>& live, NodeId term) const {
    NodeId final = term;
    while (is_relabelling(g_, final) || g_.is<op::Reshape>(final)) final = g_[final].in[op::View::base];
    if (!g_.is<op::Final>(final) || g_[final].region != g_[sum_].region) return no_node;
    const NodeId state = g_[final].in[op::Final::state];
    const NodeId loop = g_.parent_of(state);
    const NodeId next = next_of(g_, state);
    if (!g_.is<op::Zeros>(initial_of(g_, state)) || !g_.is<op::AddInto>(next) ||
        g_[next].in[op::AddInto::base] != state || map_of(g_, next).driver[0] != IndexMap::fixed ||
        results_of(g_, live, loop).size != 1 || !Independence(g_, live.items).holds(loop))
      return no_node;
    for (NodeId node = term; node != final; node = g_[node].in[op::View::base])
      if (!has_one_reader(live, node)) return no_node;
    return has_one_reader(live, final) && has_one_reader(live, initial_of(g_, state)) ? final : no_node;
  }

  const Graph& g_;
  NodeId sum_;
  NodeId final_ = no_node;
  int scattered_ = 0;
};

}  // namespace loopgrad::detail
