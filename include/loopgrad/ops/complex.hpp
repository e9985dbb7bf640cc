// Complex numbers, written out in operations on their two real parts.
#pragma once

#include <concepts>
#include <loopgrad/ops/exponential.hpp>
#include <loopgrad/ops/making.hpp>
#include <loopgrad/ops/piecewise.hpp>
#include <loopgrad/ops/trigonometric.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad {

/// re + im i. It is a group of two reals, each a number, a tensor or a traced value, and they broadcast.
template <class Re, class Im = Re>
struct Complex {
  Re re;
  Im im;
};

namespace detail {

/// What `V` becomes beside `Other`: a number takes the other's type where it can, so that `z = z * z` compiles.
template <class V, class Other>
struct ComplexPart {
  using type = V;
};
template <simd::Arithmetic V, simd::Arithmetic Other>
struct ComplexPart<V, Other> {
  using type = RealFor<std::common_type_t<V, Other>>;
};
template <simd::Arithmetic V, std::floating_point T, std::size_t... Extents>
struct ComplexPart<V, Expr<T, Extents...>> {
  using type = std::conditional_t<((Extents != dyn) && ...), Expr<T, Extents...>, Expr<T>>;
};

template <class V>
inline constexpr bool is_complex = false;
template <class Re, class Im>
inline constexpr bool is_complex<Complex<Re, Im>> = true;

template <class V>
concept ComplexOrReal = is_complex<V> || Traceable<V>;

/// Both parts as traced values of one type and shape.
template <class Re, class Im>
constexpr auto with_equal_parts(const Complex<Re, Im>& z) {
  if constexpr (std::same_as<Re, Im>)
    return Complex<typename Traced<Re>::type>{detail::lift(z.re), detail::lift(z.im)};
  else
    return detail::with_equal_parts(
        Complex<decltype(where(true, z.re, z.im))>{where(true, z.re, z.im), where(false, z.re, z.im)});
}

/// 1 / z as direction / size, by Smith's method, in which no square overflows.
template <class Re, class Im>
constexpr auto split_reciprocal(const Complex<Re, Im>& z) {
  if constexpr (is_literal<Re> && is_literal<Im>) {
    using T = typename ComplexPart<Re, Im>::type;
    const T larger = math::max(math::abs(static_cast<T>(z.re)), math::abs(static_cast<T>(z.im)));
    const Complex<T> direction{z.re / larger, -z.im / larger};
    return std::pair{direction, z.re * direction.re - z.im * direction.im};
  } else {
    const auto is_flat = abs(z.re) >= abs(z.im);
    const auto larger = where(is_flat, z.re, z.im);
    const auto smaller = where(is_flat, z.im, z.re);
    const auto ratio = smaller / larger;
    using Part = std::remove_const_t<decltype(ratio)>;
    return std::pair{Complex<Part>{where(is_flat, 1, ratio), -where(is_flat, ratio, 1)}, larger + smaller * ratio};
  }
}

}  // namespace detail

template <class Re, class Im>
Complex(Re, Im) -> Complex<typename detail::ComplexPart<Re, Im>::type, typename detail::ComplexPart<Im, Re>::type>;

/// The conjugate.
template <class Re, class Im>
constexpr auto conj(const Complex<Re, Im>& z) {
  return Complex{z.re, -z.im};
}

/// Complex arithmetic. Either operand may be real.
template <class Re, class Im>
constexpr auto operator+(const Complex<Re, Im>& z) {
  return z;
}

template <class Re, class Im>
constexpr auto operator-(const Complex<Re, Im>& z) {
  return Complex{-z.re, -z.im};
}

template <class Re, class Im, detail::ComplexOrReal B>
constexpr auto operator+(const Complex<Re, Im>& a, const B& b) {
  if constexpr (detail::is_complex<B>)
    return Complex{a.re + b.re, a.im + b.im};
  else
    return Complex{a.re + b, a.im};
}

template <class Re, class Im, detail::ComplexOrReal B>
constexpr auto operator-(const Complex<Re, Im>& a, const B& b) {
  if constexpr (detail::is_complex<B>)
    return Complex{a.re - b.re, a.im - b.im};
  else
    return Complex{a.re - b, a.im};
}

