// Trigonometric functions and their inverses.
#pragma once

#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/runtime/math.hpp>

namespace loopgrad {

/// The sine of an angle in radians.
LOOPGRAD_UNARY(sin, detail::map_reals<op::Sin>)

/// The cosine of an angle in radians.
LOOPGRAD_UNARY(cos, detail::map_reals<op::Cos>)

/// The tangent of an angle in radians.
LOOPGRAD_UNARY(tan, detail::map_reals<op::Tan>)

/// The inverse of `sin`, in [-pi / 2, pi / 2].
LOOPGRAD_UNARY(asin, detail::map_reals<op::Asin>)

/// The inverse of `cos`, in [0, pi].
LOOPGRAD_UNARY(acos, detail::map_reals<op::Acos>)

/// The inverse of `tan`, in [-pi / 2, pi / 2].
LOOPGRAD_UNARY(atan, detail::map_reals<op::Atan>)

/// The angle of the point (x, y), in [-pi, pi].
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) { return hana::make_basic_tuple(-(d_out * sin(x))); }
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
  static constexpr auto trees(auto /*x*/, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (1 + square(out)));
  }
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out / sqrt((1 - x) * (1 + x)));
  }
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(-(d_out / sqrt((1 - x) * (1 + x))));
  }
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
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out / (1 + square(x)));
  }
};

template <>
struct Kernel<op::Atan> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::atan(x);
  }
};

template <>
struct Gradient<op::Atan2> {
  static constexpr auto trees(auto y, auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::Atan2Slope>(y, x),
                                  -(d_out * detail::rule_node<op::Atan2Slope>(x, y)));
  }
};

template <>
struct Kernel<op::Atan2> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V y, V x) {
    return detail::math::atan2(y, x);
  }
};

template <>
struct Gradient<op::Atan2Slope> {
  static constexpr auto trees(auto y, auto x, auto out, auto d_out) {
    const auto swapped = detail::rule_node<op::Atan2Slope>(x, y);
    return hana::make_basic_tuple(d_out * (-2 * (out * swapped)), d_out * ((swapped - out) * (swapped + out)));
  }
};

template <>
struct Kernel<op::Atan2Slope> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V y, V x) {
    return detail::math::atan2_slope(y, x);
  }
};

}  // namespace loopgrad
