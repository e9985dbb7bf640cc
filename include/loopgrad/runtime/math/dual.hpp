// Dual numbers over long double. Nested, they give one mixed derivative of a series or a continued fraction.
#pragma once

#include <concepts>
#include <loopgrad/runtime/math/wide_special.hpp>

namespace loopgrad::detail::math::dual {

using wide::Wide;

template <class Part>
struct Dual {
  Part value{};
  Part slope{};

  constexpr Dual() = default;
  constexpr Dual(Wide constant) : value(constant) {}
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

template <int Order>
struct Nested {
  using type = Dual<typename Nested<Order - 1>::type>;
};
template <>
struct Nested<0> {
  using type = Wide;
};

/// Carries one derivative of this order, and all that lead to it.
template <int Order>
using Jet = typename Nested<Order>::type;

/// An operand whose derivative is taken at `count` levels of nesting, from the level `first` on.
template <int Order>
constexpr Jet<Order> variable(Wide at, int first, int count) {
  if constexpr (Order == 0)
    return at;
  else
    return {dual::variable<Order - 1>(at, first - 1, count), Wide{first <= 0 && first + count > 0 ? 1.0L : 0.0L}};
}

template <class Number>
constexpr Wide value_of(const Number& x) {
  if constexpr (wide::Extended<Number>)
    return x;
  else
    return dual::value_of(x.value);
}

template <class Number>
constexpr Wide highest_derivative(const Number& x) {
  if constexpr (wide::Extended<Number>)
    return x;
  else
    return dual::highest_derivative(x.slope);
}

/// Whether `term` changes neither `sum` nor any of its derivatives. A value may settle long before they do.
template <class Number>
constexpr bool is_negligible(const Number& term, const Number& sum) {
  if constexpr (wide::Extended<Number>)
    return wide::abs(term) <= 0x1p-60L * wide::abs(sum) + 0x1p-1000L;
  else
    return dual::is_negligible(term.value, sum.value) && dual::is_negligible(term.slope, sum.slope);
}

template <class Number>
constexpr Number exp(const Number& x) {
  if constexpr (wide::Extended<Number>) {
    return wide::exp(x);
  } else {
    const auto power = dual::exp(x.value);
    return {power, power * x.slope};
  }
}

template <class Number>
constexpr Number log(const Number& x) {
  if constexpr (wide::Extended<Number>)
    return x > 0x1p-1000L || x <= 0 ? wide::log(x > 0 ? x : 0x1p-1074L) : dual::log(x * 0x1p900L) - 900 * wide::ln_two;
  else
    return {dual::log(x.value), x.slope / x.value};
}

template <class Number>
constexpr Number log1p(const Number& x) {
  if constexpr (wide::Extended<Number>)
    return wide::log1p(x);
  else
    return {dual::log1p(x.value), x.slope / (x.value + 1)};
}

/// That derivative of lgamma, for x > 0.
template <class Number>
constexpr Number lgamma(const Number& x, int order = 0) {
  if constexpr (wide::Extended<Number>)
    return order == 0 ? wide::lgamma(x)
                      : (order % 2 == 0 ? 1 : -1) * wide::factorial(order - 1) * wide::hurwitz_zeta(order, x);
  else
    return {dual::lgamma(x.value, order), dual::lgamma(x.value, order + 1) * x.slope};
}

}  // namespace loopgrad::detail::math::dual
