// Decides when a fixed-point iteration has ended: every element has settled on its own scale, or only rounding is left.
#pragma once

#include <limits>
#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

/// Builds the test in the body of the loop. A NaN or infinite element counts as settled.
class Convergence {
 public:
  /// A `relative` tolerance goes by each element's peak, since what dies away never settles relative to itself.
  constexpr Convergence(Graph& graph, Id tolerance, bool relative)
      : g_(graph), loop_(graph.regions[graph.current].owner), tolerance_(tolerance), relative_(relative) {}

  /// Whether to go on after a step from `states` to `next`.
  constexpr Id is_moving(const Vector<Id>& states, const Vector<Id>& next) {
    const Id floor = relative_ ? faintest_scale(next) : 0;
    Id has_changed = g_.boolean(false);
    for (int k = 0; k < states.size; ++k) {
      if (is_real(g_[states[k]].type)) {
        measure(states[k], next[k], floor);
      } else {
        has_changed = compute<op::Or>(g_, has_changed, any_of(g_, compute<op::NotEqual>(g_, states[k], next[k])));
      }
    }
    if (excess_ == 0) return has_changed;
    const Id is_unsettled = compute<op::Less>(g_, wide(0), excess_);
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

  constexpr Id wide(double number) { return g_.number(Type::float64, number); }
  constexpr Id widened(Id value) { return convert(g_, value, Type::float64); }
  constexpr Id scaled(Id value, double factor) {
    return compute<op::Mul>(g_, value, g_.number(g_[value].type, factor));
  }

  constexpr Id largest(Id sizes, Id counts) {
    const Id zero = g_.number(g_[sizes].type, 0);
    return reduce(g_, code<op::MaxInto>, select(g_, counts, sizes, zero), every_axis, zero);
  }

  template <class Op>
  constexpr void combine(Id& all, Id one) {
    all = all == 0 ? widened(one) : compute<Op>(g_, all, widened(one));
  }

  /// The smallest element of the first step that is not 0. What the iteration spreads far below that, such as the
  /// front of a diffusion, is not waited for.
  constexpr Id faintest_scale(const Vector<Id>& next) {
    const Id state = add_state(g_, loop_, wide(0));
    const Id cond = open_cond(g_, compute<op::Equal>(g_, counter_of(g_, loop_), g_.zero));
    Id faintest = wide(1);
    for (const Id value : next) {
      if (!is_real(g_[value].type)) continue;
      const Id size = compute<op::Abs>(g_, value);
      const Id one = g_.number(g_[value].type, 1);
      const Id seeds = select(g_, compute<op::Less>(g_, g_.number(g_[value].type, 0), size), size, one);
      combine<op::Min>(faintest, reduce(g_, code<op::MinInto>, seeds, every_axis, one));
    }
    open_else(g_, cond);
    close_cond(g_, cond);
    set_next(g_, state, merge(g_, cond, faintest, state));
    return g_[state].second;
  }

  constexpr void measure(Id state, Id next, Id floor) {
    const Type type = g_[state].type;
    const double epsilon = epsilon_of(type);
    const Id size = compute<op::Abs>(g_, next);
    Id allowed = convert(g_, tolerance_, type);
    if (relative_) {
      const Id peak = add_state(g_, loop_, broadcast_before_loop(g_.number(type, 0), g_[state].shape));
      set_next(g_, peak, compute<op::Max>(g_, peak, size));
      const Id least = convert(g_, scaled(floor, epsilon * epsilon), type);
      allowed = compute<op::Mul>(g_, allowed, compute<op::Max>(g_, g_[peak].second, least));
    }
    allowed =
        compute<op::Max>(g_, compute<op::Max>(g_, allowed, g_.number(type, least_of(type))), scaled(size, 4 * epsilon));

    const Id step = compute<op::Abs>(g_, compute<op::Sub>(g_, next, state));
    const Id is_unsettled = compute<op::Less>(g_, allowed, step);
    combine<op::Add>(excess_, total(g_, materialise(g_, {compute<op::Div>(g_, step, allowed), is_unsettled})));
    combine<op::Max>(longest_step_, largest(step, is_unsettled));
    const Id rounding = scaled(largest(size, compute<op::IsFinite>(g_, size)), epsilon);
    combine<op::Max>(rounding_, compute<op::Max>(g_, rounding, g_.number(type, least_of(type))));
    has_float_ = has_float_ || type == Type::float32;
  }

  constexpr Id broadcast_before_loop(Id value, Id shape) {
    const int body = g_.enter(g_[loop_].region);
    const Id tensor = broadcast(g_, value, shape);
    g_.current = body;
    return tensor;
  }

  /// Rounding leaves a cycle or noise that is wider the weaker the contraction, and that large elements pass to small
  /// ones. There the excess goes up and down with no new low, which convergence does not do for long. The longer that
  /// has lasted, the wider the noise may be, up to half of the digits.
  constexpr Id has_stalled() {
    constexpr double fewest_turns = 16;
    const double widest = has_float_ ? 0x1p12 : 0x1p26;
    const Id infinity = wide(std::numeric_limits<double>::infinity());
    const Id previous = add_state(g_, loop_, infinity);
    const Id lowest = add_state(g_, loop_, infinity);
    const Id was_rising = add_state(g_, loop_, g_.boolean(false));
    const Id turns = add_state(g_, loop_, wide(0));

    const Id is_wide = compute<op::Less>(g_, scaled(rounding_, widest), longest_step_);
    const Id is_rising = compute<op::Less>(g_, previous, excess_);
    const Id has_turned = compute<op::Or>(g_, compute<op::NotEqual>(g_, is_rising, was_rising),
                                          compute<op::Equal>(g_, previous, excess_));
    const Id starts_again = compute<op::Or>(g_, is_wide, compute<op::Less>(g_, excess_, lowest));
    const Id count = select(g_, starts_again, wide(0), compute<op::Add>(g_, turns, widened(has_turned)));
    set_next(g_, previous, excess_);
    set_next(g_, lowest, select(g_, is_wide, infinity, compute<op::Min>(g_, lowest, excess_)));
    set_next(g_, was_rising, is_rising);
    set_next(g_, turns, count);

    const Id patience = compute<op::Add>(g_, wide(fewest_turns), scaled(widened(counter_of(g_, loop_)), 1.0 / 16));
    const Id width = compute<op::Mul>(g_, rounding_, compute<op::Square>(g_, count));
    return compute<op::And>(g_, compute<op::LessEqual>(g_, patience, count),
                            compute<op::LessEqual>(g_, longest_step_, width));
  }

  Graph& g_;
  Id loop_;
  Id tolerance_;
  bool relative_;
  bool has_float_ = false;
  Id excess_ = 0;        // the sum over unsettled elements of their step, in units of what each is allowed
  Id longest_step_ = 0;  // of an unsettled element
  Id rounding_ = 0;      // of the largest element
};

}  // namespace loopgrad::detail
