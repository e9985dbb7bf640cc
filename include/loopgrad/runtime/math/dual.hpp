// Dual numbers over double or long double. Nested, they give one mixed derivative of a series or a continued fraction.
#pragma once

#include <concepts>
#include <loopgrad/runtime/math/gamma.hpp>
#include <loopgrad/runtime/math/wide_special.hpp>

namespace loopgrad::detail::math::dual {

using wide::Wide;

template <class Number>
constexpr auto value_of(const Number& x) {
  if constexpr (std::floating_point<Number>)
    return x;
  else
    return dual::value_of(x.value);
}

/// The type of a number's innermost parts.
template <class Number>
using Scalar = decltype(dual::value_of(Number{}));

template <class Part>
struct Dual {
  Part value{};
  Part slope{};

  constexpr Dual() = default;
  constexpr Dual(Scalar<Part> constant) : value(constant) {}
  constexpr Dual(Part at, Part rate) : value(at), slope(rate) {}

  friend constexpr Dual operator+(const Dual& a, const Dual& b) { return {a.value + b.value, a.slope + b.slope}; }
  friend constexpr Dual operator-(const Dual& a, const Dual& b) { return {a.value - b.value, a.slope - b.slope}; }
  friend constexpr Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend constexpr Dual operator/(const Dual& a, const Dual& b) {
    const Part ratio = a.value / b.value;
    return {ratio, (a.slope - ratio * b.slope) / b.value};
  }
};

template <int Order, std::floating_point S>
struct Nested {
  using type = Dual<typename Nested<Order - 1, S>::type>;
};
template <std::floating_point S>
struct Nested<0, S> {
  using type = S;
};

/// Carries one derivative of this order, and all that lead to it.
template <int Order, std::floating_point S>
using Jet = typename Nested<Order, S>::type;

/// An operand whose derivative is taken at `count` levels of nesting, from the level `first` on.
template <int Order, std::floating_point S>
constexpr Jet<Order, S> variable(S at, int first, int count) {
  if constexpr (Order == 0)
    return at;
  else
    return {dual::variable<Order - 1>(at, first - 1, count), static_cast<S>(first <= 0 && first + count > 0)};
}

template <class Number>
constexpr Scalar<Number> highest_derivative(const Number& x) {
  if constexpr (std::floating_point<Number>)
    return x;
  else
    return dual::highest_derivative(x.slope);
}

/// Whether `term` changes neither `sum` nor any of its derivatives. A value may settle long before they do. Doubles
/// serve only results in float, which need fewer of their digits.
template <class Number>
constexpr bool is_negligible(const Number& term, const Number& sum) {
  if constexpr (wide::Extended<Number>)
    return wide::abs(term) <= 0x1p-60L * wide::abs(sum) + 0x1p-1000L;
  else if constexpr (Real<Number>)
    return math::abs(term) <= 0x1p-40 * math::abs(sum) + 0x1p-500;
  else
    return dual::is_negligible(term.value, sum.value) && dual::is_negligible(term.slope, sum.slope);
}

template <class Number>
constexpr Number exp(const Number& x) {
  if constexpr (wide::Extended<Number>) {
    return wide::exp(x);
  } else if constexpr (Real<Number>) {
    return math::exp(x);
  } else {
    const auto power = dual::exp(x.value);
    return {power, power * x.slope};
  }
}

template <class Number>
constexpr Number log(const Number& x) {
  if constexpr (wide::Extended<Number>)
    return x > 0x1p-1000L || x <= 0 ? wide::log(x > 0 ? x : 0x1p-1074L) : dual::log(x * 0x1p900L) - 900 * wide::ln_two;
  else if constexpr (Real<Number>)
    return math::log(x);
  else
    return {dual::log(x.value), x.slope / x.value};
}

template <class Number>
constexpr Number log1p(const Number& x) {
  if constexpr (wide::Extended<Number>)
    return wide::log1p(x);
  else if constexpr (Real<Number>)
    return math::log1p(x);
  else
    return {dual::log1p(x.value), x.slope / (x.value + 1)};
}

/// That derivative of lgamma, for x > 0.
template <class Number>
constexpr Number lgamma(const Number& x, int order = 0) {
  if constexpr (wide::Extended<Number>)
    return order == 0 ? wide::lgamma(x)
                      : (order % 2 == 0 ? 1 : -1) * wide::factorial(order - 1) * wide::hurwitz_zeta(order, x);
  else if constexpr (Real<Number>)
    return order == 0 ? math::lgamma(x) : order == 1 ? math::digamma(x) : math::polygamma(order - 1, x);
  else
    return {dual::lgamma(x.value, order), dual::lgamma(x.value, order + 1) * x.slope};
}

}  // namespace loopgrad::detail::math::dual
