#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <loopgrad/optim/groups.hpp>
#include <loopgrad/runtime/simd/batch.hpp>
#include <type_traits>

namespace loopgrad {
namespace detail::optim {

/// Calls `f(elements, count)` for each member: all of a dense one, and the rows present in a sparse one.
template <class Gradients, class F>
void for_each_array(Gradients& gradients, const F& f) {
  detail::for_each_leaf(gradients, [&]<class A>(A& leaf) {
    if constexpr (is_sparse<A> && std::is_const_v<A>)
      f(leaf.values().data(), leaf.values().size());
    else if constexpr (is_sparse<A>)
      f(SlicesAccess::rows(leaf), leaf.values().size());
    else
      f(leaf_access::elements(leaf), leaf_access::size_of(leaf));
  });
}

template <simd::Real T>
double sum_of_squares(const T* elements, std::int64_t count) {
  // Short blocks keep float sums accurate, and let one block's additions overlap the next one's.
  constexpr std::int64_t block = 32 * simd::width<T>;
  double total = 0;
  std::int64_t i = 0;
  for (; i + block <= count; i += block) {
    simd::Batch<T> sums = simd::splat(T{0});
    for (std::int64_t j = 0; j < block; j += simd::width<T>) {
      const simd::Batch<T> x = simd::load(elements + i + j);
      sums = simd::fma(x, x, sums);
    }
    total += simd::sum_lanes(sums);
  }
  for (; i < count; ++i) total += static_cast<double>(elements[i]) * elements[i];
  return total;
}

/// Slower, and right even where squares overflow or underflow.
template <simd::Real T>
double rescaled_norm(const T* elements, std::int64_t count) {
  double largest = 0;
  for (std::int64_t i = 0; i < count; ++i) largest = std::max<double>(largest, std::abs(elements[i]));
  if (largest == 0 || std::isinf(largest)) return largest;
  double total = 0;
  for (std::int64_t i = 0; i < count; ++i) total += (elements[i] / largest) * (elements[i] / largest);
  return largest * std::sqrt(total);
}

template <simd::Real T>
double euclidean_norm(const T* elements, std::int64_t count) {
  const double squares = optim::sum_of_squares(elements, count);
  const double smallest_trusted = static_cast<double>(count) * std::numeric_limits<T>::min();
  return std::isinf(squares) || squares < smallest_trusted ? optim::rescaled_norm(elements, count) : std::sqrt(squares);
}

inline double scale_for(double norm, double max_norm, Site site) {
  if (!(max_norm >= 0)) refuse_setting(site, "max_norm", "at least 0", max_norm);
  if (!std::isfinite(norm)) refuse_setting(site, "the gradient's norm", "finite", norm);
  return norm > max_norm ? max_norm / norm : 1;
}

}  // namespace detail::optim

/// The Euclidean norm of all the members' elements together.
template <GradientGroup Gradients>
[[nodiscard]] double global_norm(const Gradients& gradients) {
  double norm = 0;
  detail::optim::for_each_array(gradients, [&](const auto* elements, std::int64_t count) {
    norm = std::hypot(norm, detail::optim::euclidean_norm(elements, count));
  });
  return norm;
}

/// The factor, at most 1, that brings the global norm down to `max_norm`. Give it to `step` to clip without a copy.
template <GradientGroup Gradients>
[[nodiscard]] double clip_scale(const Gradients& gradients, double max_norm,
                                detail::Caller caller = detail::Caller::here()) {
  return detail::optim::scale_for(loopgrad::global_norm(gradients), max_norm, caller.in("clip_scale"));
}

/// Scales `gradients` in place so that their global norm is at most `max_norm`, and returns the norm that they had.
template <WritableGradientGroup Gradients>
double clip_by_global_norm(Gradients&& gradients, double max_norm, detail::Caller caller = detail::Caller::here()) {
  const double norm = loopgrad::global_norm(gradients);
  const double scale = detail::optim::scale_for(norm, max_norm, caller.in("clip_by_global_norm"));
  if (scale < 1) {
    detail::optim::for_each_array(gradients, [scale]<class T>(T* elements, std::int64_t count) {
      namespace simd = detail::simd;
      const simd::Batch<T> factor = simd::splat(static_cast<T>(scale));
      std::int64_t i = 0;
      for (; i + simd::width<T> <= count; i += simd::width<T>)
        simd::store(elements + i, simd::load(elements + i) * factor);
      for (; i < count; ++i) elements[i] *= static_cast<T>(scale);
    });
  }
  return norm;
}

}  // namespace loopgrad
