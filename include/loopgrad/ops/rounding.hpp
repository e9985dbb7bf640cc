// Rounding to whole numbers. An integer stays as it is, and every slope is 0.
#pragma once

#include <concepts>
#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/runtime/math.hpp>

namespace loopgrad {

/// Rounds down.
LOOPGRAD_UNARY(floor, detail::map_numbers<op::Floor>)

/// Rounds up.
LOOPGRAD_YIELDING_UNARY(ceil, detail::map_numbers<op::Ceil>)

/// Rounds to the nearest whole number, and a half away from 0.
LOOPGRAD_YIELDING_UNARY(round, detail::map_numbers<op::Round>)

/// Rounds towards 0.
LOOPGRAD_YIELDING_UNARY(trunc, detail::map_numbers<op::Trunc>)

template <>
struct Gradient<op::Floor> : NoGradient {};

template <>
struct Kernel<op::Floor> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    if constexpr (std::integral<V>)
      return x;
    else
      return detail::math::floor(x);
  }
};

template <>
struct Gradient<op::Ceil> : NoGradient {};

template <>
struct Kernel<op::Ceil> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    if constexpr (std::integral<V>)
      return x;
    else
      return detail::math::ceil(x);
  }
};

template <>
struct Gradient<op::Round> : NoGradient {};

template <>
struct Kernel<op::Round> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    if constexpr (std::integral<V>)
      return x;
    else
      return detail::math::round(x);
  }
};

template <>
struct Gradient<op::Trunc> : NoGradient {};

template <>
struct Kernel<op::Trunc> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    if constexpr (std::integral<V>)
      return x;
    else
      return detail::math::trunc(x);
  }
};

}  // namespace loopgrad
