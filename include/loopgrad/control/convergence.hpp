// Decides when a fixed-point iteration has ended: every element has settled on its own scale, or only rounding is left.
#pragma once

#include <limits>
#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

/// Builds the test in the body of the loop. A NaN or infinite element counts as settled.
class Convergence {
 public:
  /// A `relative` tolerance goes by each element's peak, since what dies away never settles relative to itself.
  constexpr Convergence(Builder& graph, NodeId tolerance, bool relative)
      : g_(graph), loop_(graph.regions[graph.current].owner), tolerance_(tolerance), relative_(relative) {}

  /// Whether to go on after a step from `states` to `next`.
  constexpr NodeId is_moving(const Nodes& states, const Nodes& next) {
    const NodeId floor = relative_ ? faintest_scale(next) : no_node;
    NodeId has_changed = g_.boolean(false);
    for (int k = 0; k < states.size; ++k)
      if (is_real(g_[states[k]].type))
        measure(states[k], next[k], floor);
      else
        has_changed = compute<op::Or>(g_, has_changed, any_of(g_, compute<op::NotEqual>(g_, states[k], next[k])));
    if (excess_ == no_node) return has_changed;
    const NodeId is_unsettled = compute<op::Less>(g_, wide(0), excess_);
    return compute<op::Or>(g_, has_changed, compute<op::And>(g_, is_unsettled, compute<op::Not>(g_, has_stalled())));
  }

 private:
  static constexpr double epsilon_of(Type type) {
    return type == Type::float32 ? double{std::numeric_limits<float>::epsilon()}
                                 : std::numeric_limits<double>::epsilon();
  }

  static constexpr double least_of(Type type) {
    return type == Type::float32 ? double{std::numeric_limits<float>::denorm_min()}
                                 : std::numeric_limits<double>::denorm_min();
  }

  constexpr NodeId wide(double number) { return g_.number(Type::float64, number); }
  constexpr NodeId widened(NodeId value) { return convert(g_, value, Type::float64); }
  constexpr NodeId scaled(NodeId value, double factor) {
    return compute<op::Mul>(g_, value, g_.number(g_[value].type, factor));
  }

  constexpr NodeId largest(NodeId sizes, NodeId counts) {
    const NodeId zero = g_.number(g_[sizes].type, 0);
    return reduce(g_, code<op::MaxInto>, select(g_, counts, sizes, zero), every_axis, zero);
  }

  template <class Op>
  constexpr void combine(NodeId& all, NodeId one) {
    all = all == no_node ? widened(one) : compute<Op>(g_, all, widened(one));
  }

  /// The smallest element of the first step that is not 0. What the iteration spreads far below that, such as the
  /// front of a diffusion, is not waited for.
  constexpr NodeId faintest_scale(const Nodes& next) {
    const NodeId state = add_state(g_, loop_, wide(0));
    const NodeId cond = open_cond(g_, compute<op::Equal>(g_, g_.counter_of(loop_), g_.zero));
    NodeId faintest = wide(1);
    for (const NodeId value : next) {
      if (!is_real(g_[value].type)) continue;
      const NodeId size = compute<op::Abs>(g_, value);
      const NodeId one = g_.number(g_[value].type, 1);
      const NodeId seeds = select(g_, compute<op::Less>(g_, g_.number(g_[value].type, 0), size), size, one);
      combine<op::Min>(faintest, reduce(g_, code<op::MinInto>, seeds, every_axis, one));
    }
    open_else(g_, cond);
    close_cond(g_, cond);
    set_next(g_, state, merge(g_, cond, faintest, state));
    return next_of(g_, state);
  }

