#pragma once

// The L-BFGS method on a plain vector, with its options and its report.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <iosfwd>
#include <limits>
#include <loopgrad/optim/line_search.hpp>
#include <string>
#include <utility>
#include <vector>

namespace loopgrad {

/// The options of `minimise`.
struct MinimiseOptions {
  std::int64_t max_iterations = 15'000;
  /// It has converged once no element of the gradient is above this, or less for a function that starts below 1.
  double gradient_tolerance = 1e-6;
  /// It has also converged once a step lowers the value by less than this share of it.
  double value_tolerance = 1e-10;
  /// How many steps it remembers; each takes two copies of the parameters.
  int history = 20;
  /// Prints a line to `stderr` after every so many iterations; 0 prints none.
  std::int64_t print_every = 0;
};

/// Why `minimise` stopped. The first three mean that it converged.
enum class StopReason : unsigned char {
  small_gradient,
  small_change,
  rounding,
  max_iterations,
  no_descent,
  undefined_start
};

/// How `minimise` ended. It is true if it converged.
struct MinimiseReport {
  bool converged = false;
  double value = std::numeric_limits<double>::quiet_NaN();
  std::int64_t iterations = 0;
  std::int64_t evaluations = 0;
  /// The largest element of the gradient, in size.
  double gradient_norm = std::numeric_limits<double>::quiet_NaN();
  StopReason reason = StopReason::undefined_start;
  /// The message of the last error that it backed away from, if any.
  std::string error;

  explicit operator bool() const { return converged; }

  /// The report as text, which `<<` prints too.
  [[nodiscard]] std::string to_string() const {
    constexpr const char* reasons[] = {
        "the gradient is small",    "the value has stopped falling",
        "only rounding is left",    "it reached max_iterations",
        "no step lowers the value", "the value or its gradient is not finite at the start"};
    char line[256]{};
    static_cast<void>(std::snprintf(
        line, sizeof(line), "%s after %lld iterations and %lld evaluations, as %s: value %.10g, gradient %.3g",
        converged ? "converged" : "not converged", static_cast<long long>(iterations),
        static_cast<long long>(evaluations), reasons[static_cast<int>(reason)], value, gradient_norm));
    return converged || error.empty() ? line : line + ("; the last error was " + error);
  }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const MinimiseReport& report) {
    return out << report.to_string().c_str();
  }
};

namespace detail::optim {

using Numbers = std::vector<double>;

/// Four sums at once do not wait for each other.
inline double inner(const Numbers& a, const Numbers& b) {
  double sums[4]{};
  std::size_t k = 0;
  for (; k + 4 <= a.size(); k += 4)
    for (std::size_t lane = 0; lane < 4; ++lane) sums[lane] += a[k + lane] * b[k + lane];
  for (; k < a.size(); ++k) sums[0] += a[k] * b[k];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

inline void add_scaled(double factor, const Numbers& from, Numbers& to) {
  for (std::size_t k = 0; k < to.size(); ++k) to[k] += factor * from[k];
}

/// It is NaN if an element is.
inline double largest_size(const Numbers& numbers) {
  double largest = 0;
  for (const double number : numbers) largest = std::isnan(number) ? number : std::max(largest, std::abs(number));
  return largest;
}

/// A point, and what the function gives there.
struct Sample {
  Numbers x;
  Numbers gradient;
  double value = std::numeric_limits<double>::quiet_NaN();
};

/// The inverse Hessian that the last few steps imply.
template <class Vector>
class Curvature {
 public:
  explicit Curvature(int most) : most_(static_cast<std::size_t>(most)) {}

  [[nodiscard]] bool is_known() const { return !pairs_.empty(); }
  void forget() { pairs_.clear(); }

  /// A step along which the slope did not rise would make the matrix indefinite, and is left out.
  void learn(const Sample& from, const Sample& to) {
    spare_.step = to.x;
    spare_.change = to.gradient;
    add_scaled(-1, from.x, spare_.step);
    add_scaled(-1, from.gradient, spare_.change);
    spare_.overlap = inner(spare_.step, spare_.change);
    const double scale = spare_.overlap / inner(spare_.change, spare_.change);
    if (!(scale > 0) || std::isinf(scale)) return;
    scale_ = scale;
    if (pairs_.size() < most_) pairs_.emplace_back();
    for (Pair& pair : pairs_) std::swap(pair, spare_);
  }

  /// Minus the matrix times `gradient`. With nothing learnt, that is the steepest way down, at length 1.
  void find_direction(const Vector& gradient, Vector& direction) {
    direction = gradient;
    for (Pair& pair : pairs_) {
      pair.weight = inner(pair.step, direction) / pair.overlap;
      add_scaled(-pair.weight, pair.change, direction);
    }
    const double divisor = is_known() ? -1 / scale_ : -largest_size(gradient);
    for (double& element : direction) element /= divisor;
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair)
      add_scaled(-pair->weight - (inner(pair->change, direction) / pair->overlap), pair->step, direction);
    if (is_known()) return;
    const double length = std::sqrt(inner(direction, direction));
    for (double& element : direction) element /= length;
  }

 private:
  struct Pair {
    Vector step;
    Vector change;  // of the gradient
    double overlap = 0;
    double weight = 0;
  };

  std::size_t most_;
  std::vector<Pair> pairs_;  // newest first
  Pair spare_;
  double scale_ = 1;
};

/// `objective(sample)` fills in the value and the gradient, and may round `x`. `epsilon` is that of its arithmetic.
template <class Objective>
class Lbfgs {
 public:
  Lbfgs(Objective& objective, const MinimiseOptions& options, double epsilon, Sample& current)
      : objective_(objective),
        options_(options),
        epsilon_(epsilon),
        current_(current),
        trial_(current),
        curvature_(options.history) {}

