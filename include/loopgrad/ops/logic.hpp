// Comparisons, logic, selection and conversion.
#pragma once

#include <concepts>
#include <limits>
#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/runtime/math.hpp>

namespace loopgrad {

/// `a` where `p` holds and `b` elsewhere. Both are evaluated, but the one not chosen adds exactly 0 to a derivative.
template <Elementwise P, Elementwise A, Elementwise B>
constexpr auto where(P p, A a, B b, detail::Caller caller = detail::Caller::here()) {
  if constexpr (detail::is_rule_tree<P> || detail::is_rule_tree<A> || detail::is_rule_tree<B>) {
    return detail::rule_node<op::Where>(p, a, b);
  } else {
    if constexpr (detail::Common<A, B>::mixes_precisions) detail::require_one_precision<A, B>();
    return detail::record_elementwise<op::Where, typename detail::Common<A, B>::type>(
        detail::expand_elementwise, caller.in("where"), detail::lift(p), a, b);
  }
}

/// `x` with another element type. To an integer it truncates and saturates, and NaN gives the lowest value.
template <Element T, Traceable V>
constexpr auto cast(V x) {
  if constexpr (detail::is_literal<V> && std::floating_point<T>)
    return Expr<T>(x);
  else
    return detail::lift_as<T>(detail::lift(x));
}

/// Whether x is neither infinite nor NaN.
LOOPGRAD_UNARY(isfinite, detail::map_reals<op::IsFinite>)

/// Whether x is NaN.
LOOPGRAD_UNARY(isnan, detail::map_reals<op::IsNan>)

/// Whether x is infinite.
LOOPGRAD_YIELDING_UNARY(isinf, detail::map_reals<op::IsInf>)

template <>
struct Gradient<op::Where> {
  static constexpr auto rule = hana::make_basic_tuple(0.0, where(arg<0>, dy, 0), where(!arg<0>, dy, 0));
};

template <>
struct Kernel<op::Where> {
  template <class Mask, class V>
  LOOPGRAD_INLINE static constexpr V value(Mask p, V a, V b) {
    return detail::simd::select(p, a, b);
  }
};

template <>
struct Gradient<op::Cast> {
  template <int Position>
  static constexpr detail::Term partial(detail::Builder& g, const detail::RuleInputs& in) {
    return {detail::convert(g, in.cotangent, in.type), detail::no_node};
  }
};

template <>
struct Kernel<op::Cast> {
  template <class To, class From>
  LOOPGRAD_INLINE static constexpr To value(To /*type*/, From x) {
    if constexpr (detail::Integer<To> && std::floating_point<From>) {
      constexpr auto lowest = static_cast<From>(std::numeric_limits<To>::min());
      return x >= -lowest ? std::numeric_limits<To>::max()
             : x > lowest ? static_cast<To>(x)
                          : std::numeric_limits<To>::min();
    } else if constexpr (std::same_as<To, std::int32_t> && std::same_as<From, std::int64_t>) {
      return detail::saturated_int32(x);
    } else if constexpr (std::same_as<To, bool>) {
      return x != 0;
    } else if constexpr (std::is_arithmetic_v<To>) {
      return static_cast<To>(x);
    } else {
      return detail::simd::select(x, To(1), To(0));
    }
  }
};

template <>
struct Kernel<op::Less> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V a, V b) {
    return a < b;
  }
};

template <>
struct Kernel<op::LessEqual> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V a, V b) {
    return a <= b;
  }
};

template <>
struct Kernel<op::Equal> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V a, V b) {
    return a == b;
  }
};

template <>
struct Kernel<op::NotEqual> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V a, V b) {
    return detail::simd::not_equal(a, b);
  }
};

template <>
struct Kernel<op::And> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V a, V b) {
    return detail::simd::both(a, b);
  }
};

template <>
struct Kernel<op::Or> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V a, V b) {
    return detail::simd::either(a, b);
  }
};

template <>
struct Kernel<op::Not> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::simd::negate(x);
  }
};

template <>
struct Kernel<op::IsFinite> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V x) {
    return detail::math::isfinite(x);
  }
};

template <>
struct Kernel<op::IsNan> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V x) {
    return detail::math::isnan(x);
  }
};

template <>
struct Kernel<op::IsInf> {
  template <class V>
  LOOPGRAD_INLINE static constexpr auto value(V x) {
    return detail::math::abs(x) == V(detail::math::infinity<detail::math::Element<V>>);
  }
};

}  // namespace loopgrad
