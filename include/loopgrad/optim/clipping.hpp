#pragma once

#include <loopgrad/prologue.inc>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <loopgrad/optim/arithmetic.hpp>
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
  // Short runs keep float sums accurate, and let one run's additions overlap the next one's.
  constexpr std::int64_t run_length = 32 * simd::width<T>;
  double total = 0;
  std::int64_t i = 0;
  for (; i + run_length <= count; i += run_length) {
    simd::Batch<T> sums = simd::splat(T{0});
    for (std::int64_t j = 0; j < run_length; j += simd::width<T>) {
      const simd::Batch<T> x = simd::load(elements + i + j);
      sums = simd::fma(x, x, sums);
    }
    total += static_cast<double>(simd::sum_lanes(sums));
  }
  for (; i < count; ++i) total += static_cast<double>(elements[i]) * static_cast<double>(elements[i]);
  return total;
}

/// Slower, and right even where squares overflow or underflow.
template <simd::Real T>
double rescaled_norm(const T* elements, std::int64_t count) {
  double largest = 0;
  for (std::int64_t i = 0; i < count; ++i) largest = std::max(largest, std::abs(static_cast<double>(elements[i])));
  if (largest == 0 || std::isinf(largest)) return largest;
  double total = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const double share = static_cast<double>(elements[i]) / largest;
    total += share * share;
  }
  return largest * std::sqrt(total);
}

template <simd::Real T>
double euclidean_norm(const T* elements, std::int64_t count) {
  const double squares = optim::sum_of_squares(elements, count);
  const double smallest_trusted = static_cast<double>(count) * static_cast<double>(smallest_normal<T>);
  return std::isinf(squares) || squares < smallest_trusted ? optim::rescaled_norm(elements, count) : std::sqrt(squares);
}

template <simd::Real T>
void scale_elements(T* elements, std::int64_t count, double factor) {
  const Scale<T> scale(factor);
  std::int64_t i = 0;
  for (; i + simd::width<T> <= count; i += simd::width<T>) simd::store(elements + i, scale(simd::load(elements + i)));
  if (const auto rest = static_cast<int>(count - i); rest > 0)
    simd::store_first(elements + i, scale(simd::load_first(elements + i, rest, T{0})), rest);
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
    detail::optim::for_each_array(gradients, [scale](auto* elements, std::int64_t count) {
      detail::optim::scale_elements(elements, count, scale);
    });
  }
  return norm;
}

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