  /// Moves `current` downhill. If the objective throws, that is still the last point that was accepted.
  MinimiseReport run() {
    const bool is_defined = evaluate(current_);
    scale_ = std::min({1.0, std::abs(current_.value), largest_size(current_.gradient)});
    report_.reason = is_defined ? descend() : StopReason::undefined_start;
    report_.converged = report_.reason <= StopReason::rounding;
    report_.value = current_.value;
    if (!current_.gradient.empty() || is_defined) report_.gradient_norm = largest_size(current_.gradient);
    return report_;
  }

 private:
  bool evaluate(Sample& sample) {
    ++report_.evaluations;
    objective_(sample);
    return std::isfinite(sample.value) && std::isfinite(largest_size(sample.gradient));
  }

  StopReason descend() {
    for (bool has_settled = false;;) {
      const double steepness = largest_size(current_.gradient);
      print_progress(steepness);
      if (steepness <= options_.gradient_tolerance * scale_) return StopReason::small_gradient;
      if (has_settled) return StopReason::small_change;
      if (report_.iterations >= options_.max_iterations) return StopReason::max_iterations;

      const bool is_informed = curvature_.is_known();
      LineResult found = search();
      if (found.point.step == 0) {
        const bool is_rounding = is_only_rounding(found.point.slope);
        curvature_.forget();
        if (is_informed) found = search();
        if (found.point.step == 0 && steepness <= options_.gradient_tolerance) return StopReason::small_gradient;
        if (found.point.step == 0) return is_rounding ? StopReason::rounding : StopReason::no_descent;
      }
      // A step that a wall cut short, or that knew no curvature, says nothing of how far the minimum is.
      has_settled = found.is_flat && curvature_.is_known() && current_.value - trial_.value <= negligible_change();
      curvature_.learn(current_, trial_);
      std::swap(current_, trial_);
      ++report_.iterations;
    }
  }

  LineResult search() {
    curvature_.find_direction(current_.gradient, direction_);
    const LinePoint start{0, current_.value, inner(current_.gradient, direction_)};
    if (!(start.slope < 0)) return {start, false};
    const auto at = [&](double step) -> LinePoint {
      trial_.x = current_.x;
      add_scaled(step, direction_, trial_.x);
      if (!evaluate(trial_)) return {step, std::numeric_limits<double>::infinity(), 0};
      return {step, trial_.value, inner(trial_.gradient, direction_)};
    };
    return search_line(at, start, 1, 4 * epsilon_ * std::abs(current_.value));
  }

  /// A value that falls to 0 never settles relative to itself.
  [[nodiscard]] double negligible_change() const {
    return options_.value_tolerance * std::max(std::abs(current_.value), 1e-3 * scale_);
  }

  /// Whether the step that the curvature asks for, with this slope, is lost in rounding.
  [[nodiscard]] bool is_only_rounding(double slope) const {
    return curvature_.is_known() && (std::abs(slope) <= 100 * epsilon_ * std::abs(current_.value) ||
                                     largest_size(direction_) <= 10 * epsilon_ * largest_size(current_.x));
  }

  void print_progress(double steepness) const {
    if (options_.print_every == 0 || report_.iterations % options_.print_every != 0) return;
    static_cast<void>(std::fprintf(stderr, "iteration %lld: value %.10g, gradient %.3g\n",
                                   static_cast<long long>(report_.iterations), current_.value, steepness));
  }

  Objective& objective_;
  const MinimiseOptions& options_;
  double epsilon_;
  Sample& current_;
  Sample trial_;
  Numbers direction_;
  Curvature<Numbers> curvature_;
  MinimiseReport report_;
  double scale_ = 1;  // below 1 for a function that starts small, so that the tolerances shrink with it
};

}  // namespace detail::optim
}  // namespace loopgrad
