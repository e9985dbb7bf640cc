// The regularised incomplete gamma and beta functions, and their derivatives by every operand.
#pragma once

#include <loopgrad/runtime/math/incomplete_sums.hpp>
#include <loopgrad/runtime/math/precision.hpp>

namespace loopgrad::detail::math::incomplete {

/// The first derivative by x is the density, so it takes no dual number.
template <int ByParameters, int ByX>
inline constexpr int order_of = ByParameters + (ByX > 0 ? ByX - 1 : 0);

/// The derivative of those orders of P(a, x) or Q(a, x), for a finite x > 0.
template <int ByA, int ByX, class S>
constexpr S gamma_inside(S a, S x, bool is_upper) {
  constexpr int order = order_of<ByA, ByX>;
  const auto shape = dual::variable<order>(a, 0, ByA);
  const auto end = dual::variable<order>(x, ByA, order - ByA);
  if constexpr (ByX == 0)
    return dual::highest_derivative(gamma_tail(shape, end, is_upper));
  else
    return dual::highest_derivative(gamma_density(shape, end)) * (is_upper ? -1 : 1);
}

/// The derivative of those orders of I(a, b, x), for 0 < x < 1.
template <int ByA, int ByB, int ByX, class S>
constexpr S beta_inside(S a, S b, S x) {
  constexpr int order = order_of<ByA + ByB, ByX>;
  const auto left = dual::variable<order>(a, 0, ByA);
  const auto right = dual::variable<order>(b, ByA, ByB);
  const auto below = dual::variable<order>(x, ByA + ByB, order - ByA - ByB);
  if constexpr (ByX == 0)
    return dual::highest_derivative(beta_integral(left, right, below));
  else
    return dual::highest_derivative(beta_density(left, right, below, 1 - below));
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

/// As `gamma_inside`, for any operands.
template <int ByA, int ByX, std::floating_point S>
constexpr S gamma(S a, S x, bool is_upper) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == infinity<S>))) return not_a_number<S>;
  if (x == infinity<S> || a == infinity<S> || (x == 0 && ByX == 0))
    return ByA + ByX == 0 && (x > a) != is_upper ? 1 : 0;
  if (x > 0) return gamma_inside<ByA, ByX>(a, x, is_upper);
  constexpr int order = order_of<ByA, ByX>;
  const auto end = dual::variable<order>(x, ByA, order - ByA);
  const auto smooth = [&] { return dual::exp(0 - end - log_gamma(dual::variable<order>(a, 0, ByA))); };
  return density_at_end(end, ByX - 1, a, ByA > 0, smooth) * (is_upper ? -1 : 1);
}

/// As `beta_inside`, for any operands.
template <int ByA, int ByB, int ByX, std::floating_point S>
constexpr S beta(S a, S b, S x) {
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1 && a < infinity<S> && b < infinity<S>)) return not_a_number<S>;
  if (x > 0 && x < 1) return beta_inside<ByA, ByB, ByX>(a, b, x);
  if (ByX == 0) return ByA + ByB == 0 ? x : 0;
  constexpr int order = order_of<ByA + ByB, ByX>;
  const auto left = dual::variable<order>(a, 0, ByA);
  const auto right = dual::variable<order>(b, ByA, ByB);
  const auto below = dual::variable<order>(x, ByA + ByB, order - ByA - ByB);
  const auto above = 1 - below;
  const auto smooth = [&] {
    const auto log_other = x == 0 ? (right - 1) * dual::log(above) : (left - 1) * dual::log(below);
    return dual::exp(log_other + log_gamma(left + right) - log_gamma(left) - log_gamma(right));
  };
  return x == 0 ? density_at_end(below, ByX - 1, a, ByA > 0, smooth)
                : density_at_end(above, ByX - 1, b, ByB > 0, smooth);
}

/// Whether double has digits enough for a float's result, and double-double range enough for a double's.
template <Value V>
constexpr auto is_moderate(V parameter) {
  return simd::both(parameter > V(0x1p-10F), parameter < V(0x1p16F));
}

/// `function` of the operands in a wider type. Double is far quicker than long double.
template <Real T, class Function, std::same_as<T>... Parameters>
constexpr T widened(Function function, T x, Parameters... parameters) {
  if constexpr (is_single<T>) {
    if (!__builtin_is_constant_evaluated() && (is_moderate(parameters) && ...))
      return static_cast<T>(function(double{parameters}..., double{x}));
  }
  return wide::narrow<T>(function(Wide{parameters}..., Wide{x}));
}

/// The same for batches, and a function that needs x to be above 0 and below `end`. `OfNumbers` serves other lanes.
template <auto OfNumbers, RealBatch V, class Function, std::same_as<V>... Parameters>
V widened_lanes(Function function, float end, V x, Parameters... parameters) {
  const auto is_served = (simd::both(x > V(0x1p-100F), x < V(end)) & ... & is_moderate(parameters));
  const auto tamed = [&](V operand) { return simd::select(is_served, operand, V(0.5F)); };
  V result = x;
  if constexpr (is_single<V>)
    result = math::in_doubles(function, tamed(parameters)..., tamed(x));
  else
    result = fast::rounded<V>(function(DoubleDouble<V>(tamed(parameters))..., DoubleDouble<V>(tamed(x))));
  return math::or_else<OfNumbers>(is_served, result, parameters..., x);
}

}  // namespace loopgrad::detail::math::incomplete
