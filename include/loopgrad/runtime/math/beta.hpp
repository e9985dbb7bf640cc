// The logarithm of the beta function, and its slope. Each is a difference that would cancel for a large argument.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <loopgrad/runtime/math/gamma.hpp>

namespace loopgrad::detail::math {
namespace constant {

/// lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2, for x > 0.
template <wide::Extended W>
constexpr W stirling_rest(W x) {
  if (x >= wide::asymptotic_from) return wide::series<wide::stirling_coefficient, 10>(1 / x / x) / x;
  return wide::lgamma(x) - (x - 0.5L) * wide::log(x) + x - wide::half_ln_two_pi;
}

template <Real T>
constexpr T lbeta(T a, T b) {
  const T least = math::min(a, b);
  const T most = math::max(a, b);
  if (most == infinity<T> && least > 0) return -infinity<T>;
  if (least == 0 && most > 0) return infinity<T>;
  if (!(least > 0))
    return math::add(constant::lgamma(least),
                     math::subtract(constant::lgamma(most), constant::lgamma(math::add(a, b))));
  const WideFor<T> growth = wide::log1p(WideFor<T>{least} / most);
  const WideFor<T> rests =
      constant::stirling_rest(WideFor<T>{most}) - constant::stirling_rest(WideFor<T>{most} + least);
  const WideFor<T> log_sum = wide::log(WideFor<T>{most}) + growth;
  return narrow<T>(wide::lgamma(WideFor<T>{least}) - least * (log_sum - 1) - (most - 0.5L) * growth + rests);
}

template <Real T>
constexpr T lbeta_slope(T a, T b) {
  if (b == 0 && a > 0) return 0;
  if (a == 0 && b > 0) return -infinity<T>;
  if (!(a > 0 && b > 0 && a < infinity<T> && b < infinity<T>))
    return a == infinity<T> && math::isfinite(b)
               ? 0
               : math::subtract(constant::digamma(a), constant::digamma(math::add(a, b)));
  WideFor<T> x = a;
  WideFor<T> gap = 0;
  for (; x < wide::asymptotic_from; x += 1) gap += b / (x * (x + b));
  // The asymptotic series at x and at x + b, term by term.
  const WideFor<T> growth = b < x ? wide::log1p(b / x) : wide::log(WideFor<T>{b}) - wide::log(x) + wide::log1p(x / b);
  for (int power = 2; const Wide number : wide::bernoulli) {
    gap -= number / power * wide::integer_power(1 / x, power) * wide::expm1(-power * growth);
    power += 2;
  }
  return narrow<T>(-(gap + growth + b / (2 * x * (x + b))));
}

}  // namespace constant

namespace fast {

/// The ratio of two numbers in this range is normal.
template <Value V>
[[gnu::always_inline]] inline auto is_moderate(V x) {
  return simd::both(x > V(0x1p-60F), x < V(0x1p60F));
}

template <Value V>
V lbeta_of_moderate(V a, V b) {
  const V least = fast::at_most(a, b);
  const V most = fast::at_least(a, b);
  const V sum = a + b;
  const V of_least = fast::lgamma_of_positive(least);
  const auto is_large = most >= V(stirling_from);
  V result = sum;
  if (!simd::all(is_large)) result = of_least + (fast::lgamma_of_positive(most) - fast::lgamma_of_positive(sum));
  if (!simd::any(is_large)) return result;
  // Stirling's formula, with the terms that cancel taken out.
  const V log_sum = fast::log_of_normal(sum, V(0));
  V head = simd::fma(least, V(1) - log_sum, of_least);
  if (const auto both_large = least >= V(stirling_from); simd::any(both_large)) {
    const V rest = fast::stirling_rest(least) + V(static_cast<Element<V>>(wide::half_ln_two_pi));
    const V log_share = fast::log_of_normal(math::divide(least, sum), V(0));
    head = simd::select(both_large, simd::fma(least - V(0.5F), log_share, simd::fma(log_sum, V(-0.5F), rest)), head);
  }
  const V growth = fast::log1p_of_ordinary(math::divide(least, most));
  const V rests = fast::stirling_rest(most) - fast::stirling_rest(sum);
  return simd::select(is_large, head + simd::fma(V(0.5F) - most, growth, rests), result);
}

template <Value V>
V lbeta_slope_of_moderate(V a, V b) {
  // Three steps up reach the asymptotic series.
  const V x = a + V(3);
  const V inverse = math::divide(V(1), x);
  const V inverse_sum = math::divide(V(1), x + b);
  const V inverse_gap = b * inverse * inverse_sum;
  // The series is s P(s) in s = 1 / x^2. Its divided difference, by Horner's rule, does not cancel for a small b.
  constexpr const auto& terms = coefficients::digamma_tail<Element<V>>;
  V partial(0);
  V difference(0);
  for (std::size_t k = terms.size(); k-- > 0;) {
    partial = simd::fma(partial, inverse * inverse, V(terms[k]));
    difference = simd::fma(difference, inverse_sum * inverse_sum, partial);
  }
  V gap = simd::fma(inverse_gap, simd::fma(inverse + inverse_sum, difference, V(0.5F)),
                    fast::log1p_of_ordinary(math::divide(b, x)));
  for (const float step : {2.0F, 1.0F, 0.0F}) gap = gap + math::divide(b, (a + V(step)) * (a + V(step) + b));
  return -gap;
}

}  // namespace fast

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V lbeta(V a, V b) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::lbeta(a, b);
  const auto is_served = simd::both(fast::is_moderate(a), fast::is_moderate(b));
  return math::or_else<constant::lbeta<Element<V>>>(is_served, fast::lbeta_of_moderate(a, b), a, b);
}

/// digamma(a) - digamma(a + b).
template <Value V>
LOOPGRAD_MATH_INLINE constexpr V lbeta_slope(V a, V b) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::lbeta_slope(a, b);
  const auto is_served = simd::both(fast::is_moderate(a), fast::is_moderate(b));
  return math::or_else<constant::lbeta_slope<Element<V>>>(is_served, fast::lbeta_slope_of_moderate(a, b), a, b);
}

}  // namespace loopgrad::detail::math
