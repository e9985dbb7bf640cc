// tanh, sigmoid and softplus. A slope comes from the input, since the output may already have rounded.
#pragma once

#include <loopgrad/ops/arithmetic.hpp>
#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/runtime/math.hpp>

namespace loopgrad {

/// The hyperbolic tangent.
LOOPGRAD_UNARY(tanh, detail::map_reals<op::Tanh>)

/// 1 / (1 + exp(-x)), without overflow.
LOOPGRAD_UNARY(sigmoid, detail::map_reals<op::Sigmoid>)

/// log(1 + exp(x)), without overflow.
LOOPGRAD_UNARY(softplus, detail::map_reals<op::Softplus>)

template <>
struct Gradient<op::Tanh> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::TanhSlope>(x));
  }
};

template <>
struct Kernel<op::Tanh> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::tanh(x);
  }
};

template <>
struct Gradient<op::TanhSlope> {
  static constexpr auto trees(auto x, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (-2 * tanh(x) * out));
  }
};

template <>
struct Kernel<op::TanhSlope> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::tanh_slope(x);
  }
};

template <>
struct Gradient<op::Sigmoid> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::SigmoidSlope>(x));
  }
};

template <>
struct Kernel<op::Sigmoid> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sigmoid(x);
  }
};

template <>
struct Gradient<op::SigmoidSlope> {
  static constexpr auto trees(auto x, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (tanh(-0.5 * x) * out));
  }
};

template <>
struct Kernel<op::SigmoidSlope> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sigmoid_slope(x);
  }
};

template <>
struct Gradient<op::Softplus> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) { return hana::make_basic_tuple(d_out * sigmoid(x)); }
};

template <>
struct Kernel<op::Softplus> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::softplus(x);
  }
};

// passes/cores.hpp makes these once all derivatives have been taken.

template <>
struct Kernel<op::TanhCore> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::tanh_core(x);
  }
};

template <>
struct Kernel<op::TanhOfCore> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::tanh_of_core(x);
  }
};

template <>
struct Kernel<op::TanhSlopeOfCore> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::tanh_slope_of_core(x);
  }
};

template <>
struct Kernel<op::SigmoidCore> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sigmoid_core(x);
  }
};

template <>
struct Kernel<op::SigmoidOfCore> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sigmoid_of_core(x);
  }
};

template <>
struct Kernel<op::SigmoidSlopeOfCore> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sigmoid_slope_of_core(x);
  }
};

}  // namespace loopgrad
