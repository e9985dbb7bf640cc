// The square root.
#pragma once

#include <loopgrad/runtime/math/constant.hpp>
#include <loopgrad/runtime/math/primitives.hpp>

namespace loopgrad::detail::math {

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V sqrt(V x) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::sqrt(x);
  return fast::sqrt(x);
}

}  // namespace loopgrad::detail::math
