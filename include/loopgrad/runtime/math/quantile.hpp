// The inverses of erf and of the standard normal distribution function, which turns uniform draws into normal ones.
#pragma once

#include <cstddef>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/coefficients.hpp>
#include <loopgrad/runtime/math/logarithm.hpp>
#include <loopgrad/runtime/math/primitives.hpp>
#include <loopgrad/runtime/math/special_coefficients.hpp>
#include <loopgrad/runtime/math/wide_special.hpp>

namespace loopgrad::detail::math {

/// The polynomial serves where 4 u (1 - u) is at least this, exp(-6): all but one draw in 800.
template <Value V>
inline constexpr auto quantile_centre = static_cast<Element<V>>(0.00247876);

namespace constant {

template <Real T>
constexpr Wide quantile_coefficient(int k) {
  return coefficients::normal_quantile<T>[static_cast<std::size_t>(k)];
}

/// The quantile at (1 + centred) / 2, where `tails` is 1 - |centred|. Each keeps digits that the other loses.
template <wide::Extended W>
constexpr W centred_quantile(W centred, W tails) {
  const W spread = tails * (2 - tails);
  if (spread >= quantile_centre<double>) {
    using Double = Late<W, double>;
    constexpr int terms = coefficients::normal_quantile<Double>.size();
    return centred * wide::series<quantile_coefficient<Double>, terms>(-3 - wide::log(spread));
  }
  // Newton's method on log erfc(z) = log_tails, from the leading terms of the asymptotic series.
  const W log_tails = wide::log(tails);
  W z = wide::sqrt(-log_tails - wide::log(-wide::pi * log_tails) / 2);
  for (int step = 0; step < 3; ++step) {
    const W scaled = wide::scaled_erfc(z);
    z += (wide::log(scaled) - z * z - log_tails) * scaled * (wide::root_pi / 2);
  }
  return (centred > 0 ? z : -z) * wide::root_two;
}

template <Real T>
constexpr T normal_quantile(T u) {
  if (__builtin_isnan(u) || u <= 0 || u >= 1) return u == 0 ? -infinity<T> : u == 1 ? infinity<T> : not_a_number<T>;
  return static_cast<T>(constant::centred_quantile(2 * WideFor<T>{u} - 1, 2 * WideFor<T>{u > 0.5F ? 1 - u : u}));
}

template <Real T>
constexpr T erfinv(T y) {
  if (!(math::abs(y) < 1)) return math::abs(y) == 1 ? math::copysign(infinity<T>, y) : not_a_number<T>;
  return static_cast<T>(constant::centred_quantile(WideFor<T>{y}, 1 - WideFor<T>{math::abs(y)}) / wide::root_two);
}

}  // namespace constant

namespace fast {

template <Value V>
V normal_quantile(V u) {
  const V spread = V(4) * u * (V(1) - u);
  const V offset = V(-3) - fast::log_of_normal(spread, V(0));
  const V result = (u + u - V(1)) * fast::fine_polynomial(offset, coefficients::normal_quantile<Element<V>>);
  return math::or_else<constant::normal_quantile<Element<V>>>(spread >= V(quantile_centre<V>), result, u);
}

template <Value V>
V erfinv(V y) {
  const V spread = (V(1) - y) * (V(1) + y);
  const V offset = V(-3) - fast::log_of_normal(spread, V(0));
  const V result = y * fast::fine_polynomial(offset, coefficients::erfinv<Element<V>>);
  return math::or_else<constant::erfinv<Element<V>>>(spread >= V(quantile_centre<V>), result, y);
}

}  // namespace fast

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V normal_quantile(V u) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::normal_quantile(u);
  return fast::normal_quantile(u);
}

template <Value V>
LOOPGRAD_MATH_INLINE constexpr V erfinv(V y) {
  if constexpr (Real<V>)
    if (__builtin_is_constant_evaluated()) return constant::erfinv(y);
  return fast::erfinv(y);
}

}  // namespace loopgrad::detail::math
