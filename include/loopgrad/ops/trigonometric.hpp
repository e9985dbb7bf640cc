// Trigonometric functions and their inverses.
#pragma once

#include <loopgrad/ops/exponential.hpp>
#include <loopgrad/runtime/math.hpp>
#include <loopgrad/trace/expr.hpp>

namespace loopgrad {

template <Elementwise V>
constexpr auto sin(V x) {
  return detail::map_real<op::Sin>(x);
}

template <Elementwise V>
constexpr auto cos(V x) {
  return detail::map_real<op::Cos>(x);
}

template <Elementwise V>
constexpr auto tan(V x) {
  return detail::map_real<op::Tan>(x);
}

template <Elementwise V>
constexpr auto asin(V x) {
  return detail::map_real<op::Asin>(x);
}

template <Elementwise V>
constexpr auto acos(V x) {
  return detail::map_real<op::Acos>(x);
}

template <Elementwise V>
constexpr auto atan(V x) {
  return detail::map_real<op::Atan>(x);
}

template <Elementwise A, Elementwise B>
constexpr auto atan2(A y, B x, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Atan2, detail::Domain::real>(caller.in("atan2"), y, x);
}

template <>
struct Gradient<op::Sin> {
  static constexpr auto rule = hana::make_basic_tuple(dy * cos(arg<0>));
};

template <>
struct Kernel<op::Sin> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sin(x);
  }
};

template <>
struct Gradient<op::Cos> {
  static constexpr auto rule = hana::make_basic_tuple(-(dy * sin(arg<0>)));
};

template <>
struct Kernel<op::Cos> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::cos(x);
  }
};

template <>
struct Gradient<op::Tan> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (1 + square(result)));
};

template <>
struct Kernel<op::Tan> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::tan(x);
  }
};

template <>
struct Gradient<op::Asin> {
  static constexpr auto rule = hana::make_basic_tuple(dy / sqrt((1 - arg<0>)*(1 + arg<0>)));
};

template <>
struct Kernel<op::Asin> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::asin(x);
  }
};

template <>
struct Gradient<op::Acos> {
  static constexpr auto rule = hana::make_basic_tuple(-(dy / sqrt((1 - arg<0>)*(1 + arg<0>))));
};

template <>
struct Kernel<op::Acos> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::acos(x);
  }
};

template <>
struct Gradient<op::Atan> {
  static constexpr auto rule = hana::make_basic_tuple(dy / (1 + square(arg<0>)));
};

template <>
struct Kernel<op::Atan> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::atan(x);
  }
};

/// Dividing by the radius twice cannot overflow or underflow as its square would.
template <>
struct Gradient<op::Atan2> {
  static constexpr auto radius = hypot(arg<0>, arg<1>);
  static constexpr auto rule =
      hana::make_basic_tuple(dy * (arg<1> / radius / radius), -(dy*(arg<0> / radius / radius)));
};

template <>
struct Kernel<op::Atan2> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V y, V x) {
    return detail::math::atan2(y, x);
  }
};

}  // namespace loopgrad
