// The derivatives of the loop primitive: a second loop that undoes the trips, or the same loop with tangents.
#pragma once

#include <loopgrad/control/checkpoints.hpp>
#include <loopgrad/control/fixed_point.hpp>
#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/projections.hpp>
#include <loopgrad/derive/reverse.hpp>

namespace loopgrad {
namespace detail {

class BackwardLoop {
 public:
  constexpr BackwardLoop(Reverse& reverse, NodeId loop)
      : r_(reverse),
        g_(reverse.g),
        residuals_(reverse.residuals()),
        loop_(loop),
        source_(reverse.primal(loop)),
        reader_(residuals_.reader_for(loop)) {}

  constexpr void build() {
    const NodeId count = is_counted(g_, loop_) ? r_.primal(g_[loop_].in[op::While::count])
                                               : residuals_.fetch(reader_, trips(g_, source_));
    gather_seeds();
    const bool has_checkpoints = Checkpoints::suit(r_, loop_);
    Checkpoints checkpoints(r_, loop_);
    if (has_checkpoints) checkpoints.attach();

    const NodeId last = compute<op::Sub>(g_, count, g_.one);
    const NodeId backward = open_loop(g_, count);
    const NodeId trip = compute<op::Sub>(g_, last, g_.counter_of(backward));
    r_.open_scope(g_.region_of(loop_), g_.region_of(source_), trip, reader_);
    for (Seed& seed : states_) add_gradient_state(backward, seed);
    if (has_checkpoints)
      checkpoints.replay(backward, trip);
    else
      residuals_.provide();
    seed_body(backward, trip);
    r_.visit_region(g_.region_of(loop_));
    for (const Seed& seed : states_) finish_gradient_state(seed);
    const Table<Reverse::Carried> captures = r_.close_scope();
    Nodes masks;
    for (const Reverse::Carried& capture : captures) {
      set_next(g_, capture.state, r_.cotangent(capture.node));
      masks.push(carry_mask(backward, capture));
    }
    close_loop(g_, backward);

    for (int k = 0; k < captures.size; ++k) finish_capture(captures[k], masks[k], count);
    for (const Seed& seed : states_) {
      const NodeId gradient = final_value(g_, seed.state);
      const NodeId gate = seed.gate == no_node ? no_node : final_value(g_, seed.gate);
      r_.pass_on(initial_of(g_, seed.node), gradient, gate);
    }
  }

 private:
  /// The gradient of a final state, or of a stack.
  struct Seed {
    NodeId node;
    NodeId gradient;
    bool is_reached;
    NodeId state;  // for a state, its gradient's; for a stack, the value that was stacked when the loop ran
    NodeId gate;   // of a gated gradient; for a state, it becomes state too
  };

  constexpr void gather_seeds() {
    const Nodes reached = r_.reached_results(loop_);
    for (const NodeId stack : reached)
      if (g_.is<op::Stack>(stack))
        stacks_.push({stack, r_.cotangent(stack), true, r_.primal(g_[stack].in[op::Stack::value]), r_.gate_of(stack)});
    for (const Nodes all = r_.cloner().states(loop_); const NodeId state : all) {
      if (!r_.is_active(state)) continue;
      const NodeId final = final_among(g_, reached, state);
      const bool is_reached = final != no_node;
      const NodeId gradient = is_reached ? r_.cotangent(final) : zeros(g_, g_[state].type, final_shape(state));
      NodeId gate = is_reached ? r_.gate_of(final) : no_node;
      if (gate == no_node && r_.is_gated(state)) gate = g_.boolean(is_reached);
      states_.push({state, gradient, is_reached, no_node, gate});
    }
  }

  constexpr NodeId final_shape(NodeId state) {
    Shape shape = g_.shape_of(state);
    for (int axis = 0; axis < shape.rank; ++axis) {
      const NodeId extent = r_.primal(shape[axis]);
      shape.extents[axis] =
          varies_in(g_, extent, source_) ? residuals_.fetch(reader_, final_value(g_, extent)) : extent;
    }
    return g_.list(shape);
  }

  constexpr void add_gradient_state(NodeId backward, Seed& seed) {
    Shape shape = g_.shape_of(seed.gradient);
    const Shape forward = g_.shape_of(seed.node);
    for (int axis = 0; axis < shape.rank; ++axis)
      if (varies_in(g_, forward[axis], loop_)) shape.extents[axis] = add_state(g_, backward, shape[axis]);
    seed.state = add_state(g_, backward, seed.gradient, g_.list(shape));
    if (seed.gate != no_node) seed.gate = add_state(g_, backward, seed.gate);
  }

  constexpr void seed_body(NodeId backward, NodeId trip) {
    for (const Seed& seed : states_) {
      // If nothing uses the last trip's result, a singularity there must not show.
      const NodeId next = next_of(g_, seed.node);
      const bool skips_last = seed.gate == no_node && !seed.is_reached && r_.takes_mask(next);
      r_.pass_on(next, seed.state, skips_last ? compute<op::Less>(g_, g_.zero, g_.counter_of(backward)) : seed.gate);
    }
    for (const Seed& seed : stacks_) {
      const NodeId part =
          residuals_.read_stack(residuals_.scope, seed.gradient, g_[seed.node].attribute, seed.state, trip);
      r_.pass_on(g_[seed.node].in[op::Stack::value], part, seed.gate);
    }
  }

