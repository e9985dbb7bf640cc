// The error and gamma functions.
#pragma once

#include <loopgrad/ops/exponential.hpp>
#include <loopgrad/runtime/math.hpp>
#include <loopgrad/trace/expr.hpp>
#include <numbers>

namespace loopgrad {

template <Elementwise V>
constexpr auto erf(V x) {
  return detail::map_real<op::Erf>(x);
}

template <Elementwise V>
constexpr auto erfc(V x) {
  return detail::map_real<op::Erfc>(x);
}

template <Elementwise V>
constexpr auto lgamma(V x) {
  return detail::map_real<op::Lgamma>(x);
}

template <>
struct Gradient<op::Erf> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (2 * std::numbers::inv_sqrtpi * exp(-square(arg<0>))));
};

template <>
struct Kernel<op::Erf> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::erf(x);
  }
};

template <>
struct Gradient<op::Erfc> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (-2 * std::numbers::inv_sqrtpi * exp(-square(arg<0>))));
};

template <>
struct Kernel<op::Erfc> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::erfc(x);
  }
};

template <>
struct Gradient<op::Lgamma> {
  static constexpr auto rule = hana::make_basic_tuple(dy * detail::rule_node<op::Polygamma>(0, arg<0>));
};

template <>
struct Kernel<op::Lgamma> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::lgamma(x);
  }
};

/// Its order is always a constant.
template <>
struct Gradient<op::Polygamma> {
  static constexpr auto rule = hana::make_basic_tuple(0.0, dy* detail::rule_node<op::Polygamma>(arg<0> + 1, arg<1>));
};

template <>
struct Kernel<op::Polygamma> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V order, V x) {
    return detail::math::polygamma(static_cast<int>(order), x);
  }
};

}  // namespace loopgrad
