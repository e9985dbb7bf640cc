// Write: turns the steps of a schedule into statements.
#pragma once

#include <loopgrad/emit/constructs.hpp>
#include <loopgrad/emit/prefetch.hpp>
#include <loopgrad/emit/values.hpp>

namespace loopgrad::detail::writer {

/// A sparse output that had to be computed densely keeps its rows that are not all zero.
constexpr PieceId compressed(Writer& w, NodeId output) {
  const PieceId dense = w.slot(take(w, output, output)).ref;
  const PieceId rows = new_ref(w, Storage::rows, w.g[output].type);
  append(w, code<op::Compress>, {rows, dense, scalar(w, w.g.extent(output, 0)), size_of(w, output, 1)});
  return rows;
}

/// The place of a tensor that is an output, from now to the end.
constexpr PieceId kept_for_output(Writer& w, NodeId node, NodeId kind) {
  const Slot& slot = w.slot(hold(w, take(w, node, kind), w.schedule.steps.size));
  if (slot.storage != Storage::heap) return slot.ref;
  const NodeId shape = w.g[node].shape;
  const auto first_shape = static_cast<NodeId>(slot.fit);
  if (first_shape == shape || (w.g.static_size(shape) > 0 && w.g.static_size(shape) == w.g.static_size(first_shape)))
    w.state.plan.lendable.push(slot.ref);
  return slot.ref;
}

constexpr void write_output(Writer& w, NodeId node) {
  const Graph& g = w.g;
  const NodeId owner = owner_of(g, node);
  const bool is_by_rows = w.use(owner).is_by_rows;
  PieceList children;
  if (g[node].shape == no_axes)
    children.push(scalar(w, node));
  else if (g.is<op::Sparse>(node) && !is_by_rows)
    children.push(compressed(w, node));
  else
    children.push(kept_for_output(w, node, is_by_rows ? owner : node));
  for (NodeId rest = g[node].shape; rest != no_axes; rest = g.tail(rest)) children.push(scalar(w, g.head(rest)));
  w.state.outputs.push(w.pieces.node(code<op::List>, children));
}

constexpr void write_node(Writer& w, NodeId node) {
  if (w.state.loop_depth > 0)
    if (const PieceId hint = Prefetch(w, node).statement()) w.state.statements.push(hint);
  if (!w.use(node).is_lazy) write_value(w, node);
  if (w.use(node).long_sum != no_node && !w.g.is<op::State>(node)) spill_after(w, node);
}

constexpr void dispatch(Writer& w, const Step& step) {
  switch (step.kind) {
    case StepKind::value:
      return write_node(w, step.node);
    case StepKind::start:
      return start_state(w, step.node);
    case StepKind::open:
      return open_construct(w, step.node);
    case StepKind::end:
      return w.g.is<op::While>(step.node) ? end_body(w, step.node) : end_branch(w, step.node, step.region);
    case StepKind::close:
      return w.g.is<op::While>(step.node) ? finish_loop(w, step.node) : finish_cond(w, step.node);
    case StepKind::push:
      return push(w, step.node);
    case StepKind::output:
      return write_output(w, step.node);
  }
}

constexpr void write_step(Writer& w, const Step& step) {
  const bool is_boundary = step.kind != StepKind::value && step.kind != StepKind::push;
  if (is_boundary) flush(w);
  dispatch(w, step);
  if (is_boundary) flush(w);
  release_after(w, w.state.step);
}

/// What a step costs the compiler at most, in scalar operations.
constexpr int cost_of(const Step& step, const Vertex& v) {
  constexpr int of_a_tensor = 60;
  constexpr int of_a_scalar = 2;
  return v.shape == no_axes && (step.kind == StepKind::output || v.op == code<op::Input>) ? of_a_scalar : of_a_tensor;
}

/// Writes as many steps as surely fit in one constant expression.
constexpr void write_steps(Writer& w) {
  State& state = w.state;
  for (int budget = 8000; state.step < w.schedule.steps.size && (--budget > 0 || w.queue.lines.size > 0);
       ++state.step) {
    const Step& step = w.schedule.steps.items[state.step];
    const Vertex& v = w.g.nodes.items[step.node];
    if (step.kind != StepKind::value || v.shape != no_axes || (v.traits & trait::elementwise) == 0U) {
      budget -= cost_of(step, v);
      write_step(w, step);
    } else if (v.type > Type::float64) {
      if (!w.uses.of.items[step.node].is_lazy) name_lanes(w, step.node, scalar_operation(w, step.node));
      release_after(w, state.step);
      --budget;
    } else if (!w.uses.of.items[step.node].is_lazy) {
      const Type type = v.type;
      const PieceId name = named(w, type, scalar_operation(w, step.node));
      state.names.items[step.node] = name;
    }
  }
}

constexpr void finish_plan(Writer& w) {
  FrozenPlan& plan = w.state.plan;
  plan.root = finish_block(w, 0);
  plan.outputs = w.pieces.node(code<op::List>, w.state.outputs.items, w.state.outputs.size);
  plan.reservations = w.pieces.node(code<op::List>, w.state.reservations.items, w.state.reservations.size);
  plan.counts.stacks = w.state.stacks.size;
  plan.counts.is_long = w.schedule.links.size != 0 ||
                        plan.counts.of(Storage::heap, Type::float32) + plan.counts.of(Storage::heap, Type::float64) > 1;
  plan.words = w.g.words;
  plan.functions = w.g.functions;
}

/// Goes on from `state`, which is as it was made or as the last call left it, for one constant expression.
constexpr void write_part(State& state, const Graph& graph, const Schedule& schedule, const Uses& uses,
                          const FrozenRecording& recording) {
  Builder g(state.step == 0 ? graph : state.graph);
  Writer w{state, g, schedule, uses, recording.entries.items};
  write_steps(w);
  state.is_finished = state.step == schedule.steps.size;
  if (state.is_finished)
    finish_plan(w);
  else
    state.graph = g;
}

}  // namespace loopgrad::detail::writer
