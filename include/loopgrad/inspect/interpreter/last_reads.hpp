// Finds the step at which each tensor is read for the last time. The interpreter lets go of it there, so that an update
// finds its base unshared, and works in place.
#pragma once

#include <loopgrad/data/extents.hpp>
#include <loopgrad/inspect/interpreter/invariants.hpp>
#include <vector>

namespace loopgrad::detail::interpreter {

template <class Node = NodeId, class Place = RegionId>
class LastReads {
 public:
  LastReads(const Script& script, const Invariants<Late<Node, void>>& invariants)
      : script_(script),
        g_(script.graph),
        invariants_(invariants),
        spent_(static_cast<std::size_t>(script.steps.size)),
        later_reads_(g_.nodes.size) {
    for (step_ = script.steps.size - 1; step_ >= 0; --step_) visit(script.steps[step_]);
  }

  /// The tensors that nothing reads after `step`.
  [[nodiscard]] const std::vector<Node>& spent_at(int step) const { return spent_[step]; }

 private:
  void visit(const Step& step) {
    const Vertex& v = g_[step.node];
    switch (step.kind) {
      case StepKind::value:
        if (g_.has(step.node, trait::projection | trait::transparent) || v.op == code<op::State>) return;
        for (const NodeId operand : v.in) read(operand);
        return;
      case StepKind::start:
        return read(initial_of(g_, step.node));
      case StepKind::end:
        return g_.is<op::While>(step.node) ? read_next_states(step.node) : read_branch_values(step);
      case StepKind::push:
        return read(v.in[op::Stack::value]);
      case StepKind::output:
        return keep(g_.resolved(step.node));
      case StepKind::open:
      case StepKind::close:
        return;
    }
  }

  void read_next_states(NodeId loop) {
    for (NodeId state = script_.links[loop].states; state != no_node; state = script_.links[state].next)
      read(next_of(g_, state));
  }

  void read_branch_values(const Step& step) {
    for (NodeId merged = script_.links[step.node].results; merged != no_node; merged = script_.links[merged].next)
      read(branch_value(g_, merged, step.region));
  }

  void keep(NodeId node) { later_reads_[node].push_back(root_region); }

  void read(NodeId node) {
    for (; node != no_node && g_.is<op::List>(node); node = g_.tail(node)) read(g_.head(node));
    node = g_.resolved(node);
    if (g_[node].shape == no_axes) return;

    // What a loop captures is needed until the loop ends.
    int step = step_;
    RegionId place = script_.steps[step_].region;
    int outermost_close = step_;
    for (RegionId region = place; region > invariants_.home(node); region = g_.regions[region].parent) {
      outermost_close = script_.links[g_.regions[region].owner].close;
      if (!g_.is_loop(region)) continue;
      step = outermost_close;
      place = g_.regions[region].parent;
    }
    for (const RegionId later : later_reads_[node])
      if (!g_.are_alternatives(place, later)) return;
    later_reads_[node].push_back(place);
    spent_[step].push_back(node);
    // The branch that reads it may not be taken.
    if (outermost_close != step) spent_[outermost_close].push_back(node);
  }

  const Script& script_;
  const GraphView& g_;
  const Invariants<Late<Node, void>>& invariants_;
  int step_ = 0;
  std::vector<std::vector<Node>> spent_;
  std::vector<std::vector<Place>> later_reads_;
};

}  // namespace loopgrad::detail::interpreter
