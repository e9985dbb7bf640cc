// The derivatives of the loop primitive: a second loop that undoes the trips, or the same loop with tangents.
#pragma once

#include <loopgrad/control/checkpoints.hpp>
#include <loopgrad/control/fixed_point.hpp>
#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>

namespace loopgrad {
namespace detail {

class BackwardLoop {
 public:
  constexpr BackwardLoop(Reverse& reverse, Id loop)
      : r_(reverse), g_(reverse.g), loop_(loop), source_(reverse.primal(loop)), reader_(reverse.reader_for(loop)) {}

  constexpr void build() {
    const Id count = g_[loop_].second == 0 ? r_.primal(g_[loop_].first) : r_.fetch(reader_, trips(g_, source_));
    gather_seeds();
    const bool checkpointed = Checkpoints::suit(r_, loop_);
    Checkpoints checkpoints(r_, loop_);
    if (checkpointed) checkpoints.attach();
    const Id last = compute<op::Sub>(g_, count, g_.one);

    const Id backward = open_loop(g_, count);
    const Id trip = compute<op::Sub>(g_, last, counter_of(g_, backward));
    r_.open_scope(region_of(g_, loop_), region_of(g_, source_), trip, reader_);
    for (Seed& seed : states_) add_gradient_state(backward, seed);
    checkpointed ? checkpoints.replay(backward, trip) : r_.mirror();
    seed_body(backward, trip);
    r_.sweep(region_of(g_, loop_));
    for (const Seed& seed : states_) finish_gradient_state(seed);
    const Vector<Reverse::Carried> captures = r_.close_scope();
    Vector<Id> masks;
    for (const Reverse::Carried& capture : captures) {
      set_next(g_, capture.state, r_.cotangent(capture.node));
      masks.push(carry_mask(backward, capture));
    }
    close_loop(g_, backward);

    for (int k = 0; k < captures.size; ++k) finish_capture(captures[k], masks[k], count);
    for (const Seed& seed : states_)
      r_.pass_on(g_[seed.node].first, final_value(g_, seed.state), seed.gate == 0 ? 0 : final_value(g_, seed.gate));
  }

 private:
  /// The gradient of a final state, or of a stack.
  struct Seed {
    Id node;
    Id gradient;
    bool reached;
    Id state;  // for a state, its gradient's; for a stack, the value that was stacked when the loop ran
    Id gate;   // of a gated gradient; for a state, it becomes state too
  };

  constexpr void gather_seeds() {
    const Vector<Id> reached = r_.results_of(loop_);
    for (const Id outcome : reached)
      if (g_.is<op::Stack>(outcome))
        stacks_.push({outcome, r_.cotangent(outcome), true, r_.primal(g_[outcome].second), r_.gate_of(outcome)});
    for (const Vector<Id> all = r_.states(loop_); const Id state : all) {
      if (!r_.active[state]) continue;
      Id outcome = 0;
      for (const Id candidate : reached)
        if (g_.is<op::Final>(candidate) && g_[candidate].second == state) outcome = candidate;
      const Id gradient = outcome != 0 ? r_.cotangent(outcome) : zeros(g_, g_[state].type, final_shape(state));
      Id gate = outcome != 0 ? r_.gate_of(outcome) : 0;
      if (gate == 0 && r_.is_gated(state)) gate = g_.boolean(outcome != 0);
      states_.push({state, gradient, outcome != 0, 0, gate});
    }
  }

  constexpr Id final_shape(Id state) {
    Shape shape = g_.shape_of(state);
    for (int axis = 0; axis < shape.rank; ++axis) {
      const Id extent = r_.primal(shape[axis]);
      shape.extents[axis] = varies_in(g_, extent, source_) ? r_.fetch(reader_, final_value(g_, extent)) : extent;
    }
    return g_.list(shape);
  }

  constexpr void add_gradient_state(Id backward, Seed& seed) {
    Shape shape = g_.shape_of(seed.gradient);
    const Shape forward = g_.shape_of(seed.node);
    for (int axis = 0; axis < shape.rank; ++axis)
      if (varies_in(g_, forward[axis], loop_)) shape.extents[axis] = add_state(g_, backward, shape[axis]);
    seed.state = add_state(g_, backward, seed.gradient, g_.list(shape));
    if (seed.gate != 0) seed.gate = add_state(g_, backward, seed.gate);
  }

  constexpr void seed_body(Id backward, Id trip) {
    for (const Seed& seed : states_) {
      // Nothing uses the last trip's result, so a singularity there must not show.
      const Id next = g_[seed.node].second;
      const bool masked = seed.gate == 0 && !seed.reached && r_.takes_mask(next);
      r_.pass_on(next, seed.state, masked ? compute<op::Less>(g_, g_.zero, counter_of(g_, backward)) : seed.gate);
    }
    for (const Seed& seed : stacks_)
      r_.pass_on(g_[seed.node].second,
                 r_.read_stack(r_.scope, seed.gradient, g_[seed.node].attribute, seed.state, trip), seed.gate);
  }

