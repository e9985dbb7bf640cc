// Functions with kinks or steps. A NaN passes through each, and through its derivative.
#pragma once

#include <loopgrad/ops/arithmetic.hpp>
#include <loopgrad/ops/logic.hpp>
#include <loopgrad/runtime/math.hpp>
#include <loopgrad/trace/expr.hpp>

namespace loopgrad {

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

template <Elementwise A, Elementwise B>
constexpr auto min(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Min, detail::Domain::any>(caller.in("min"), a, b);
}

template <Element T, std::size_t... Extents>
constexpr Expr<T, Extents...> min(const Expr<T, Extents...>& a, const Expr<T, Extents...>& b,
                                  detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Min, detail::Domain::any>(caller.in("min"), a, b);
}

template <Elementwise V, Elementwise Low, Elementwise High>
constexpr auto clamp(V x, Low low, High high, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Clamp, detail::Domain::number>(caller.in("clamp"), x, low, high);
}

template <Element T, std::size_t... Extents>
constexpr auto clamp(const Expr<T, Extents...>& x, const Expr<T, Extents...>& low, const Expr<T, Extents...>& high,
                     detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Clamp, detail::Domain::number>(caller.in("clamp"), x, low, high);
}

template <Elementwise V>
constexpr auto abs(V x) {
  return detail::map_elements<op::Abs, detail::Domain::number>({"abs", nullptr, 0}, x);
}

template <Elementwise V>
constexpr auto sign(V x) {
  return detail::map_elements<op::Sign, detail::Domain::number>({"sign", nullptr, 0}, x);
}

template <Elementwise V>
constexpr auto floor(V x) {
  return detail::map_elements<op::Floor, detail::Domain::number>({"floor", nullptr, 0}, x);
}

template <Elementwise V>
constexpr auto relu(V x) {
  return detail::map_elements<op::Relu, detail::Domain::number>({"relu", nullptr, 0}, x);
}

namespace detail {

template <class A, class B>
constexpr auto share(A a, B b) {
  return detail::rule_node<op::Share>(a, b);
}

}  // namespace detail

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
  static constexpr auto rule = hana::make_basic_tuple(where(!(arg<0> < arg<1>), dy* detail::share(arg<0>, arg<1>), 0),
                                                      where(!(arg<1> < arg<0>), dy* detail::share(arg<1>, arg<0>), 0));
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
  static constexpr auto rule = hana::make_basic_tuple(where(!(arg<1> < arg<0>), dy* detail::share(arg<1>, arg<0>), 0),
                                                      where(!(arg<0> < arg<1>), dy* detail::share(arg<0>, arg<1>), 0));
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
  static constexpr auto rule = hana::make_basic_tuple(
      where(!(arg<0> < arg<1> || arg<2> < arg<0>), dy* detail::rule_node<op::OneOrNan>(result), 0),
      where((arg<0> < arg<1> && arg<1> <= arg<2>) || isnan(arg<1>), dy* detail::rule_node<op::OneOrNan>(result), 0),
      where(arg<2> < arg<0> || arg<2> < arg<1> || isnan(arg<2>), dy* detail::rule_node<op::OneOrNan>(result), 0));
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
struct Gradient<op::Floor> : NoGradient {};

template <>
struct Kernel<op::Floor> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    if constexpr (std::integral<V>)
      return x;
    else
      return detail::math::floor(x);
  }
};

template <>
struct Gradient<op::Relu> {
  static constexpr auto rule =
      hana::make_basic_tuple(where(!(arg<0> <= 0), dy* detail::rule_node<op::OneOrNan>(arg<0>), 0));
};

template <>
struct Kernel<op::Relu> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::simd::select(x <= V(0), V(0), x);
  }
};

}  // namespace loopgrad
