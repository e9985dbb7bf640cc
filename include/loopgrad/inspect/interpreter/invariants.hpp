// Finds the nodes that are the same in every trip of a loop. The compiled program moves them out of it. The interpreter
// computes them where they were written, but only the first time that it gets there.
#pragma once

#include <loopgrad/inspect/interpreter/script.hpp>

namespace loopgrad::detail::interpreter {

/// A template only so that it costs nothing until it is used.
template <class = void>
class Invariants {
 public:
  explicit Invariants(const Script& script)
      : g_(script.graph), loops_(g_.nodes.size), computed_in_(g_.nodes.size), runs_(g_.regions.size) {
    for (const Step& step : script.steps)
      if (step.kind == StepKind::value) loops_[step.node] = outermost_loop(step.node);
  }

  /// The region for whose length the value of `node` holds.
  [[nodiscard]] RegionId home(NodeId node) const {
    return loops_[node] == root_region ? g_[node].region : g_.regions[loops_[node]].parent;
  }

  void begin_loop(RegionId body) { ++runs_[body]; }

  /// Whether `node` must be computed now, after which it counts as done.
  bool is_due(NodeId node) {
    const RegionId body = loops_.items[node];
    return body == root_region || std::exchange(computed_in_[node], runs_[body]) != runs_[body];
  }

 private:
  /// The innermost home of an operand, or of all that it lists.
  [[nodiscard]] RegionId limit_of(NodeId operand) const {
    if (operand == no_node) return root_region;
    if (!g_.is<op::List>(operand)) return home(g_.resolved(operand));
    const RegionId first = limit_of(g_.head(operand));
    const RegionId rest = limit_of(g_.tail(operand));
    return first > rest ? first : rest;
  }

  [[nodiscard]] RegionId outermost_loop(NodeId node) const {
    const Vertex& v = g_[node];
    if (v.op == code<op::Result>) return loops_[v.in[op::Result::call]];
    if (g_.has(node, trait::projection) || v.op == code<op::State> || v.op == code<op::Counter> ||
        v.op == code<op::Zeros>)
      return root_region;
    RegionId limit = limit_of(v.shape);
    for (const NodeId operand : v.in)
      if (const RegionId own = limit_of(operand); own > limit) limit = own;
    RegionId found = root_region;
    for (RegionId region = v.region; region > limit; region = g_.regions[region].parent)
      if (g_.is_loop(region)) found = region;
    return found;
  }

  const GraphView& g_;
  Vector<RegionId, NodeId> loops_;  // the body of the outermost loop in which a node is invariant, or else the root
  Vector<Int, NodeId> computed_in_;
  Vector<Int, RegionId> runs_;  // how often each loop has begun
};

}  // namespace loopgrad::detail::interpreter
