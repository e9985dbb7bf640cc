// Functions that the standard library computes at run time, one lane after another.
#pragma once

#include <cmath>
#include <loopgrad/runtime/math/constant.hpp>
#include <loopgrad/runtime/math/value.hpp>

namespace loopgrad::detail::math {

template <Real T>
constexpr T sqrt(T x) {
  return __builtin_is_constant_evaluated() ? constant::sqrt(x) : std::sqrt(x);
}

template <RealBatch V>
V sqrt(V x) {
  return math::by_lane(math::sqrt<Element<V>>, x);
}

template <Real T>
constexpr T exp(T x) {
  return __builtin_is_constant_evaluated() ? constant::exp(x) : std::exp(x);
}

template <RealBatch V>
V exp(V x) {
  return math::by_lane(math::exp<Element<V>>, x);
}

template <Real T>
constexpr T expm1(T x) {
  return __builtin_is_constant_evaluated() ? constant::expm1(x) : std::expm1(x);
}

template <RealBatch V>
V expm1(V x) {
  return math::by_lane(math::expm1<Element<V>>, x);
}

template <Real T>
constexpr T log(T x) {
  return __builtin_is_constant_evaluated() ? constant::log(x) : std::log(x);
}

template <RealBatch V>
V log(V x) {
  return math::by_lane(math::log<Element<V>>, x);
}

template <Real T>
constexpr T log1p(T x) {
  return __builtin_is_constant_evaluated() ? constant::log1p(x) : std::log1p(x);
}

template <RealBatch V>
V log1p(V x) {
  return math::by_lane(math::log1p<Element<V>>, x);
}

template <Real T>
constexpr T sin(T x) {
  return __builtin_is_constant_evaluated() ? constant::sin(x) : std::sin(x);
}

template <RealBatch V>
V sin(V x) {
  return math::by_lane(math::sin<Element<V>>, x);
}

template <Real T>
constexpr T cos(T x) {
  return __builtin_is_constant_evaluated() ? constant::cos(x) : std::cos(x);
}

template <RealBatch V>
V cos(V x) {
  return math::by_lane(math::cos<Element<V>>, x);
}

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
constexpr T tanh(T x) {
  return __builtin_is_constant_evaluated() ? constant::tanh(x) : std::tanh(x);
}

template <RealBatch V>
V tanh(V x) {
  return math::by_lane(math::tanh<Element<V>>, x);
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
constexpr T lgamma(T x) {
  return __builtin_is_constant_evaluated() ? constant::lgamma(x) : std::lgamma(x);
}

template <RealBatch V>
V lgamma(V x) {
  return math::by_lane(math::lgamma<Element<V>>, x);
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

template <Real T>
constexpr T sigmoid(T x) {
  return constant::sigmoid(x);
}

template <RealBatch V>
V sigmoid(V x) {
  return math::by_lane(math::sigmoid<Element<V>>, x);
}

template <Real T>
constexpr T sigmoid_slope(T x) {
  return constant::sigmoid_slope(x);
}

template <RealBatch V>
V sigmoid_slope(V x) {
  return math::by_lane(math::sigmoid_slope<Element<V>>, x);
}

template <Real T>
constexpr T tanh_slope(T x) {
  return constant::tanh_slope(x);
}

template <RealBatch V>
V tanh_slope(V x) {
  return math::by_lane(math::tanh_slope<Element<V>>, x);
}

template <Real T>
constexpr T normal_quantile(T x) {
  return constant::normal_quantile(x);
}

template <RealBatch V>
V normal_quantile(V x) {
  return math::by_lane(math::normal_quantile<Element<V>>, x);
}

template <Real T>
constexpr T logaddexp(T x, T y) {
  return constant::logaddexp(x, y);
}

template <RealBatch V>
V logaddexp(V x, V y) {
  return math::by_lane(math::logaddexp<Element<V>>, x, y);
}

template <Real T>
constexpr T softplus(T x) {
  return constant::logaddexp(x, T{0});
}

template <RealBatch V>
V softplus(V x) {
  return math::by_lane(math::softplus<Element<V>>, x);
}

template <Real T>
constexpr T polygamma(int order, T x) {
  return constant::polygamma(order, x);
}

template <RealBatch V>
V polygamma(int order, V x) {
  return math::by_lane([order](Element<V> lane) { return constant::polygamma(order, lane); }, x);
}

}  // namespace loopgrad::detail::math
