// Judges a claimed slope of a function of one variable by finite differences.
#pragma once

#include <cstdint>
#include <limits>
#include <loopgrad/config.hpp>

namespace loopgrad::detail::differences {

constexpr double magnitude(double x) { return x < 0 ? -x : x; }
constexpr double larger(double a, double b) { return a < b ? b : a; }
constexpr double smaller(double a, double b) { return a < b ? a : b; }

/// Finite, with room to be divided by a step: a constant expression may not overflow or make a NaN.
constexpr bool is_usable(double x) { return !__builtin_isnan(x) && magnitude(x) < 1e250; }

/// A fixed, irregular number of either sign and of size 0.5 to 1.5, so that errors do not cancel in a weighted sum.
constexpr double weight(std::uint64_t k) {
  k = (k + 1) * 0x9E3779B97F4A7C15U;
  k = (k ^ (k >> 29U)) * 0xBF58476D1CE4E5B9U;
  return ((k >> 63U) != 0 ? -1 : 1) * (0.5 + (static_cast<double>((k >> 40U) & 0xFFFFFU) * 0x1p-20));
}

struct Precision {
  double epsilon;
  double step;  // about the cube root of epsilon, which balances rounding against curvature
  double tolerance;
};

inline constexpr Precision single_precision{std::numeric_limits<float>::epsilon(), 0x1p-8, 2e-3};
inline constexpr Precision double_precision{std::numeric_limits<double>::epsilon(), 0x1p-17, 1e-6};

/// What is known about a line through the point before anything moves along it.
struct Claim {
  Precision precision;
  double value;
  double slope;
  double scale;     // of the terms that the slope sums
  double rounding;  // how wrong one value may be
  double room;      // the least coordinate, in units of the line's direction; 0 if one is 0
};

struct Verdict {
  bool passed;
  double estimate;
  double tolerance;
};

/// Slopes from five points, `step` apart.
struct Stencil {
  bool has_left = false;
  bool has_right = false;
  double central = 0;
  double left = 0;
  double right = 0;
  double far_left = 0;  // these two leave out the point itself
  double far_right = 0;
  double noise = 0;

  [[nodiscard]] constexpr bool is_whole() const { return has_left && has_right; }
  [[nodiscard]] constexpr double spread() const {
    return larger(magnitude(left - right), larger(magnitude(left - central), magnitude(right - central)));
  }
  /// Whether one smooth curve fits the points, beside a discrepancy of `gap`.
  [[nodiscard]] constexpr bool is_smooth(double gap) const { return is_whole() && spread() < gap / 4; }
};

/// `Line` gives the function's value at a distance from the point, or NaN.
template <class Line>
class Judge {
 public:
  constexpr Judge(const Claim& claim, Line& line) : claim_(claim), line_(line) {}

  /// One central difference, which settles nearly every line.
  constexpr Verdict glance() {
    const double step = claim_.precision.step;
    before_ = line_(-step);
    after_ = line_(step);
    if (!is_usable(before_) || !is_usable(after_)) return {false, std::numeric_limits<double>::quiet_NaN(), 0};
    const Verdict verdict = compare((after_ - before_) / (2 * step), claim_.rounding / step);
    const double sharp = compare(verdict.estimate, 0).tolerance;
    return verdict.passed && gap(verdict.estimate) > sharp ? sharpened(verdict) : verdict;
  }

  /// After a failed `glance`, looks for an excuse: hidden rounding, strong curvature, or a kink or jump nearby.
  /// One at the point itself is an excuse only `on_one_element`.
  constexpr Verdict examine(Verdict best, bool on_one_element) {
    if (convicted_) return best;
    double step = claim_.precision.step;
    Stencil last = stencil(step, before_, after_);
    if (const Verdict verdict = any_side(last); verdict.passed) return verdict;
    if (const Stencil wide = stencil(step * ratio); wide.is_whole() && compare(wide.central, wide.noise).passed)
      return compare(wide.central, wide.noise);
    for (int rung = 0; rung < most_rungs; ++rung) {
      // A value that is not finite suggests a boundary at 0.
      const double wanted = last.is_whole() || claim_.room == 0
                                ? step / ratio
                                : smaller(step / ratio, claim_.room * claim_.precision.step);
      // A step at which rounding could hide the discrepancy proves nothing.
      if (8 * claim_.rounding >= (step / 2) * discrepancy(last) || wanted < claim_.precision.epsilon * claim_.room)
        break;
      step = larger(wanted, 8 * claim_.rounding / discrepancy(last));
      const Stencil next = stencil(step);
      if (const Verdict verdict = any_side(next); verdict.passed) return verdict;
      const bool settled = next.is_smooth(gap(next.central)) && last.is_smooth(gap(last.central)) &&
                           magnitude(next.central - last.central) <= compare(next.central, next.noise).tolerance;
      last = next;
      if (settled) break;
    }
    // What is left of the curvature may be as large as the discrepancy when rounding stops the descent.
    if (last.is_whole() && last.spread() < ratio * last.noise && compare(last.central, last.spread()).passed)
      return compare(last.central, last.spread());
    if (last.is_whole() && on_one_element && is_excused_at_point(last)) return {true, claim_.slope, 0};
    if (last.has_left || last.has_right) best = compare(nearest(last), last.noise);
    return {false, best.estimate, best.tolerance};
  }

