// A number of a loop in several trips at once. It is the compiler's own vector type and not a `Batch`, because its
// arithmetic must be a constant expression, and must cost no more to compile than a scalar's.
#pragma once

#include <array>
#include <bit>
#include <loopgrad/runtime/simd/batch.hpp>
#include <loopgrad/runtime/simd/walk.hpp>
#include <utility>

namespace loopgrad::detail::simd {

// Before version 18, clang cannot take such a vector apart in a constant expression.
#if LOOPGRAD_HAS_XSIMD && (!defined(__clang__) || __clang_major__ >= 18)
inline constexpr bool has_lanes = true;
#else
inline constexpr bool has_lanes = false;
#endif

using FloatLanes [[gnu::vector_size(width<float> * sizeof(float))]] = float;
using DoubleLanes [[gnu::vector_size(width<double> * sizeof(double))]] = double;

template <class T>
using Lanes = std::conditional_t<std::same_as<T, float>, FloatLanes, DoubleLanes>;

template <class X>
concept AnyLanes = std::same_as<X, FloatLanes> || std::same_as<X, DoubleLanes>;

/// A scalar stands for the same number in every lane.
template <Real T, class X>
LOOPGRAD_INLINE constexpr T lane_of(X x, int lane) {
  if constexpr (Real<X>)
    return x;
  else if (__builtin_is_constant_evaluated())
    return std::bit_cast<std::array<T, width<T>>>(x)[static_cast<unsigned>(lane)];
  else
    return x[lane];
}

template <Real T, class X>
LOOPGRAD_INLINE inline Batch<T> as_batch(X x) {
  if constexpr (Real<X>)
    return splat(x);
  else
    return __builtin_bit_cast(Batch<T>, x);
}

template <Real T, class Make, int... Numbers>
LOOPGRAD_INLINE constexpr Lanes<T> lanes_from(const Make& make, std::integer_sequence<int, Numbers...> /*lanes*/) {
  return Lanes<T>{static_cast<T>(make(Numbers))...};
}

/// Each lane holds `make(lane)`.
template <Real T, class Make>
LOOPGRAD_INLINE constexpr Lanes<T> lanes_from(const Make& make) {
  return simd::lanes_from<T>(make, std::make_integer_sequence<int, width<T>>{});
}

}  // namespace loopgrad::detail::simd
