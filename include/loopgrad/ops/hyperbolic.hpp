// Hyperbolic functions and their inverses. tanh is in saturating.hpp.
#pragma once

#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/ops/exponential.hpp>
#include <loopgrad/runtime/math.hpp>

namespace loopgrad {

/// The hyperbolic sine.
LOOPGRAD_UNARY(sinh, detail::map_reals<op::Sinh>)

/// The hyperbolic cosine.
LOOPGRAD_UNARY(cosh, detail::map_reals<op::Cosh>)

/// The inverse of `sinh`.
LOOPGRAD_YIELDING_UNARY(asinh, detail::map_reals<op::Asinh>)

/// The inverse of `cosh`, for x >= 1.
LOOPGRAD_YIELDING_UNARY(acosh, detail::map_reals<op::Acosh>)

/// The inverse of `tanh`, for |x| <= 1.
LOOPGRAD_YIELDING_UNARY(atanh, detail::map_reals<op::Atanh>)

template <>
struct Gradient<op::Sinh> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) { return hana::make_basic_tuple(d_out * cosh(x)); }
};

template <>
struct Kernel<op::Sinh> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sinh(x);
  }
};

template <>
struct Gradient<op::Cosh> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) { return hana::make_basic_tuple(d_out * sinh(x)); }
};

template <>
struct Kernel<op::Cosh> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::cosh(x);
  }
};

template <>
struct Gradient<op::Asinh> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out / detail::rule_node<op::Hypot>(x, 1));
  }
};

template <>
struct Kernel<op::Asinh> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::asinh(x);
  }
};

template <>
struct Gradient<op::Acosh> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out / (sqrt(x - 1) * sqrt(x + 1)));
  }
};

template <>
struct Kernel<op::Acosh> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::acosh(x);
  }
};

template <>
struct Gradient<op::Atanh> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out / ((1 - x) * (1 + x)));
  }
};

template <>
struct Kernel<op::Atanh> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::atanh(x);
  }
};

}  // namespace loopgrad
