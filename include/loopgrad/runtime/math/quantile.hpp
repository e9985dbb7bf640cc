// The inverse of the standard normal distribution function, which turns uniform draws into normal ones.
#pragma once

#include <cstddef>
#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/coefficients.hpp>
#include <loopgrad/runtime/math/logarithm.hpp>
#include <loopgrad/runtime/math/primitives.hpp>
#include <loopgrad/runtime/math/wide_special.hpp>

namespace loopgrad::detail::math {

/// The polynomial serves where 4 u (1 - u) is at least this, exp(-6): all but one draw in 800.
template <Value V>
inline constexpr auto quantile_centre = static_cast<Element<V>>(0.00247876);

namespace constant {

constexpr Wide quantile_coefficient(int k) {
  return coefficients::normal_quantile<double>[static_cast<std::size_t>(k)];
}

template <Real T>
constexpr T normal_quantile(T u) {
  if (__builtin_isnan(u) || u <= 0 || u >= 1) return u == 0 ? -infinity<T> : u == 1 ? infinity<T> : not_a_number<T>;
  const Wide spread = 4 * Wide{u} * (1 - Wide{u});
  if (spread >= quantile_centre<T>) {
    constexpr int terms = coefficients::normal_quantile<double>.size();
    return static_cast<T>((2 * Wide{u} - 1) * wide::series<quantile_coefficient, terms>(-3 - wide::log(spread)));
  }
  // Newton's method on log erfc(z) = log_tails, from the leading terms of the asymptotic series.
  const Wide log_tails = wide::log(2 * Wide{u > 0.5F ? 1 - u : u});
  Wide z = wide::sqrt(-log_tails - wide::log(-wide::pi * log_tails) / 2);
  for (int step = 0; step < 3; ++step) {
    const Wide scaled = wide::scaled_erfc(z);
    z += (wide::log(scaled) - z * z - log_tails) * scaled * (wide::root_pi / 2);
  }
  return static_cast<T>((u > 0.5F ? z : -z) * 1.41421356237309504880168872420969808L);
}

}  // namespace constant

namespace fast {

/// Fills in the lanes of `result` that the polynomial does not serve.
template <Value V>
[[gnu::cold, gnu::noinline]] V quantile_of_tail(V u, V result) {
  if constexpr (Real<V>)
    return 4 * u * (1 - u) >= quantile_centre<V> ? result : constant::normal_quantile(u);
  else
    return math::by_lane(quantile_of_tail<Element<V>>, u, result);
}

template <Value V>
V normal_quantile(V u) {
  constexpr const auto& terms = coefficients::normal_quantile<Element<V>>;
  const V spread = V(4) * u * (V(1) - u);
  const V offset = V(-3) - fast::log_of_normal(spread, V(0));
  // The first two terms go in last, by Horner's rule, which rounds the large partial sums fewer times.
  const V higher = simd::fma(fast::estrin<terms.size() - 2>(offset, terms.data() + 2), offset, V(terms[1]));
  const V result = (u + u - V(1)) * simd::fma(higher, offset, V(terms[0]));
  if (!simd::all(spread >= V(quantile_centre<V>))) [[unlikely]]
    return fast::quantile_of_tail(u, result);
  return result;
}

}  // namespace fast

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V normal_quantile(V u) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::normal_quantile(u);
  return fast::normal_quantile(u);
}

}  // namespace loopgrad::detail::math
