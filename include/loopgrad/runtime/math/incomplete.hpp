// The regularised incomplete gamma and beta functions, and their derivatives by every operand.
#pragma once

#include <array>
#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/dual.hpp>

namespace loopgrad::detail::math::incomplete {

using dual::Scalar;
using dual::value_of;
using wide::Wide;

/// A sum takes up to 9 sqrt(a) terms, so this serves parameters up to 1e10. Beyond it the result is NaN.
inline constexpr int most_terms = 1 << 20;

/// Highest power first.
template <std::floating_point S>
inline constexpr auto stirling_terms = [] {
  std::array<S, std::size(wide::bernoulli)> terms{};
  for (int k = terms.size(); S & term : terms) term = static_cast<S>(wide::stirling_coefficient(--k));
  return terms;
}();

/// log(x^(a - 1) exp(-x) / gamma(a)), for positive a and x.
template <class Number>
constexpr Number log_gamma_density(const Number& a, const Number& x) {
  if (value_of(a) < wide::asymptotic_from) return (a - 1) * dual::log(x) - x - dual::lgamma(a);
  // Stirling's formula, with the terms that cancel taken out.
  const Number excess = (x - a) / a;
  const bool is_near = 4 * value_of(excess) * value_of(excess) < 1;
  const Number log_ratio = is_near ? dual::log1p(excess) : dual::log(x) - dual::log(a);
  const Number inverse_square = 1 / a / a;
  Number rest = 0;
  for (const Scalar<Number> term : stirling_terms<Scalar<Number>>) rest = rest * inverse_square + term;
  return (a - 1) * log_ratio - (x - a) - dual::log(a) / 2 - static_cast<Scalar<Number>>(wide::half_ln_two_pi) -
         rest / a;
}

/// x^(a - 1) y^(b - 1) / B(a, b), for y = 1 - x.
template <class Number>
constexpr Number beta_density(const Number& a, const Number& b, const Number& x, const Number& y) {
  const Number sum = a + b;
  return sum * dual::exp(log_gamma_density(a, sum * x) + log_gamma_density(b, sum * y) - log_gamma_density(sum, sum));
}

template <class Number>
struct Fraction {
  Number numerator;
  Number denominator;
};

/// 1 / (first + n(1) / (d(1) + n(2) / (d(2) + ...))) by Steed's method, which makes a series of it.
template <class Number, std::invocable<int> Level>
constexpr Number continued_fraction(const Number& first, Level level) {
  Number ratio = 1 / first;
  Number term = ratio;
  Number sum = term;
  bool was_negligible = false;
  for (int k = 1; k < most_terms; ++k) {
    const Fraction<Number> next = level(k);
    const Number scaled = next.numerator * ratio;
    ratio = 1 / (next.denominator + scaled);
    term = (0 - scaled) * ratio * term;
    sum = sum + term;
    // Small and large levels may alternate.
    const bool is_negligible = dual::is_negligible(term, sum);
    if (is_negligible && was_negligible) return sum;
    was_negligible = is_negligible;
  }
  return not_a_number<Scalar<Number>>;
}

/// P(a, x), or with `is_upper`, Q(a, x).
template <class Number>
constexpr Number gamma_tail(const Number& a, const Number& x, bool is_upper) {
  const Number weight = dual::exp(log_gamma_density(a + 1, x));
  if (value_of(x) - value_of(a) >= 1) {
    const auto level = [&](int k) { return Fraction<Number>{(a - k) * k, x - a + (2 * k + 1)}; };
    const Number upper = a * weight * continued_fraction<Number>(x - a + 1, level);
    return is_upper ? upper : 1 - upper;
  }
  Number term = 1;
  Number sum = 1;
  for (int k = 1; !dual::is_negligible(term * k, sum); ++k) {
    if (k == most_terms) return not_a_number<Scalar<Number>>;
    term = term * (x / (a + k));
    sum = sum + term;
  }
  return is_upper ? 1 - weight * sum : weight * sum;
}

/// I(a, b, x), for x below about the mean.
template <class Number>
constexpr Number beta_tail(const Number& a, const Number& b, const Number& x, const Number& y) {
  const auto level = [&](int k) {
    const int m = k / 2;
    const Number product = k % 2 == 0 ? (b - m) * m : (0 - a - m) * (a + b + m);
    return Fraction<Number>{product * x / ((a + (k - 1)) * (a + k)), 1};
  };
  return beta_density<Number>(a + 1, b, x, y) * y / (a + b) * continued_fraction<Number>(1, level);
}

/// A derivative of distance^(power - 1) * smooth(), where the distance is 0. It is of the order `by_distance` in that.
template <class Number, std::floating_point S, std::invocable Smooth>
constexpr S density_at_end(const Number& distance, int by_distance, S power, bool is_by_power, Smooth smooth) {
  if (power - 1 > by_distance) return 0;
  if (is_by_power) return not_a_number<S>;
  if (power != static_cast<int>(power)) return by_distance == 0 ? infinity<S> : not_a_number<S>;
  Number density = smooth();
  for (int k = 1; k < power; ++k) density = density * distance;
  return dual::highest_derivative(density);
}

/// The derivative of those orders of P(a, x) or Q(a, x). The first one by x is the density.
template <int ByA, int ByX, std::floating_point S>
constexpr S gamma(S a, S x, bool is_upper) {
  constexpr int order = ByA + (ByX > 0 ? ByX - 1 : 0);
  using Number = dual::Jet<order, S>;
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == infinity<S>))) return not_a_number<S>;
  if (x == infinity<S> || a == infinity<S> || (x == 0 && ByX == 0))
    return ByA + ByX == 0 && (x > a) != is_upper ? 1 : 0;
  const Number shape = dual::variable<order>(a, 0, ByA);
  const Number end = dual::variable<order>(x, ByA, order - ByA);
  if constexpr (ByX == 0) {
    return dual::highest_derivative(gamma_tail(shape, end, is_upper));
  } else {
    const auto smooth = [&] { return dual::exp(0 - end - dual::lgamma(shape)); };
    const S density =
        x == 0 ? density_at_end(end, ByX - 1, a, ByA > 0, smooth)
               : dual::highest_derivative(2 * a < 1 ? shape / end * dual::exp(log_gamma_density(shape + 1, end))
                                                    : dual::exp(log_gamma_density(shape, end)));
    return is_upper ? -density : density;
  }
}