  constexpr void finish_gradient_state(const Seed& seed) {
    set_next(g_, seed.state, r_.cotangent(seed.node));
    if (seed.gate != no_node) set_next(g_, seed.gate, any_of(g_, where_reached(g_, r_.adjoint(seed.node))));
    const Shape shape = g_.shape_of(seed.state);
    const Shape forward = g_.shape_of(seed.node);
    for (int axis = 0; axis < shape.rank; ++axis)
      if (varies_in(g_, forward[axis], loop_)) set_next(g_, shape[axis], r_.primal(forward[axis]));
  }

  /// A state that says where any trip has added to a capture's gradient, or none if each trip adds to all of it.
  constexpr NodeId carry_mask(NodeId backward, const Reverse::Carried& capture) {
    const NodeId this_trip = r_.adjoint(capture.node).mask;
    if (this_trip == no_node) return no_node;
    const RegionId body = g_.enter(g_[backward].region);
    NodeId initial = where_reached(g_, capture.before);
    if (g_[this_trip].shape != no_axes) initial = broadcast(g_, initial, r_.primal_shape(capture.node));
    g_.current = body;
    const NodeId state = add_state(g_, backward, initial);
    set_next(g_, state, compute<op::Or>(g_, state, this_trip));
    return state;
  }

  /// Where no trip used a capture, its own derivative must not show, whatever that is.
  constexpr void finish_capture(const Reverse::Carried& capture, NodeId mask_state, NodeId count) {
    const NodeId sum = final_value(g_, capture.state);
    if (!r_.takes_mask(capture.node))
      return r_.set_adjoint(capture.node, accumulated(capture.before.kind, r_.adjoint(capture.node).kind, sum));
    const NodeId mask = mask_state != no_node ? final_value(g_, mask_state)
                                              : compute<op::Or>(g_, where_reached(g_, capture.before),
                                                                compute<op::Less>(g_, g_.zero, count));
    const GradientKind added = g_.is<op::Constant>(mask) ? GradientKind::dense : GradientKind::masked;
    r_.set_adjoint(capture.node, accumulated(capture.before.kind, added, sum, mask));
  }

  Reverse& r_;
  Builder& g_;
  Residuals& residuals_;
  NodeId loop_;
  NodeId source_;
  ScopeId reader_;
  Table<Seed> states_;
  Table<Seed> stacks_;
};

constexpr void forward_loop(Forward& f, NodeId loop) {
  f.cloner().begin_loop(loop);
  f.visit_region(f.g.region_of(loop));
  for (const Nodes states = f.cloner().states(loop); const NodeId state : states)
    for (int d = 0; d < f.directions && f.is_active(state); ++d)
      set_next(f.g, f.tangent(state, d), f.dense_tangent(next_of(f.g, state), d));
  f.cloner().end_loop(loop);
}

}  // namespace detail

template <>
struct Gradient<op::While> {
  static constexpr void reverse(detail::Reverse& r, detail::NodeId loop) {
    if (kind_of_loop(r.g, loop) == detail::RegionKind::fixed_point) return reverse_fixed_point(r, loop);
    detail::BackwardLoop(r, loop).build();
  }

  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId loop, int /*direction*/) {
    if (kind_of_loop(f.g, loop) == detail::RegionKind::fixed_point)
      forward_fixed_point(f, loop);
    else
      forward_loop(f, loop);
    return detail::no_node;
  }
};

template <>
struct Gradient<op::Counter> : NoGradient {};

template <>
struct Gradient<op::Trips> : NoGradient {};

template <>
struct Gradient<op::State> : detail::ReversedByProducer {
  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId state, int direction) {
    using namespace detail;
    Builder& g = f.g;
    const NodeId loop = g.regions[g.current].owner;
    const RegionId body = g.enter(g[loop].region);
    const NodeId initial = f.dense_tangent(initial_of(g, state), direction);
    g.current = body;
    return add_state(g, loop, initial, f.primal_shape(state));
  }
};

template <>
struct Gradient<op::Final> : detail::ReversedByProducer {
  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId node, int direction) {
    return final_value(f.g, f.tangent(f.g[node].in[op::Final::state], direction));
  }
};

template <>
struct Gradient<op::Stack> : detail::ReversedByProducer {
  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId node, int direction) {
    using namespace detail;
    const Vertex v = f.g[node];
    const NodeId tangent = f.tangent(v.in[op::Stack::value], direction);
    if (tangent == no_node) return no_node;
    return stack_with_shape(f.g, f.primal(v.in[op::Stack::loop]), tangent, f.primal(v.shape), v.attribute);
  }
};

}  // namespace loopgrad
