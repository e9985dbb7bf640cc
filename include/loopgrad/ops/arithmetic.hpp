// The rules and kernels of + - * / %. Integers wrap round.
#pragma once

#include <concepts>
#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/runtime/math.hpp>
#include <type_traits>

namespace loopgrad {

namespace detail {

template <std::integral T>
LOOPGRAD_INLINE constexpr auto wrapping(T value) {
  return static_cast<std::make_unsigned_t<T>>(value);
}

}  // namespace detail

/// x * x.
LOOPGRAD_UNARY(square, detail::map_numbers<op::Square>)

/// `a % b`, as a floating number.
LOOPGRAD_STANDARD_BINARY(fmod, detail::map_reals<op::Mod>)

template <>
struct Gradient<op::Add> {
  static constexpr auto rule = hana::make_basic_tuple(dy, dy);
};

template <>
struct Kernel<op::Add> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    if constexpr (std::integral<V>)
      return static_cast<V>(detail::wrapping(a) + detail::wrapping(b));
    else
      return detail::math::add(a, b);
  }
};

template <>
struct Gradient<op::Sub> {
  static constexpr auto rule = hana::make_basic_tuple(dy, -dy);
};

template <>
struct Kernel<op::Sub> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    if constexpr (std::integral<V>)
      return static_cast<V>(detail::wrapping(a) - detail::wrapping(b));
    else
      return detail::math::subtract(a, b);
  }
};

template <>
struct Gradient<op::Mul> {
  static constexpr auto rule = hana::make_basic_tuple(dy * arg<1>, dy* arg<0>);
};

template <>
struct Kernel<op::Mul> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    if constexpr (std::integral<V>)
      return static_cast<V>(detail::wrapping(a) * detail::wrapping(b));
    else
      return detail::math::multiply(a, b);
  }
};

template <>
struct Gradient<op::Neg> {
  static constexpr auto rule = hana::make_basic_tuple(-dy);
};

template <>
struct Kernel<op::Neg> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    if constexpr (std::integral<V>)
      return Kernel<op::Sub>::value(V{0}, x);
    else
      return -x;
  }
};

template <>
struct Gradient<op::Square> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (2 * arg<0>));
};

template <>
struct Kernel<op::Square> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return Kernel<op::Mul>::value(x, x);
  }
};

template <>
struct Gradient<op::Div> {
  static constexpr auto rule = hana::make_basic_tuple(dy / arg<1>, -(dy / arg<1> * result));
};

/// A zero divisor has a check of its own, so that the division itself is free to move.
template <>
struct Kernel<op::Div> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    if constexpr (std::integral<V>)
      return b == 0 ? 0 : b == -1 ? Kernel<op::Neg>::value(a) : a / b;
    else
      return detail::math::divide(a, b);
  }
};

template <>
struct Gradient<op::Mod> {
  static constexpr auto trees(auto left, auto right, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out, d_out * ((out - left) / right));
  }
};

template <>
struct Kernel<op::Mod> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    if constexpr (std::integral<V>)
      return b == 0 || b == -1 ? 0 : a % b;
    else
      return detail::math::fmod(a, b);
  }
};

}  // namespace loopgrad
