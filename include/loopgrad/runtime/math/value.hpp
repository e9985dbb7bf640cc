// What the functions accept, a scalar or a batch, and how to visit a batch's lanes.
#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <loopgrad/runtime/simd/batch.hpp>
#include <type_traits>

// Forcing a large function inline in an unoptimised build only makes the build slower.
#ifdef __OPTIMIZE__
#define LOOPGRAD_MATH_INLINE [[gnu::always_inline]]
#else
#define LOOPGRAD_MATH_INLINE
#endif

namespace loopgrad::detail::math {

using simd::Real;

template <class V>
concept RealBatch = !Real<V> && (std::same_as<V, simd::Batch<float>> || std::same_as<V, simd::Batch<double>>);

template <class V>
concept Value = Real<V> || RealBatch<V>;

template <class V>
concept Number = simd::Arithmetic<V> || RealBatch<V>;

template <Value V>
using Element = std::conditional_t<std::same_as<V, float> || std::same_as<V, simd::Batch<float>>, float, double>;

template <Value V>
inline constexpr bool is_single = std::same_as<Element<V>, float>;

template <std::floating_point T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();

template <std::floating_point T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

/// `function` of each lane of the arguments.
template <RealBatch V, std::invocable<Element<V>> Function>
[[gnu::noinline]] V by_lane(Function function, V x) {
  Element<V> lanes[V::size];
  x.store_unaligned(lanes);
  for (auto& lane : lanes) lane = function(lane);
  return V::load_unaligned(lanes);
}

template <RealBatch V, std::invocable<Element<V>, Element<V>> Function>
[[gnu::noinline]] V by_lane(Function function, V x, V y) {
  Element<V> seconds[V::size];
  y.store_unaligned(seconds);
  return math::by_lane([&, lane = 0](Element<V> first) mutable { return function(first, seconds[lane++]); }, x);
}

/// `result`, but for the lanes that are not `served`, which go one by one through `Function`.
template <auto Function, Value V, class Mask, std::same_as<V>... Operands>
[[gnu::cold, gnu::noinline]] V patch_lanes(Mask served, V result, Operands... operands) {
  if constexpr (Real<V>) {
    return Function(operands...);
  } else {
    const V is_served = simd::select(served, V(1), V(0));
    for (std::size_t lane = 0; lane < V::size; ++lane)
      if (is_served.data[lane] == 0) result.data[lane] = Function(operands.data[lane]...);
    return result;
  }
}

/// For a kernel that serves only ordinary arguments: `Function` computes the others.
template <auto Function, Value V, class Mask, std::same_as<V>... Operands>
LOOPGRAD_MATH_INLINE inline V or_else(Mask served, V result, Operands... operands) {
  if (!simd::all(served)) [[unlikely]]
    return math::patch_lanes<Function>(served, result, operands...);
  return result;
}

}  // namespace loopgrad::detail::math
