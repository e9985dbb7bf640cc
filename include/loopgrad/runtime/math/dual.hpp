// Dual numbers over double, long double or a batch. Nested, they give one mixed derivative of a series or a continued
// fraction. A test on one gives a bool or a mask, so the same code serves all three.
#pragma once

#include <concepts>
#include <loopgrad/runtime/math/double_double.hpp>
#include <loopgrad/runtime/math/wide.hpp>

namespace loopgrad::detail::math::dual {

using wide::Wide;

template <class Part>
struct Dual {
  Part value;
  Part slope;

  constexpr Dual(int constant) : value(constant), slope(0) {}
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

template <class Number>
inline constexpr bool is_dual = false;
template <class Part>
inline constexpr bool is_dual<Dual<Part>> = true;

/// A number's value as a plain scalar or batch, which can be compared.
template <class Number>
constexpr auto value_of(const Number& x) {
  if constexpr (is_dual<Number>)
    return dual::value_of(x.value);
  else if constexpr (is_double_double<Number>)
    return x.high;
  else
    return x;
}

template <class Number>
using Plain = decltype(dual::value_of(Number(0)));

template <class Number>
using Mask = decltype(Plain<Number>(0) < Plain<Number>(0));

template <class Number>
constexpr Mask<Number> is_less(const Number& a, const std::type_identity_t<Number>& b) {
  return dual::value_of(a) < dual::value_of(b);
}

template <class Number>
constexpr Number constant(Wide x) {
  if constexpr (is_dual<Number>)
    return {dual::constant<decltype(Number::value)>(x), decltype(Number::value)(0)};
  else if constexpr (is_double_double<Number>)
    return fast::twofold<Plain<Number>>(x);
  else if constexpr (std::floating_point<Number>)
    return static_cast<Number>(x);
  else
    return Number(static_cast<double>(x));
}

template <class Number>
constexpr Number select(Mask<Number> mask, const Number& a, const std::type_identity_t<Number>& b) {
  if constexpr (is_dual<Number>)
    return {dual::select(mask, a.value, b.value), dual::select(mask, a.slope, b.slope)};
  else if constexpr (is_double_double<Number>)
    return fast::select<Plain<Number>>(mask, a, b);
  else
    return simd::select(mask, a, b);
}

/// The same, but a side is computed only if some lane takes it.
template <std::invocable First, std::invocable Second, class Number = std::invoke_result_t<First>>
constexpr Number choose(Mask<Number> mask, First first, Second second) {
  const Number chosen = simd::any(mask) ? first() : Number(0);
  return simd::all(mask) ? chosen : dual::select(mask, chosen, second());
}

template <int Order, class S>
struct Nested {
  using type = Dual<typename Nested<Order - 1, S>::type>;
};
template <class S>
struct Nested<0, S> {
  using type = S;
};

/// Carries one derivative of this order, and all that lead to it.
template <int Order, class S>
using Jet = typename Nested<Order, S>::type;

/// An operand whose derivative is taken at `count` levels of nesting, from the level `first` on.
template <int Order, class S>
constexpr Jet<Order, S> variable(S at, int first, int count) {
  if constexpr (Order == 0)
    return at;
  else
    return {dual::variable<Order - 1>(at, first - 1, count),
            Jet<Order - 1, S>(first <= 0 && first + count > 0 ? 1 : 0)};
}

template <class Number>
constexpr auto highest_derivative(const Number& x) {
  if constexpr (is_dual<Number>)
    return dual::highest_derivative(x.slope);
  else
    return x;
}

/// Whether `term` changes neither `sum` nor any of its derivatives. A value may settle long before they do. Doubles
/// serve only results in float, which need fewer of their digits.
template <class Number>
constexpr Mask<Number> is_negligible(const Number& term, const Number& sum) {
  if constexpr (is_dual<Number>)
    return simd::both(dual::is_negligible(term.value, sum.value), dual::is_negligible(term.slope, sum.slope));
  else if constexpr (wide::Extended<Number>)
    return wide::abs(term) <= 0x1p-60L * wide::abs(sum) + 0x1p-1000L;
  else if constexpr (is_double_double<Number>)
    return math::abs(term.high) <= 0x1p-60 * math::abs(sum.high) + 0x1p-900;
  else
    return math::abs(term) <= 0x1p-40 * math::abs(sum) + 0x1p-500;
}

template <class Number>
constexpr Number exp(const Number& x) {
  if constexpr (is_dual<Number>) {
    const auto power = dual::exp(x.value);
    return {power, power * x.slope};
  } else if constexpr (wide::Extended<Number>) {
    return wide::exp(x);
  } else {
    return math::exp(x);
  }
}

template <class Number>
constexpr Number log(const Number& x) {
  if constexpr (is_dual<Number>)
    return {dual::log(x.value), x.slope / x.value};
  else if constexpr (wide::Extended<Number>)
    return x > 0x1p-1000L || x <= 0 ? wide::log(x > 0 ? x : 0x1p-1074L) : dual::log(x * 0x1p900L) - 900 * wide::ln_two;
  else
    return math::log(x);
}

template <class Number>
constexpr Number log1p(const Number& x) {
  if constexpr (is_dual<Number>)
    return {dual::log1p(x.value), x.slope / (x.value + 1)};
  else if constexpr (wide::Extended<Number>)
    return wide::log1p(x);
  else
    return math::log1p(x);
}

}  // namespace loopgrad::detail::math::dual