/// The derivative of those orders of I(a, b, x).
template <int ByA, int ByB, int ByX, std::floating_point S>
constexpr S beta(S a, S b, S x) {
  constexpr int order = ByA + ByB + (ByX > 0 ? ByX - 1 : 0);
  using Number = dual::Jet<order, S>;
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1 && a < infinity<S> && b < infinity<S>)) return not_a_number<S>;
  const Number left = dual::variable<order>(a, 0, ByA);
  const Number right = dual::variable<order>(b, ByA, ByB);
  const Number below = dual::variable<order>(x, ByA + ByB, order - ByA - ByB);
  const Number above = 1 - below;
  if constexpr (ByX == 0) {
    if (x == 0 || x == 1) return order == 0 ? x : 0;
    return dual::highest_derivative(x < (a + 1) / (a + b + 2) ? beta_tail(left, right, below, above)
                                                              : 1 - beta_tail(right, left, above, below));
  } else {
    if (x > 0 && x < 1) return dual::highest_derivative(beta_density(left, right, below, above));
    const auto smooth = [&] {
      const Number log_other = x == 0 ? (right - 1) * dual::log(above) : (left - 1) * dual::log(below);
      return dual::exp(log_other + dual::lgamma(left + right) - dual::lgamma(left) - dual::lgamma(right));
    };
    return x == 0 ? density_at_end(below, ByX - 1, a, ByA > 0, smooth)
                  : density_at_end(above, ByX - 1, b, ByB > 0, smooth);
  }
}

/// `function` of the operands in a wider type. Double is far quicker than long double, and has digits enough for a
/// float unless a parameter is extreme.
template <Real T, class Function, std::same_as<T>... Parameters>
constexpr T widened(Function function, T x, Parameters... parameters) {
  if constexpr (is_single<T>) {
    if (!__builtin_is_constant_evaluated() && ((parameters > 0x1p-10F && parameters < 0x1p16F) && ...))
      return static_cast<T>(function(double{parameters}..., double{x}));
  }
  return wide::narrow<T>(function(Wide{parameters}..., Wide{x}));
}

}  // namespace loopgrad::detail::math::incomplete