  constexpr void finish_gradient_state(const Seed& seed) {
    set_next(g_, seed.state, r_.cotangent(seed.node));
    if (seed.gate != 0) set_next(g_, seed.gate, any_of(g_, where_reached(g_, r_.adjoints[seed.node])));
    const Shape shape = g_.shape_of(seed.state);
    const Shape forward = g_.shape_of(seed.node);
    for (int axis = 0; axis < shape.rank; ++axis)
      if (varies_in(g_, forward[axis], loop_)) set_next(g_, shape[axis], r_.primal(forward[axis]));
  }

  /// A state that says where any trip has added to a capture's gradient, or 0 if each trip adds to all of it.
  constexpr Id carry_mask(Id backward, const Reverse::Carried& capture) {
    const Id this_trip = r_.adjoints[capture.node].mask;
    if (this_trip == 0) return 0;
    const int body = g_.enter(g_[backward].region);
    Id initial = where_reached(g_, capture.before);
    if (g_[this_trip].shape != 0) initial = broadcast(g_, initial, r_.primal_shape(capture.node));
    g_.current = body;
    const Id state = add_state(g_, backward, initial);
    set_next(g_, state, compute<op::Or>(g_, state, this_trip));
    return state;
  }

  /// Where no trip used a capture, its own derivative must not show, whatever that is.
  constexpr void finish_capture(const Reverse::Carried& capture, Id mask_state, Id count) {
    Adjoint& adjoint = r_.adjoints[capture.node];
    adjoint.value = final_value(g_, capture.state);
    if (!r_.takes_mask(capture.node)) return;
    const Id mask = mask_state != 0
                        ? final_value(g_, mask_state)
                        : compute<op::Or>(g_, where_reached(g_, capture.before), compute<op::Less>(g_, g_.zero, count));
    adjoint = g_.is<op::Constant>(mask) ? Adjoint{AdjointKind::dense, adjoint.value, 0}
                                        : Adjoint{AdjointKind::cleared, adjoint.value, mask};
  }

  Reverse& r_;
  Graph& g_;
  Id loop_;
  Id source_;
  int reader_;
  Vector<Seed> states_;
  Vector<Seed> stacks_;
};

/// A part of a construct, whose own rule does the reverse work.
struct ReversedByConstruct {
  static constexpr void reverse(Reverse& /*r*/, Id /*node*/) {}
};

}  // namespace detail

template <>
struct Gradient<op::While> {
  static constexpr void reverse(detail::Reverse& r, detail::Id loop) {
    is_fixed_point(r.g, loop) ? detail::reverse_fixed_point(r, loop) : detail::BackwardLoop(r, loop).build();
  }

  static constexpr detail::Id forward(detail::Forward& f, detail::Id loop, int /*direction*/) {
    if (is_fixed_point(f.g, loop)) return detail::forward_fixed_point(f, loop), 0;
    f.begin_loop(loop);
    f.sweep(detail::region_of(f.g, loop));
    for (const detail::Vector<detail::Id> states = f.states(loop); const detail::Id state : states)
      for (int d = 0; d < f.directions && f.active[state]; ++d)
        detail::set_next(f.g, f.tangent(state, d), f.dense_tangent(f.g[state].second, d));
    return f.end_loop(loop), 0;
  }

 private:
  static constexpr bool is_fixed_point(const detail::Graph& g, detail::Id loop) {
    return g.regions[detail::region_of(g, loop)].kind == detail::RegionKind::fixed_point;
  }
};

template <>
struct Gradient<op::State> : detail::ReversedByConstruct {
  static constexpr detail::Id forward(detail::Forward& f, detail::Id state, int direction) {
    detail::Graph& g = f.g;
    const detail::Id loop = g.regions[g.current].owner;
    const int body = g.enter(g[loop].region);
    const detail::Id initial = f.dense_tangent(g[state].first, direction);
    g.current = body;
    return detail::add_state(g, loop, initial, f.primal_shape(state));
  }
};

template <>
struct Gradient<op::Final> : detail::ReversedByConstruct {
  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    return detail::final_value(f.g, f.tangent(f.g[node].second, direction));
  }
};

template <>
struct Gradient<op::Stack> : detail::ReversedByConstruct {
  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    const detail::Vertex v = f.g[node];
    const detail::Id tangent = f.tangent(v.second, direction);
    return tangent == 0 ? 0 : detail::stack_with_shape(f.g, f.primal(v.first), tangent, f.primal(v.shape), v.attribute);
  }
};

}  // namespace loopgrad