template <class Re, class Im, detail::ComplexOrReal B>
constexpr auto operator*(const Complex<Re, Im>& a, const B& b) {
  if constexpr (detail::is_complex<B>)
    return Complex{a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  else
    return Complex{a.re * b, a.im * b};
}

template <class Re, class Im, detail::ComplexOrReal B>
constexpr auto operator/(const Complex<Re, Im>& a, const B& b) {
  if constexpr (detail::is_complex<B>) {
    const auto reciprocal = detail::split_reciprocal(b);
    return a * reciprocal.first / reciprocal.second;
  } else {
    return Complex{a.re / b, a.im / b};
  }
}

template <Traceable A, class Re, class Im>
constexpr auto operator+(const A& a, const Complex<Re, Im>& b) {
  return b + a;
}

template <Traceable A, class Re, class Im>
constexpr auto operator-(const A& a, const Complex<Re, Im>& b) {
  return Complex{a - b.re, -b.im};
}

template <Traceable A, class Re, class Im>
constexpr auto operator*(const A& a, const Complex<Re, Im>& b) {
  return b * a;
}

template <Traceable A, class Re, class Im>
constexpr auto operator/(const A& a, const Complex<Re, Im>& b) {
  const auto reciprocal = detail::split_reciprocal(b);
  return reciprocal.first * a / reciprocal.second;
}

template <class Re, class Im, detail::ComplexOrReal B>
constexpr Complex<Re, Im>& operator+=(Complex<Re, Im>& a, const B& b) {
  const auto sum = a + b;
  return a = {sum.re, sum.im};
}

template <class Re, class Im, detail::ComplexOrReal B>
constexpr Complex<Re, Im>& operator-=(Complex<Re, Im>& a, const B& b) {
  const auto difference = a - b;
  return a = {difference.re, difference.im};
}

template <class Re, class Im, detail::ComplexOrReal B>
constexpr Complex<Re, Im>& operator*=(Complex<Re, Im>& a, const B& b) {
  const auto product = a * b;
  return a = {product.re, product.im};
}

template <class Re, class Im, detail::ComplexOrReal B>
constexpr Complex<Re, Im>& operator/=(Complex<Re, Im>& a, const B& b) {
  const auto quotient = a / b;
  return a = {quotient.re, quotient.im};
}

/// The magnitude, a real.
template <class Re, class Im>
constexpr auto abs(const Complex<Re, Im>& z, detail::Caller caller = detail::Caller::here()) {
  return loopgrad::hypot(z.re, z.im, caller);
}

/// e to the power z.
template <class Re, class Im>
constexpr auto exp(const Complex<Re, Im>& z, detail::Caller caller = detail::Caller::here()) {
  const auto size = loopgrad::exp(detail::lift(z.re), caller);
  const auto angle = detail::lift(z.im);
  return Complex{size * loopgrad::cos(angle, caller), size * loopgrad::sin(angle, caller)};
}

/// The principal logarithm, whose imaginary part is in [-pi, pi].
template <class Re, class Im>
constexpr auto log(const Complex<Re, Im>& z, detail::Caller caller = detail::Caller::here()) {
  return Complex{loopgrad::log(loopgrad::abs(z, caller), caller), loopgrad::atan2(z.im, z.re, caller)};
}

/// The principal square root, whose real part is not negative.
template <class Re, class Im>
constexpr auto sqrt(const Complex<Re, Im>& z, detail::Caller caller = detail::Caller::here()) {
  // The larger part comes from a sum that does not cancel. `abs` would lose the slope on the axes.
  const auto is_left = detail::lift(z.re) < 0;
  const auto larger = loopgrad::sqrt(loopgrad::abs(z, caller) / 2 + where(is_left, -z.re, z.re) / 2, caller);
  const auto smaller = z.im / where(larger == 0, 1, 2 * larger);
  const auto side = loopgrad::copysign(1, detail::lift(z.im));
  return Complex{where(is_left, side * smaller, larger), where(is_left, side * larger, smaller)};
}

/// The principal power, with a real or complex exponent. A small whole C++ number multiplies, which is smooth at 0.
template <class Re, class Im, detail::ComplexOrReal Exponent>
constexpr auto pow(const Complex<Re, Im>& base, const Exponent& exponent,
                   detail::Caller caller = detail::Caller::here()) {
  const auto z = detail::with_equal_parts(base);
  if constexpr (detail::is_literal<Exponent>) {
    constexpr int most = 1024;
    if (const auto size = detail::math::abs(static_cast<double>(exponent));
        size <= most && size == static_cast<int>(size)) {
      const auto count = static_cast<int>(size);
      auto power = count == 0 ? Complex{ones_like(z.re), zeros_like(z.re)} : z;
      for (int bit = most; bit > 0; bit /= 2)
        if (2 * bit <= count) power = (count & bit) == 0 ? power * power : power * power * z;
      return exponent < 0 ? 1 / power : power;
    }
  }
  const auto size = loopgrad::abs(z, caller);
  const auto angle = loopgrad::atan2(z.im, z.re, caller);
  if constexpr (detail::is_complex<Exponent>) {
    const auto turn = exponent.re * angle + exponent.im * loopgrad::log(where(size == 0, 1, size), caller);
    return loopgrad::pow(size, exponent.re, caller) * loopgrad::exp(Complex{-exponent.im * angle, turn}, caller);
  } else {
    const auto turn = exponent * angle;
    return loopgrad::pow(size, exponent, caller) * Complex{loopgrad::cos(turn, caller), loopgrad::sin(turn, caller)};
  }
}

/// The same, of a real base.
template <Traceable Base, class Re, class Im>
constexpr auto pow(const Base& base, const Complex<Re, Im>& exponent, detail::Caller caller = detail::Caller::here()) {
  using T = detail::WorkingType<detail::Domain::real, Base, Re, Im>;
  return loopgrad::pow(Complex{loopgrad::cast<T>(base), 0}, exponent, caller);
}

}  // namespace loopgrad
