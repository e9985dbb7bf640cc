// Compares a gradient with finite differences, one element or one range of elements at a time.
#pragma once

#include <cstdint>
#include <limits>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/transform/finite_differences.hpp>
#include <loopgrad/transform/gradient_report.hpp>
#include <loopgrad/tree/node.hpp>
#include <type_traits>

namespace loopgrad::detail::differences {

/// Moves the elements of one scalar or tensor, and keeps the worst comparison.
template <class Objective>
class Prober {
 public:
  GradientReport report;

  /// `objective()` reads the elements that are moved; `size` is that of the terms that it sums.
  constexpr Prober(Objective& objective, double value, double size)
      : objective_(objective), value_(value), size_(size) {}

  template <class T>
  constexpr void check(T* elements, const T* gradient, Int count, Precision precision, int argument, int member) {
    double terms = 0;
    for (Int k = 0; k < count; ++k)
      terms += is_usable(gradient[k]) && is_usable(elements[k]) ? magnitude(double{gradient[k]} * elements[k]) : 0;
    // Rounding errors add up as a random walk.
    for (Int rest = count; rest >= 4; rest /= 4) terms /= 2;
    const Leaf<T> leaf{elements, gradient, precision, 4 * precision.epsilon * (size_ + terms), argument, member};
    const Int ranges = count <= (thrifty_ ? 8 : 256) ? count : thrifty_ ? 2 : 32;
    for (Int k = 0; k < ranges && (report.passed || !thrifty_ || ranges == count); ++k)
      check_range(leaf, count * k / ranges, count * (k + 1) / ranges, true);
  }

 private:
  template <class T>
  struct Leaf {
    T* elements;
    const T* gradient;
    Precision precision;
    double rounding;
    int argument;
    int member;
  };

  /// A range that disagrees is halved until one element is to blame, or none is.
  template <class T>
  constexpr bool check_range(const Leaf<T>& leaf, Int begin, Int end, bool patient) {
    const Int count = end - begin;
    if (compare(leaf, begin, count, patient || count == 1)) return true;
    return count > 1 && check_range(leaf, begin, begin + (count / 2), !thrifty_) &&
           check_range(leaf, begin + (count / 2), end, !thrifty_);
  }

  template <class T>
  constexpr bool compare(const Leaf<T>& leaf, Int begin, Int count, bool patient) {
    T* const moved = leaf.elements + begin;
    const T* const gradient = leaf.gradient + begin;
    double* const origin = scratch_.reserve(2 * count);
    double* const direction = origin + count;
    Claim claim{leaf.precision, value_, 0, 0, leaf.rounding, 1};
    bool usable = is_usable(value_);
    for (Int k = 0; k < count && usable; ++k) {
      // An infinite element, such as a mask, stays where it is.
      origin[k] = moved[k];
      const double size = is_usable(origin[k]) ? magnitude(origin[k]) : -1;
      direction[k] = size < 0 ? 0 : larger(size, 1) * (count == 1 ? 1 : weight(static_cast<std::uint64_t>(begin + k)));
      usable = is_usable(gradient[k]);
      if (!usable) break;
      claim.slope += gradient[k] * direction[k];
      claim.room = size < 0 ? claim.room : smaller(claim.room, size);
      claim.scale = larger(claim.scale, magnitude(gradient[k] * direction[k]));
    }
    const auto line = [&](double distance) {
      for (Int k = 0; k < count; ++k) moved[k] = static_cast<T>(origin[k] + (distance * direction[k]));
      return objective_();
    };
    Verdict verdict{false, std::numeric_limits<double>::quiet_NaN(), 0};
    if (usable || (count == 1 && is_usable(value_))) {
      Judge judge(claim, line);
      verdict = judge.glance();
      if (usable && !verdict.passed && patient) verdict = judge.examine(verdict, count == 1);
      verdict.passed = verdict.passed && usable;
      for (Int k = 0; k < count; ++k) moved[k] = static_cast<T>(origin[k]);
    }
    if (verdict.passed || count == 1) {
      const double unit = count == 1 && is_usable(value_) && direction[0] != 0 ? direction[0] : 1;
      keep({verdict.passed, 1, leaf.argument, leaf.member, begin, count, count == 1 ? gradient[0] : claim.slope,
            is_usable(verdict.estimate) ? verdict.estimate / unit : verdict.estimate, verdict.tolerance / unit});
    }
    return verdict.passed;
  }

  /// The worst is a failure, and then whatever uses most of its tolerance.
  constexpr void keep(const GradientReport& found) {
    constexpr double most = 1e20;
    const double gap =
        is_usable(found.derived) && is_usable(found.numerical) ? magnitude(found.derived - found.numerical) : -1;
    const double share = gap == 0 ? 0 : gap < 0 || gap / most >= found.tolerance ? most : gap / found.tolerance;
    if (found.passed == report.passed ? share <= worst_share_ : found.passed) return;
    report = found;
    worst_share_ = share;
  }

  Objective& objective_;
  double value_;
  double size_;
  bool thrifty_ = std::is_constant_evaluated();  // a constant expression has few steps to spend
  double worst_share_ = -1;
  Buffer<double> scratch_;
};

}  // namespace loopgrad::detail::differences
