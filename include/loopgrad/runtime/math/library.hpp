// The less common functions. A batch is computed one lane after another, mostly by the standard library.
#pragma once

#include <cmath>
#include <loopgrad/runtime/math/constant.hpp>
#include <loopgrad/runtime/math/value.hpp>

namespace loopgrad::detail::math {

template <Real T>
constexpr T tan(T x) {
  return __builtin_is_constant_evaluated() ? constant::tan(x) : std::tan(x);
}

template <RealBatch V>
V tan(V x) {
  return math::by_lane(math::tan<Element<V>>, x);
}

template <Real T>
constexpr T asin(T x) {
  return __builtin_is_constant_evaluated() ? constant::asin(x) : std::asin(x);
}

template <RealBatch V>
V asin(V x) {
  return math::by_lane(math::asin<Element<V>>, x);
}

template <Real T>
constexpr T acos(T x) {
  return __builtin_is_constant_evaluated() ? constant::acos(x) : std::acos(x);
}

template <RealBatch V>
V acos(V x) {
  return math::by_lane(math::acos<Element<V>>, x);
}

template <Real T>
constexpr T atan(T x) {
  return __builtin_is_constant_evaluated() ? constant::atan(x) : std::atan(x);
}

template <RealBatch V>
V atan(V x) {
  return math::by_lane(math::atan<Element<V>>, x);
}

template <Real T>
constexpr T sinh(T x) {
  return __builtin_is_constant_evaluated() ? constant::sinh(x) : std::sinh(x);
}

template <RealBatch V>
V sinh(V x) {
  return math::by_lane(math::sinh<Element<V>>, x);
}

template <Real T>
constexpr T cosh(T x) {
  return __builtin_is_constant_evaluated() ? constant::cosh(x) : std::cosh(x);
}

template <RealBatch V>
V cosh(V x) {
  return math::by_lane(math::cosh<Element<V>>, x);
}

template <Real T>
constexpr T erf(T x) {
  return __builtin_is_constant_evaluated() ? constant::erf(x) : std::erf(x);
}

template <RealBatch V>
V erf(V x) {
  return math::by_lane(math::erf<Element<V>>, x);
}

template <Real T>
constexpr T erfc(T x) {
  return __builtin_is_constant_evaluated() ? constant::erfc(x) : std::erfc(x);
}

template <RealBatch V>
V erfc(V x) {
  return math::by_lane(math::erfc<Element<V>>, x);
}

template <Real T>
constexpr T pow(T x, T y) {
  return __builtin_is_constant_evaluated() ? constant::pow(x, y) : std::pow(x, y);
}

template <RealBatch V>
V pow(V x, V y) {
  return math::by_lane(math::pow<Element<V>>, x, y);
}

template <Real T>
constexpr T fmod(T x, T y) {
  return __builtin_is_constant_evaluated() ? constant::fmod(x, y) : std::fmod(x, y);
}

template <RealBatch V>
V fmod(V x, V y) {
  return math::by_lane(math::fmod<Element<V>>, x, y);
}

template <Real T>
constexpr T atan2(T y, T x) {
  return __builtin_is_constant_evaluated() ? constant::atan2(y, x) : std::atan2(y, x);
}

template <RealBatch V>
V atan2(V y, V x) {
  return math::by_lane(math::atan2<Element<V>>, y, x);
}

template <Real T>
constexpr T hypot(T x, T y) {
  return __builtin_is_constant_evaluated() ? constant::hypot(x, y) : std::hypot(x, y);
}

template <RealBatch V>
V hypot(V x, V y) {
  return math::by_lane(math::hypot<Element<V>>, x, y);
}

/// std::lgamma writes the global `signgam`, which would be a data race between threads.
template <Real T>
constexpr T lgamma(T x) {
#ifdef __GLIBC__
  if (!__builtin_is_constant_evaluated()) {
    int sign_of_gamma = 0;
    return static_cast<T>(::lgamma_r(x, &sign_of_gamma));
  }
#endif
  return constant::lgamma(x);
}

template <RealBatch V>
V lgamma(V x) {
  return math::by_lane(math::lgamma<Element<V>>, x);
}

/// The derivative of lgamma of order `order` + 1, for orders 0 to 170.
template <Real T>
constexpr T polygamma(int order, T x) {
  return constant::polygamma(order, x);
}

template <RealBatch V>
V polygamma(int order, V x) {
  return math::by_lane([order](Element<V> lane) { return constant::polygamma(order, lane); }, x);
}

}  // namespace loopgrad::detail::math
