// The densities, series and continued fractions of the incomplete gamma and beta functions, on any number of dual.hpp.
// A lane of a batch stops when its own sum has settled, so its result does not depend on its neighbours.
#pragma once

#include <loopgrad/runtime/math/dual.hpp>
#include <loopgrad/runtime/math/wide_special.hpp>
#include <utility>

namespace loopgrad::detail::math::incomplete {

using dual::is_less;
using dual::Mask;
using wide::Wide;

/// A sum takes up to 9 sqrt(a) terms, so this serves parameters up to 1e10. Beyond it the result is NaN.
inline constexpr int most_terms = 1 << 20;

/// gamma(a) is shifted^(shifted - 1/2) exp(rest - shifted), where `shifted` is large enough for Stirling's series.
template <class Number>
struct Stirling {
  Number shifted;
  Number rest = dual::constant<Number>(wide::half_ln_two_pi);

  constexpr explicit Stirling(const Number& a) : shifted(a) {
    Number product = 1;
    const Mask<Number> is_small = is_less(a, wide::asymptotic_from);
    for (Mask<Number> shifts = is_small; simd::any(shifts); shifts = is_less(shifted, wide::asymptotic_from)) {
      product = dual::select(shifts, product * shifted, product);
      shifted = dual::select(shifts, shifted + 1, shifted);
    }
    const Number inverse = 1 / shifted;
    rest = rest + inverse * series(inverse * inverse, std::make_integer_sequence<int, std::size(wide::bernoulli)>{});
    if (simd::any(is_small)) rest = dual::select(is_small, rest - dual::log(product), rest);
  }

 private:
  template <int... Powers>
  static constexpr Number series(const Number& x, std::integer_sequence<int, Powers...> /*powers*/) {
    constexpr Wide highest_first[] = {wide::stirling_coefficient(sizeof...(Powers) - 1 - Powers)...};
    Number sum = 0;
    ((sum = sum * x + dual::constant<Number>(highest_first[Powers])), ...);
    return sum;
  }
};

template <class Number>
constexpr Number log_gamma(const Number& a) {
  const auto [shifted, rest] = Stirling<Number>(a);
  return (shifted - dual::constant<Number>(0.5L)) * dual::log(shifted) - shifted + rest;
}

/// log(x^(a - 1) exp(-x) / gamma(a)), for positive a and x. The terms that would cancel are taken out.
template <class Number>
constexpr Number log_gamma_density(const Number& a, const Number& x) {
  const Stirling<Number> stirling(a);
  const Number log_shifted = dual::log(stirling.shifted);
  const Number excess = (x - stirling.shifted) / stirling.shifted;
  const Number half = dual::constant<Number>(0.5L);
  const Number log_ratio = dual::choose(
      simd::both(is_less(excess, half), is_less(0 - half, excess)), [&] { return dual::log1p(excess); },
      [&] { return dual::log(x) - log_shifted; });
  return (a - 1) * log_ratio - (x - stirling.shifted) - (stirling.shifted - a + half) * log_shifted - stirling.rest;
}

/// It is smooth at a = 0, where its logarithm is not.
template <class Number>
constexpr Number gamma_density(const Number& a, const Number& x) {
  const Mask<Number> is_small = is_less(a + a, 1);
  return dual::select(is_small, a / x, 1) * dual::exp(log_gamma_density(dual::select(is_small, a + 1, a), x));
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

template <class Number>
constexpr Number undefined_where(Mask<Number> is_unsettled, const Number& sum) {
  return simd::any(is_unsettled) ? sum * dual::select(is_unsettled, dual::constant<Number>(not_a_number<Wide>), 1)
                                 : sum;
}

/// 1 / (first + n(1) / (d(1) + n(2) / (d(2) + ...))) by Steed's method, which makes a series of it.
template <class Number, std::invocable<int> Level>
constexpr Number continued_fraction(const Number& first, Level level, Mask<Number> is_open) {
  Number ratio = 1 / first;
  Number term = ratio;
  Number sum = term;
  Mask<Number> was_negligible = simd::negate(is_open);
  for (int k = 1; k < most_terms && simd::any(is_open); ++k) {
    const Fraction<Number> next = level(k);
    const Number scaled = next.numerator * ratio;
    ratio = 1 / (next.denominator + scaled);
    term = dual::select(is_open, (0 - scaled) * ratio * term, 0);
    sum = sum + term;
    // Small and large levels may alternate.
    const Mask<Number> is_negligible = dual::is_negligible(term, sum);
    is_open = simd::both(is_open, simd::negate(simd::both(is_negligible, was_negligible)));
    was_negligible = is_negligible;
  }
  return undefined_where(is_open, sum);
}

/// 1 + x / (a + 1) + x^2 / ((a + 1) (a + 2)) + ...
template <class Number>
constexpr Number gamma_series(const Number& a, const Number& x, Mask<Number> is_open) {
  Number term = 1;
  Number sum = 1;
  for (int k = 1; k < most_terms && simd::any(is_open); ++k) {
    term = dual::select(is_open, term * (x / (a + k)), 0);
    sum = sum + term;
    is_open = simd::both(is_open, simd::negate(dual::is_negligible(term * (k + 1), sum)));
  }
  return undefined_where(is_open, sum);
}

/// P(a, x), or with `is_upper`, Q(a, x).
template <class Number>
constexpr Number gamma_tail(const Number& a, const Number& x, bool is_upper) {
  const Mask<Number> is_below = is_less(x - a, 1);
  const Mask<Number> is_above = simd::negate(is_below);
  const auto level = [&](int k) { return Fraction<Number>{(a - k) * k, x - a + (2 * k + 1)}; };
  const Number tail = dual::exp(log_gamma_density(a + 1, x)) *
                      dual::choose(
                          is_below, [&] { return gamma_series(a, x, is_below); },
                          [&] { return a * continued_fraction<Number>(x - a + 1, level, is_above); });
  return dual::select(is_upper ? is_above : is_below, tail, 1 - tail);
}

/// I(a, b, x), for x below about the mean.
template <class Number>
constexpr Number beta_tail(const Number& a, const Number& b, const Number& x, const Number& y) {
  const auto level = [&](int k) {
    const int m = k / 2;
    const Number product = k % 2 == 0 ? (b - m) * m : (0 - a - m) * (a + b + m);
    return Fraction<Number>{product * x / ((a + (k - 1)) * (a + k)), 1};
  };
  const Mask<Number> every_lane = is_less<Number>(0, 1);
  return beta_density<Number>(a + 1, b, x, y) * y / (a + b) * continued_fraction<Number>(1, level, every_lane);
}

/// I(a, b, x).
template <class Number>
constexpr Number beta_integral(const Number& a, const Number& b, const Number& x) {
  const Mask<Number> is_below = is_less(x, (a + 1) / (a + b + 2));
  const Number tail = beta_tail(dual::select(is_below, a, b), dual::select(is_below, b, a),
                                dual::select(is_below, x, 1 - x), dual::select(is_below, 1 - x, x));
  return dual::select(is_below, tail, 1 - tail);
}

}  // namespace loopgrad::detail::math::incomplete
