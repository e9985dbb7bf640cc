#pragma once

// A line search for a step that meets the strong Wolfe conditions.

#include <algorithm>
#include <cmath>
#include <limits>

namespace loopgrad::detail::optim {

/// The function at one length of step. The value is infinite where the function or its gradient is not defined.
struct LinePoint {
  double step;
  double value;
  double slope;
};

/// Where the cubic through two points is least, or NaN.
inline double cubic_minimum(const LinePoint& a, const LinePoint& b) {
  const double bend = a.slope + b.slope - (3 * (a.value - b.value) / (a.step - b.step));
  const double scale = std::max({std::abs(bend), std::abs(a.slope), std::abs(b.slope)});
  const double size = scale * std::sqrt(((bend / scale) * (bend / scale)) - ((a.slope / scale) * (b.slope / scale)));
  const double root = std::copysign(size, b.step - a.step);
  return b.step - ((b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + (2 * root)));
}

/// The next try between the best point and the other end of a bracket, away from both.
inline double step_between(const LinePoint& best, const LinePoint& other) {
  const double width = other.step - best.step;
  if (std::isinf(other.value)) return best.step + ((best.step == 0 ? 0.25 : 0.5) * width);
  const double share = (cubic_minimum(best, other) - best.step) / width;
  return best.step + ((std::isnan(share) ? 0.5 : std::clamp(share, 0.05, 0.9)) * width);
}

/// The next try beyond two points that both lead downhill.
inline double step_beyond(const LinePoint& before, const LinePoint& last) {
  const double width = last.step - before.step;
  const double share = (cubic_minimum(before, last) - last.step) / width;
  return last.step + ((share > 0 ? std::clamp(share, 1.0, 10.0) : 10.0) * width);
}

struct LineResult {
  LinePoint point;  ///< its step is 0 if no lower point was found
  bool is_flat;     ///< it meets the condition on the slope too
};

/// `evaluate(step)` gives a `LinePoint`, and was last called at the result, if that has a step. Values that differ by
/// less than `noise` are judged by their slopes.
template <class Evaluate>
LineResult search_line(Evaluate evaluate, const LinePoint& start, double first_step, double noise) {
  constexpr double sufficient_decrease = 1e-4;
  constexpr double flat_enough = 0.9;
  constexpr int most_tries = 60;
  constexpr double narrowest = 1e-9;

  LinePoint best = start;
  LinePoint other = start;
  bool is_bracketed = false;
  double step = first_step;
  for (int tries = 0; tries < most_tries; ++tries) {
    const LinePoint point = evaluate(step);
    const LinePoint before = best;
    const double bound = std::min(best.value, start.value + (sufficient_decrease * step * start.slope));
    if (point.value > bound + noise) {
      other = point;
      is_bracketed = true;
    } else if (std::abs(point.slope) <= -flat_enough * start.slope) {
      return {point, true};
    } else {
      if (point.slope * (point.step - best.step) > 0) {
        other = best;
        is_bracketed = true;
      }
      best = point;
    }
    if (is_bracketed && std::abs(other.step - best.step) <= narrowest * best.step) break;
    step = is_bracketed ? step_between(best, other) : step_beyond(before, best);
  }
  return {best.value < start.value ? evaluate(best.step) : start, false};
}

}  // namespace loopgrad::detail::optim
