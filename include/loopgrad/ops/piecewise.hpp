// Functions with kinks or steps. A NaN passes through each, and through its derivative.
#pragma once

#include <loopgrad/ops/arithmetic.hpp>
#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/ops/logic.hpp>
#include <loopgrad/runtime/math.hpp>

namespace loopgrad {

/// The larger, or NaN if either is. At a tie each gets half of the derivative.
template <Elementwise A, Elementwise B>
constexpr auto max(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Max, detail::Domain::any>(caller.in("max"), a, b);
}

/// Without this, `std::max` would win where both are in sight.
template <Element T, std::size_t... Extents>
constexpr Expr<T, Extents...> max(const Expr<T, Extents...>& a, const Expr<T, Extents...>& b,
                                  detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Max, detail::Domain::any>(caller.in("max"), a, b);
}

/// The smaller, or NaN if either is. At a tie each gets half of the derivative.
template <Elementwise A, Elementwise B>
constexpr auto min(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Min, detail::Domain::any>(caller.in("min"), a, b);
}

template <Element T, std::size_t... Extents>
constexpr Expr<T, Extents...> min(const Expr<T, Extents...>& a, const Expr<T, Extents...>& b,
                                  detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Min, detail::Domain::any>(caller.in("min"), a, b);
}

/// min(max(x, low), high).
template <Elementwise V, Elementwise Low, Elementwise High>
constexpr auto clamp(V x, Low low, High high, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Clamp, detail::Domain::number>(caller.in("clamp"), x, low, high);
}

template <Element T, std::size_t... Extents>
constexpr auto clamp(const Expr<T, Extents...>& x, const Expr<T, Extents...>& low, const Expr<T, Extents...>& high,
                     detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Clamp, detail::Domain::number>(caller.in("clamp"), x, low, high);
}

/// The magnitude, whose slope at 0 is 0.
LOOPGRAD_UNARY(abs, detail::map_numbers<op::Abs>)

/// -1, 0 or 1.
LOOPGRAD_UNARY(sign, detail::map_numbers<op::Sign>)

/// max(x, 0), whose slope at 0 is 0.
LOOPGRAD_UNARY(relu, detail::map_numbers<op::Relu>)

namespace detail {

template <class A, class B>
constexpr auto share(A a, B b) {
  return detail::rule_node<op::Share>(a, b);
}

template <Elementwise V, Elementwise Other>
constexpr auto unless_nan(const Site& site, const V& x, const Other& other) {
  if constexpr (is_literal<V>)
    return loopgrad::where(math::isnan(x), other, x, {site.file, site.line});
  else
    return loopgrad::where(detail::map_reals<op::IsNan>(site, x), other, x, {site.file, site.line});
}

template <class Op, Elementwise A, Elementwise B>
constexpr auto map_without_nans(const Site& site, const A& a, const B& b) {
  return detail::map_reals<Op>(site, detail::unless_nan(site, a, b), detail::unless_nan(site, b, a));
}

}  // namespace detail

/// `abs`, as a floating number.
LOOPGRAD_YIELDING_UNARY(fabs, detail::map_reals<op::Abs>)

/// `max`, but where one operand is NaN it gives the other.
LOOPGRAD_STANDARD_BINARY(fmax, detail::map_without_nans<op::Max>)

/// `min`, but where one operand is NaN it gives the other.
LOOPGRAD_STANDARD_BINARY(fmin, detail::map_without_nans<op::Min>)

/// The magnitude of the first operand with the sign of the second.
LOOPGRAD_STANDARD_BINARY(copysign, detail::map_reals<op::CopySign>)

template <>
struct Gradient<op::Share> : NoGradient {};

/// The part of a maximum that is due to `a`: 1, a half at a tie, or 0.
template <>
struct Kernel<op::Share> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    using detail::simd::select;
    return select(a > b, V(1), select(a < b, V(0), select(a == b, V(0.5F), detail::math::max(a, b))));
  }
};

template <>
struct Gradient<op::Max> {
  static constexpr auto trees(auto left, auto right, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(where(!(left < right), d_out * detail::share(left, right), 0),
                                  where(!(right < left), d_out * detail::share(right, left), 0));
  }
};

template <>
struct Kernel<op::Max> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    return detail::math::max(a, b);
  }
};

template <>
struct Gradient<op::Min> {
  static constexpr auto trees(auto left, auto right, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(where(!(right < left), d_out * detail::share(right, left), 0),
                                  where(!(left < right), d_out * detail::share(left, right), 0));
  }
};

template <>
struct Kernel<op::Min> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    return detail::math::min(a, b);
  }
};

template <>
struct Gradient<op::OneOrNan> : NoGradient {};

template <>
struct Kernel<op::OneOrNan> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::simd::select(detail::math::isnan(x), x, V(1));
  }
};

template <>
struct Gradient<op::Clamp> {
  static constexpr auto trees(auto x, auto low, auto high, auto out, auto d_out) {
    return hana::make_basic_tuple(
        where(!(x < low || high < x), d_out * detail::rule_node<op::OneOrNan>(out), 0),
        where((x < low && low <= high) || isnan(low), d_out * detail::rule_node<op::OneOrNan>(out), 0),
        where(high < x || high < low || isnan(high), d_out * detail::rule_node<op::OneOrNan>(out), 0));
  }
};

template <>
struct Kernel<op::Clamp> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x, V low, V high) {
    return detail::math::min(detail::math::max(x, low), high);
  }
};

template <>
struct Gradient<op::Abs> {
  static constexpr auto rule = hana::make_basic_tuple(dy * sign(arg<0>));
};

template <>
struct Kernel<op::Abs> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    if constexpr (std::integral<V>)
      return x < 0 ? Kernel<op::Neg>::value(x) : x;
    else
      return detail::math::abs(x);
  }
};

template <>
struct Gradient<op::Sign> : NoGradient {};

template <>
struct Kernel<op::Sign> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sign(x);
  }
};

template <>
struct Gradient<op::Relu> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(where(!(x <= 0), d_out * detail::rule_node<op::OneOrNan>(x), 0));
  }
};

template <>
struct Kernel<op::Relu> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::simd::select(x <= V(0), V(0), x);
  }
};

template <>
struct Gradient<op::CopySign> {
  static constexpr auto trees(auto magnitude, auto sign_source, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * detail::rule_node<op::CopySign>(1, sign_source) * sign(magnitude), 0.0);
  }
};

template <>
struct Kernel<op::CopySign> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V magnitude, V sign) {
    return detail::math::copysign(magnitude, sign);
  }
};

}  // namespace loopgrad
