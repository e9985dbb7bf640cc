// Runs a graph at run time, step by step as it was written, with none of the optimisations that would hide where a
// number came from. It is many times slower than the compiled program, but its cost grows in the same way.
#pragma once

#include <loopgrad/inspect/interpreter/values.hpp>
#include <vector>

namespace loopgrad::detail::interpreter {

/// For a run that only wants the values.
struct Unwatched {
  static constexpr bool is_done() { return false; }
  static constexpr Origin origin_of(NodeId /*node*/, Int /*element*/, Int /*bits*/, auto /*operands*/) {
    return no_origin;
  }
};

template <class Watcher, class Element = Cell>
class Interpreter {
 public:
  Values<Watcher> values;

  Interpreter(const Script& script, const InputBanks& inputs, Watcher& watcher)
      : values(script, inputs, watcher),
        script_(script),
        g_(script.graph),
        watcher_(watcher),
        first_steps_(g_.regions.size) {
    for (int k = 0; k < step_count(); ++k) {
      const Step& step = script.steps[k];
      if (step.kind == StepKind::open) first_steps_[g_.region_of(step.node)] = k + 1;
      if (step.kind == StepKind::end && g_.is<op::Cond>(step.node) && step.region == g_.region_of(step.node))
        first_steps_[g_.else_of(step.node)] = k + 1;
    }
  }

  /// Runs to the end, or until the watcher is done. `values` then holds the graph's outputs.
  void run() {
    for (int k = 0; k < step_count() && !watcher_.is_done();) k = take_step(k);
  }

 private:
  [[nodiscard]] int step_count() const { return script_.steps.size; }
  [[nodiscard]] const Links& links(NodeId node) const { return script_.links[node]; }

  /// Returns the next step.
  int take_step(int k) {
    const Step& step = script_.steps[k];
    const NodeId node = step.node;
    switch (step.kind) {
      case StepKind::value:
        values.compute(node, k);
        return k + 1;
      case StepKind::open:
        return g_.is<op::While>(node) ? open_loop(node) : open_branch(node);
      case StepKind::end:
        return g_.is<op::While>(node) ? end_trip(node, k) : end_branch(step, k);
      case StepKind::start:
        values[node] = values[initial_of(g_, node)];
        break;
      case StepKind::push:
        push(node);
        break;
      case StepKind::close:
        if (g_.is<op::While>(node)) close_loop(node);
        break;
      case StepKind::output:
        break;
    }
    values.release(k);
    return k + 1;
  }

  int open_loop(NodeId loop) {
    values.begin_loop(loop);
    values[g_.counter_of(loop)].scalar = {};
    for (NodeId result = links(loop).results; result != no_node; result = links(result).next)
      if (g_.is<op::Stack>(result)) values[result].tensor = Shared<Element>(0);
    return next_trip(loop);
  }

  int next_trip(NodeId loop) {
    const NodeId count = g_[loop].in[op::While::count];
    const NodeId test = g_[loop].in[op::While::test];
    const bool goes_on = (count == no_node || values.integer(g_.counter_of(loop)) < values.integer(count)) &&
                         (test == no_node || values.integer(test) != 0);
    return goes_on ? first_steps_[g_.region_of(loop)] : links(loop).close;
  }

  /// The states change all at once.
  int end_trip(NodeId loop, int k) {
    for (NodeId state = links(loop).states; state != no_node; state = links(state).next)
      next_states_.push_back(values[next_of(g_, state)]);
    values.release(k);
    auto next = next_states_.begin();
    for (NodeId state = links(loop).states; state != no_node; state = links(state).next) values[state] = *next++;
    next_states_.clear();
    ++values[g_.counter_of(loop)].scalar.bits;
    return next_trip(loop);
  }

  void push(NodeId stack) {
    const auto& row = values[g_[stack].in[op::Stack::value]];
    auto& cells = values[stack].tensor.writable();
    cells.insert(cells.end(), row.cells(), row.cells() + row.size());
  }

  void close_loop(NodeId loop) {
    for (NodeId result = links(loop).results; result != no_node; result = links(result).next) {
      if (g_.is<op::Final>(result)) values[result] = values[g_[result].in[op::Final::state]];
      if (g_.is<op::Trips>(result)) values[result] = values[g_.counter_of(loop)];
    }
    for (NodeId state = links(loop).states; state != no_node; state = links(state).next) values[state].tensor = {};
  }

  int open_branch(NodeId cond) {
    return first_steps_[values.integer(g_[cond].in[op::Cond::test]) != 0 ? g_.region_of(cond) : g_.else_of(cond)];
  }

  int end_branch(const Step& step, int k) {
    for (NodeId merged = links(step.node).results; merged != no_node; merged = links(merged).next)
      values[merged] = values[branch_value(g_, merged, step.region)];
    values.release(k);
    return links(step.node).close;
  }

  const Script& script_;
  const GraphView& g_;
  Watcher& watcher_;
  Vector<int, RegionId> first_steps_;
  std::vector<Value<Element>> next_states_;
};

}  // namespace loopgrad::detail::interpreter
