// Powers, exponentials, logarithms and what is built on them. A slope comes from the input wherever the output
// may already have rounded.
#pragma once

#include <limits>
#include <loopgrad/ops/arithmetic.hpp>
#include <loopgrad/ops/cone_tip.hpp>
#include <loopgrad/ops/declaration.hpp>
#include <loopgrad/ops/logic.hpp>
#include <loopgrad/ops/saturating.hpp>
#include <loopgrad/runtime/math.hpp>
#include <numbers>

namespace loopgrad {

/// The square root.
LOOPGRAD_UNARY(sqrt, detail::map_reals<op::Sqrt>)

/// `base` to the power `exponent`.
template <Elementwise A, Elementwise B>
constexpr auto pow(A base, B exponent, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Pow, detail::Domain::real>(caller.in("pow"), base, exponent);
}

/// sqrt(a^2 + b^2), without overflow.
template <Elementwise A, Elementwise B>
constexpr auto hypot(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::Hypot, detail::Domain::real>(caller.in("hypot"), a, b);
}

/// e to the power x.
LOOPGRAD_UNARY(exp, detail::map_reals<op::Exp>)

/// exp(x) - 1, accurate near 0.
LOOPGRAD_UNARY(expm1, detail::map_reals<op::Expm1>)

/// The natural logarithm.
LOOPGRAD_UNARY(log, detail::map_reals<op::Log>)

/// log(1 + x), accurate near 0.
LOOPGRAD_UNARY(log1p, detail::map_reals<op::Log1p>)

/// log(exp(a) + exp(b)), without overflow.
template <Elementwise A, Elementwise B>
constexpr auto logaddexp(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::map_elements<op::LogAddExp, detail::Domain::real>(caller.in("logaddexp"), a, b);
}

/// The cube root, of a negative number too.
LOOPGRAD_YIELDING_UNARY(cbrt, detail::map_reals<op::Cbrt>)

/// 2 to the power x.
LOOPGRAD_YIELDING_UNARY(exp2, detail::map_reals<op::Exp2>)

/// The logarithm in base 2.
LOOPGRAD_YIELDING_UNARY(log2, detail::map_reals<op::Log2>)

/// The logarithm in base 10.
LOOPGRAD_YIELDING_UNARY(log10, detail::map_reals<op::Log10>)

namespace detail {

inline constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// Makes -0 into +0, so that a pole at 0 keeps its sign. Adding 0 would be simplified away.
template <class Tree>
constexpr auto with_positive_zero(Tree x) {
  return x - -0.0;
}

}  // namespace detail

template <>
struct Gradient<op::Sqrt> {
  static constexpr auto rule = hana::make_basic_tuple(dy * (0.5 / detail::with_positive_zero(result)));
};

template <>
struct Kernel<op::Sqrt> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::sqrt(x);
  }
};

template <>
struct Gradient<op::Pow> {
  static constexpr auto trees(auto base, auto exponent, auto out, auto d_out) {
    return hana::make_basic_tuple(
        where(exponent != 0 || base != 0, d_out * detail::rule_node<op::PowSlope>(exponent, base, exponent - 1), 0),
        where(!(base == 0 && exponent >= 0), d_out * (out * log(base)), 0));
  }
};

template <>
struct Kernel<op::Pow> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V base, V exponent) {
    return detail::math::pow(base, exponent);
  }
};

template <>
struct Kernel<op::WholePow> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V base, V exponent) {
    return detail::math::whole_power(base, exponent);
  }
};

/// c x^q, which is 0 wherever c is, even if the power overflows. Simplify writes it out.
template <>
struct Gradient<op::PowSlope> {
  static constexpr auto trees(auto factor, auto base, auto exponent, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * pow(base, exponent),
                                  d_out * detail::rule_node<op::PowSlope>(factor * exponent, base, exponent - 1),
                                  where(!(base == 0 && exponent >= 0), d_out * (out * log(base)), 0));
  }
};

template <>
struct Gradient<op::Hypot> {
  static constexpr auto trees(auto left, auto right, auto out, auto d_out) {
    return hana::make_basic_tuple(where(out != 0, d_out * (left / out), 0), where(out != 0, d_out * (right / out), 0));
  }

  template <int Position>
  static constexpr detail::Term partial(detail::Builder& g, const detail::RuleInputs& in) {
    const detail::Term slope = detail::RuleBuilder<void>::term(g, in, detail::rule_tree<op::Hypot, Position>);
    if (g.derivation.pending == 0 || in.is_forward) return slope;
    const detail::Term tip = detail::cone_tip(g, in.operands[Position], in.output, in.cotangent);
    return {detail::select(g, slope.mask, slope.value, tip.value), detail::compute<op::Or>(g, slope.mask, tip.mask)};
  }
};

template <>
struct Kernel<op::Hypot> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    return detail::math::hypot(a, b);
  }
};

template <>
struct Gradient<op::Exp> {
  static constexpr auto rule = hana::make_basic_tuple(dy * result);
};

template <>
struct Kernel<op::Exp> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::exp(x);
  }
};

template <>
struct Gradient<op::Expm1> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) { return hana::make_basic_tuple(d_out * exp(x)); }
};

template <>
struct Kernel<op::Expm1> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::expm1(x);
  }
};

template <>
struct Gradient<op::Log> {
  static constexpr auto rule = hana::make_basic_tuple(dy / detail::with_positive_zero(arg<0>));
};

template <>
struct Kernel<op::Log> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::log(x);
  }
};

template <>
struct Gradient<op::Log1p> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) { return hana::make_basic_tuple(d_out / (1 + x)); }
};

template <>
struct Kernel<op::Log1p> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::log1p(x);
  }
};

template <>
struct Gradient<op::LogAddExp> {
  static constexpr auto trees(auto left, auto right, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(where(left != detail::minus_infinity, d_out * sigmoid(left - right), 0),
                                  where(right != detail::minus_infinity, d_out * sigmoid(right - left), 0));
  }
};

template <>
struct Kernel<op::LogAddExp> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V a, V b) {
    return detail::math::logaddexp(a, b);
  }
};

template <>
struct Gradient<op::Cbrt> {
  static constexpr auto trees(auto /*x*/, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out / (3 * square(out)));
  }
};

template <>
struct Kernel<op::Cbrt> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::cbrt(x);
  }
};

template <>
struct Gradient<op::Exp2> {
  static constexpr auto trees(auto /*x*/, auto out, auto d_out) {
    return hana::make_basic_tuple(d_out * (std::numbers::ln2 * out));
  }
};

template <>
struct Kernel<op::Exp2> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::exp2(x);
  }
};

template <>
struct Gradient<op::Log2> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * (std::numbers::log2e / detail::with_positive_zero(x)));
  }
};

template <>
struct Kernel<op::Log2> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::log2(x);
  }
};

template <>
struct Gradient<op::Log10> {
  static constexpr auto trees(auto x, auto /*out*/, auto d_out) {
    return hana::make_basic_tuple(d_out * (std::numbers::log10e / detail::with_positive_zero(x)));
  }
};

template <>
struct Kernel<op::Log10> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::math::log10(x);
  }
};

}  // namespace loopgrad
