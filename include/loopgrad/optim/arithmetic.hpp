#pragma once

// The arithmetic that update rules share, right over the whole range of their element type.

#include <algorithm>
#include <cmath>
#include <limits>
#include <loopgrad/runtime/simd/batch.hpp>

namespace loopgrad::detail::optim {

using simd::Batch;

/// Holds the square of any `double`.
using Wide = long double;

template <simd::Real T>
inline constexpr T smallest_normal = std::numeric_limits<T>::min();
template <simd::Real T>
inline constexpr T largest_finite = std::numeric_limits<T>::max();

template <simd::Real T>
constexpr Wide widen(T value) {
  return static_cast<Wide>(value);
}

/// Whether `T` holds `magnitude` with all its digits.
template <simd::Real T>
constexpr bool is_in_range(Wide magnitude) {
  return magnitude == 0 || (magnitude >= widen(smallest_normal<T>) && magnitude <= widen(largest_finite<T>));
}

template <simd::Real T>
[[gnu::always_inline]] inline Batch<T> setting(double value) {
  return simd::splat(static_cast<T>(value));
}

template <class Lanes>
[[gnu::always_inline]] inline Lanes square_root(Lanes x) {
  using std::sqrt;
  return sqrt(x);
}

/// An average that gets no gradient decays to a subnormal number and sticks there, making every later step slow.
template <simd::Real T>
[[gnu::always_inline]] inline Batch<T> flush_subnormal(Batch<T> x) {
  using std::abs;
  return simd::select(abs(x) < simd::splat(smallest_normal<T>), simd::splat(T{0}), x);
}

template <simd::Real T>
[[gnu::always_inline]] inline Batch<T> flush_positive_subnormal(Batch<T> x) {
  return simd::select(x < simd::splat(smallest_normal<T>), simd::splat(T{0}), x);
}

/// A factor that may lie outside the range of `T`, as the one that clips a huge gradient does.
template <simd::Real T>
class Scale {
 public:
  explicit Scale(double factor)
      : in_halves_(!is_in_range<T>(widen(factor))), factor_(setting<T>(in_halves_ ? std::sqrt(factor) : factor)) {}

  [[gnu::always_inline]] Batch<T> operator()(Batch<T> x) const {
    if (in_halves_) [[unlikely]]
      x *= factor_;
    return x * factor_;
  }

 private:
  bool in_halves_;
  Batch<T> factor_;
};

/// `beta * average + (1 - beta) * x`, from whichever weighs more, so that the other cannot cancel it.
template <simd::Real T>
class MovingAverage {
 public:
  explicit MovingAverage(double beta)
      : from_average_(beta >= 0.5), weight_(setting<T>(from_average_ ? 1 - beta : -beta)) {}

  [[nodiscard, gnu::always_inline]] Batch<T> with(Batch<T> average, Batch<T> x) const {
    return blend(average, x, x - average);
  }

  [[nodiscard, gnu::always_inline]] Batch<T> with_square(Batch<T> average, Batch<T> x) const {
    return blend(average, x * x, simd::fma(x, x, -average));
  }

 private:
  [[nodiscard, gnu::always_inline]] Batch<T> blend(Batch<T> average, Batch<T> x, Batch<T> difference) const {
    return simd::fma(weight_, difference, from_average_ ? average : x);
  }

  bool from_average_;
  Batch<T> weight_;
};

/// How a sum of squared gradients is kept in a `T`: as itself where it fits, and otherwise as minus its root.
template <simd::Real T>
class SquareStorage {
 public:
  /// A root below `negligible_root` changes no step.
  explicit SquareStorage(double negligible_root)
      : negligible_square_(widen(negligible_root) * widen(negligible_root)),
        underflow_matters_(negligible_square_ < widen(smallest_normal<T>)) {}

  /// Whether `updated`, which arithmetic in `T` made from `stored` and `gradient`, is right in every lane.
  [[nodiscard, gnu::always_inline]] bool fits(Batch<T> stored, Batch<T> gradient, Batch<T> updated) const {
    const Batch<T> zero = simd::splat(T{0});
    // One comparison finds both a stored root and an overflow, which times zero is NaN.
    auto right = simd::fma(updated, zero, stored) >= zero;
    if (underflow_matters_) [[unlikely]] {
      const auto untouched = simd::both(stored == zero, gradient == zero);
      right = simd::both(right, simd::either(updated >= simd::splat(smallest_normal<T>), untouched));
    }
    return simd::all(right);
  }

  [[nodiscard]] static Wide decode(T stored) { return stored < 0 ? widen(stored) * widen(stored) : widen(stored); }

  [[nodiscard]] T encode(Wide square) const {
    if (is_in_range<T>(square) || std::isnan(square)) return static_cast<T>(square);
    if (square < negligible_square_ && square < widen(smallest_normal<T>)) return 0;
    return -static_cast<T>(std::min(std::sqrt(square), widen(largest_finite<T>)));
  }

 private:
  Wide negligible_square_;
  bool underflow_matters_;
};

/// What can be added to `value` without changing it as a `T`.
template <simd::Real T>
constexpr double negligible_beside(double value) {
  return value * static_cast<double>(std::numeric_limits<T>::epsilon());
}

}  // namespace loopgrad::detail::optim