 private:
  static constexpr double ratio = 16;
  static constexpr int most_rungs = 24;

  [[nodiscard]] constexpr double gap(double estimate) const { return magnitude(estimate - claim_.slope); }

  [[nodiscard]] constexpr Verdict compare(double estimate, double noise) const {
    const double tolerance = (claim_.precision.tolerance * larger(claim_.scale, magnitude(claim_.slope))) + noise;
    return {gap(estimate) <= tolerance, estimate, tolerance};
  }

  /// The estimate to quote: the central one, unless only one side can be believed.
  [[nodiscard]] constexpr double nearest(const Stencil& s) const {
    if (s.is_smooth(gap(s.central))) return s.central;
    if (!s.is_whole()) return s.has_left ? s.left : s.right;
    return magnitude(s.left - s.far_left) < magnitude(s.right - s.far_right) ? s.left : s.right;
  }

  [[nodiscard]] constexpr double discrepancy(const Stencil& s) const {
    const double left = s.has_left ? smaller(gap(s.left), gap(s.far_left)) : 1e250;
    return s.has_right ? smaller(left, smaller(gap(s.right), gap(s.far_right))) : left;
  }

  /// Where a large value drowns the slope, a longer step may still show it to be wrong.
  constexpr Verdict sharpened(const Verdict& verdict) {
    const Stencil wide = stencil(claim_.precision.step * ratio);
    const Verdict sharper = compare(wide.central, wide.noise);
    convicted_ = !sharper.passed && wide.is_smooth(gap(wide.central)) &&
                 magnitude(wide.central - verdict.estimate) < gap(verdict.estimate);
    return convicted_ ? sharper : verdict;
  }

  [[nodiscard]] constexpr Verdict any_side(const Stencil& s) const {
    if (s.is_whole() && compare(s.central, s.noise).passed) return compare(s.central, s.noise);
    if (s.has_left && compare(s.left, s.noise).passed) return compare(s.left, s.noise);
    return s.has_right ? compare(s.right, s.noise) : Verdict{false, 0, 0};
  }

  /// At a kink any slope between the two sides will do, and at an isolated value that of either side.
  [[nodiscard]] constexpr bool is_excused_at_point(const Stencil& s) const {
    if (s.is_smooth(gap(s.central))) return false;
    const double bend = magnitude(s.left - s.right);
    const bool is_kink = magnitude(s.left - s.far_left) < bend / 16 && magnitude(s.right - s.far_right) < bend / 16;
    if (is_kink) return smaller(s.left, s.right) <= claim_.slope && claim_.slope <= larger(s.left, s.right);
    return compare(s.far_left, s.noise).passed || compare(s.far_right, s.noise).passed;
  }

  constexpr Stencil stencil(double step) {
    const double before = line_(-step);
    return stencil(step, before, line_(step));
  }

  constexpr Stencil stencil(double step, double before, double after) {
    const double first = line_(-2 * step);
    const double last = line_(2 * step);
    Stencil s{is_usable(first) && is_usable(before), is_usable(after) && is_usable(last)};
    s.noise = claim_.rounding / step;
    if (s.has_left) {
      s.far_left = (before - first) / step;
      s.left = ((3 * (claim_.value - before) / step) - s.far_left) / 2;
    }
    if (s.has_right) {
      s.far_right = (last - after) / step;
      s.right = ((3 * (after - claim_.value) / step) - s.far_right) / 2;
    }
    if (s.is_whole()) {
      s.central = ((8 * (after - before)) - (last - first)) / (12 * step);
      // Terms of ordinary size that cancel leave rounding which only the fourth difference shows.
      const double fourth = first + last - (4 * (before + after)) + (6 * claim_.value);
      const double units = magnitude(fourth) / claim_.precision.epsilon;
      if (step >= claim_.precision.step && units > 1.0 / 64 && units < 64) s.noise += magnitude(fourth) / step;
    }
    return s;
  }

  const Claim& claim_;
  Line& line_;
  double before_ = 0;
  double after_ = 0;
  bool convicted_ = false;
};

}  // namespace loopgrad::detail::differences