  constexpr void measure(NodeId state, NodeId next, NodeId floor) {
    const Type type = g_[state].type;
    const double epsilon = epsilon_of(type);
    const NodeId size = compute<op::Abs>(g_, next);
    NodeId allowed = convert(g_, tolerance_, type);
    if (relative_) {
      const NodeId peak = add_state(g_, loop_, broadcast_before_loop(g_.number(type, 0), g_[state].shape));
      set_next(g_, peak, compute<op::Max>(g_, peak, size));
      const NodeId least = convert(g_, scaled(floor, epsilon * epsilon), type);
      allowed = compute<op::Mul>(g_, allowed, compute<op::Max>(g_, next_of(g_, peak), least));
    }
    allowed =
        compute<op::Max>(g_, compute<op::Max>(g_, allowed, g_.number(type, least_of(type))), scaled(size, 4 * epsilon));

    const NodeId step = compute<op::Abs>(g_, compute<op::Sub>(g_, next, state));
    const NodeId is_unsettled = compute<op::Less>(g_, allowed, step);
    combine<op::Add>(excess_, total(g_, materialise(g_, {compute<op::Div>(g_, step, allowed), is_unsettled})));
    combine<op::Max>(longest_step_, largest(step, is_unsettled));
    const NodeId rounding = scaled(largest(size, compute<op::IsFinite>(g_, size)), epsilon);
    combine<op::Max>(rounding_, compute<op::Max>(g_, rounding, g_.number(type, least_of(type))));
    has_float_ = has_float_ || type == Type::float32;
  }

  constexpr NodeId broadcast_before_loop(NodeId value, NodeId shape) {
    const RegionId body = g_.enter(g_[loop_].region);
    const NodeId tensor = broadcast(g_, value, shape);
    g_.current = body;
    return tensor;
  }

  /// Rounding leaves a cycle or noise that is wider the weaker the contraction, and that large elements pass to small
  /// ones. There the excess goes up and down with no new low, which convergence does not do for long. The longer that
  /// has lasted, the wider the noise may be, up to half of the digits.
  constexpr NodeId has_stalled() {
    constexpr double fewest_turns = 16;
    const double widest = has_float_ ? 0x1p12 : 0x1p26;
    const NodeId infinity = wide(std::numeric_limits<double>::infinity());
    const NodeId previous = add_state(g_, loop_, infinity);
    const NodeId lowest = add_state(g_, loop_, infinity);
    const NodeId was_rising = add_state(g_, loop_, g_.boolean(false));
    const NodeId turns = add_state(g_, loop_, wide(0));

    const NodeId is_wide = compute<op::Less>(g_, scaled(rounding_, widest), longest_step_);
    const NodeId is_rising = compute<op::Less>(g_, previous, excess_);
    const NodeId has_turned = compute<op::Or>(g_, compute<op::NotEqual>(g_, is_rising, was_rising),
                                              compute<op::Equal>(g_, previous, excess_));
    const NodeId starts_again = compute<op::Or>(g_, is_wide, compute<op::Less>(g_, excess_, lowest));
    const NodeId count = select(g_, starts_again, wide(0), compute<op::Add>(g_, turns, widened(has_turned)));
    set_next(g_, previous, excess_);
    set_next(g_, lowest, select(g_, is_wide, infinity, compute<op::Min>(g_, lowest, excess_)));
    set_next(g_, was_rising, is_rising);
    set_next(g_, turns, count);

    const NodeId patience = compute<op::Add>(g_, wide(fewest_turns), scaled(widened(g_.counter_of(loop_)), 1.0 / 16));
    const NodeId width = compute<op::Mul>(g_, rounding_, compute<op::Square>(g_, count));
    return compute<op::And>(g_, compute<op::LessEqual>(g_, patience, count),
                            compute<op::LessEqual>(g_, longest_step_, width));
  }

  Builder& g_;
  NodeId loop_;
  NodeId tolerance_;
  bool relative_;
  bool has_float_ = false;
  NodeId excess_ = no_node;        // the sum over unsettled elements of their step, in units of what each is allowed
  NodeId longest_step_ = no_node;  // of an unsettled element
  NodeId rounding_ = no_node;      // of the largest element
};

}  // namespace loopgrad::detail
