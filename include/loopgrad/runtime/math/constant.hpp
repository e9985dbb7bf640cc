// The functions as constant expressions: special values first, then long double arithmetic rounded once.
#pragma once

#include <cstdint>
#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/value.hpp>
#include <loopgrad/runtime/math/wide.hpp>
#include <loopgrad/runtime/math/wide_special.hpp>

namespace loopgrad::detail::math::constant {

using wide::narrow;
using wide::Wide;

template <Real T>
constexpr bool is_negative(T x) {
  return math::copysign(T{1}, x) < 0;
}

template <Real T>
constexpr T sqrt(T x) {
  return x > 0 && x < infinity<T> ? static_cast<T>(wide::sqrt(Wide{x})) : x < 0 ? not_a_number<T> : x;
}

template <Real T>
constexpr T exp(T x) {
  return __builtin_isnan(x) ? x : narrow<T>(wide::exp(Wide{x}));
}

template <Real T>
constexpr T expm1(T x) {
  return __builtin_isnan(x) ? x : narrow<T>(wide::expm1(Wide{x}));
}

template <Real T>
constexpr T log(T x) {
  return x > 0 && x < infinity<T> ? static_cast<T>(wide::log(Wide{x}))
         : x < 0                  ? not_a_number<T>
         : x == 0                 ? -infinity<T>
                                  : x;
}

template <Real T>
constexpr T log1p(T x) {
  return x > -1 && x < infinity<T> ? static_cast<T>(wide::log1p(Wide{x}))
         : x < -1                  ? not_a_number<T>
         : x == -1                 ? -infinity<T>
                                   : x;
}

/// pow for x >= 0 and y other than 0, neither a NaN.
template <Real T>
constexpr T pow_of_magnitude(T x, T y) {
  if (x == 1) return 1;
  if (x == 0 || x == infinity<T> || math::abs(y) > static_cast<T>(0x1p64)) return (x > 1) == (y > 0) ? infinity<T> : 0;
  // Small whole powers by multiplication: cheaper, and exact when the result is representable.
  if (math::abs(y) <= 64 && y == static_cast<int>(y) && math::abs(y) * (math::abs(wide::exponent(x)) + 1) < 1000) {
    const Wide power = wide::integer_power(Wide{x}, static_cast<int>(math::abs(y)));
    return narrow<T>(y < 0 ? 1 / power : power);
  }
  return narrow<T>(wide::exp(y * wide::log(Wide{x})));
}

template <Real T>
constexpr T pow(T x, T y) {
  if (y == 0 || x == 1) return 1;
  if (__builtin_isnan(x) || __builtin_isnan(y)) return not_a_number<T>;
  if (!is_negative(x)) return pow_of_magnitude(x, y);
  if (math::floor(y) != y) return x == 0 || x == -infinity<T> ? pow_of_magnitude(-x, y) : not_a_number<T>;
  const bool odd = math::abs(y) < static_cast<T>(0x1p62) && static_cast<std::int64_t>(y) % 2 != 0;
  return odd ? -pow_of_magnitude(-x, y) : pow_of_magnitude(-x, y);
}

template <Real T>
constexpr T fmod(T x, T y) {
  if (!math::isfinite(x) || __builtin_isnan(y) || y == 0) return not_a_number<T>;
  if (math::abs(x) < math::abs(y)) return x;
  // Long division of the significands, 11 bits at a time, is exact.
  const int x_place = wide::exponent(x) - 52;
  const int y_place = wide::exponent(y) - 52;
  const auto divisor = static_cast<std::uint64_t>(wide::scale(math::abs(y), -y_place));
  auto rest = static_cast<std::uint64_t>(wide::scale(math::abs(x), -x_place)) % divisor;
  for (int places = x_place - y_place; places > 0; places -= 11) rest = (rest << (places < 11 ? places : 11)) % divisor;
  return math::copysign(static_cast<T>(wide::scale(static_cast<Wide>(rest), y_place)), x);
}

template <Real T>
constexpr T sin(T x) {
  if (x == 0 || !math::isfinite(x)) return x == 0 ? x : not_a_number<T>;
  const wide::Angle angle = wide::reduce_angle(Wide{x < 0 ? -x : x});
  return static_cast<T>(wide::sine(angle.quarter_turns + (x < 0 ? 2 : 0), angle.rest));
}

template <Real T>
constexpr T cos(T x) {
  if (!math::isfinite(x)) return not_a_number<T>;
  const wide::Angle angle = wide::reduce_angle(Wide{x < 0 ? -x : x});
  return static_cast<T>(wide::sine(angle.quarter_turns + 1, angle.rest));
}

template <Real T>
constexpr T tan(T x) {
  if (x == 0 || !math::isfinite(x)) return x == 0 ? x : not_a_number<T>;
  const wide::Angle angle = wide::reduce_angle(Wide{x < 0 ? -x : x});
  return static_cast<T>(wide::sine(angle.quarter_turns + (x < 0 ? 2 : 0), angle.rest) /
                        wide::sine(angle.quarter_turns + 1, angle.rest));
}

template <Real T>
constexpr T atan2(T y, T x) {
  if (__builtin_isnan(x) || __builtin_isnan(y)) return not_a_number<T>;
  const Wide rise = math::abs(y);
  const Wide run = math::abs(x);
  Wide angle = 0;
  if (rise > run)
    angle = wide::pi / 2 - (math::isfinite(y) ? wide::atan(run / rise) : 0);
  else if (rise < run)
    angle = math::isfinite(x) ? wide::atan(rise / run) : 0;
  else if (y != 0)
    angle = wide::pi / 4;
  return math::copysign(static_cast<T>(is_negative(x) ? wide::pi - angle : angle), y);
}

template <Real T>
constexpr T atan(T x) {
  return constant::atan2(x, T{1});
}

template <Real T>
constexpr T asin(T x) {
  if (!(math::abs(x) <= 1)) return not_a_number<T>;
  const Wide sine = math::abs(x);
  const Wide cosine = sine == 1 ? 0 : wide::sqrt((1 - sine) * (1 + sine));
  return math::copysign(static_cast<T>(2 * wide::atan(sine / (1 + cosine))), x);
}

template <Real T>
constexpr T acos(T x) {
  if (!(math::abs(x) < 1)) return x == 1 ? 0 : x == -1 ? static_cast<T>(wide::pi) : not_a_number<T>;
  return static_cast<T>(2 * wide::atan(wide::sqrt((1 - Wide{x}) / (1 + Wide{x}))));
}

template <Real T>
constexpr T hypot(T x, T y) {
  if (!math::isfinite(x) || !math::isfinite(y))
    return math::abs(x) == infinity<T> || math::abs(y) == infinity<T> ? infinity<T> : not_a_number<T>;
  const Wide larger = math::max(math::abs(x), math::abs(y));
  const Wide ratio = larger == 0 ? 0 : math::min(math::abs(x), math::abs(y)) / larger;
  return narrow<T>(larger * wide::sqrt(1 + ratio * ratio));
}

template <Real T>
constexpr T sinh(T x) {
  if (!(math::abs(x) < 40))
    return __builtin_isnan(x) ? x : math::copysign(narrow<T>(wide::exp(math::abs(x) - wide::ln_two)), x);
  const Wide growth = wide::expm1(Wide{math::abs(x)});
  return math::copysign(static_cast<T>((growth + growth / (growth + 1)) / 2), x);
}

template <Real T>
constexpr T cosh(T x) {
  if (!(math::abs(x) < 40)) return math::abs(constant::sinh(x));
  const Wide growth = wide::exp(Wide{x});
  return static_cast<T>((growth + 1 / growth) / 2);
}

template <Real T>
constexpr T tanh(T x) {
  if (!(math::abs(x) < 40)) return math::sign(x);
  const Wide growth = wide::expm1(2 * Wide{x});
  return static_cast<T>(growth / (growth + 2));
}

template <Real T>
constexpr T tanh_slope(T x) {
  if (!math::isfinite(x)) return __builtin_isnan(x) ? x : 0;
  const Wide decay = wide::exp(-2 * Wide{math::abs(x)});
  return static_cast<T>(4 * decay / ((1 + decay) * (1 + decay)));
}

template <Real T>
constexpr T sigmoid(T x) {
  if (__builtin_isnan(x)) return x;
  const Wide decay = wide::exp(-Wide{math::abs(x)});
  return static_cast<T>((x < 0 ? decay : 1) / (1 + decay));
}

template <Real T>
constexpr T sigmoid_slope(T x) {
  if (__builtin_isnan(x)) return x;
  const Wide decay = wide::exp(-Wide{math::abs(x)});
  return static_cast<T>(decay / ((1 + decay) * (1 + decay)));
}

template <Real T>
constexpr T logaddexp(T x, T y) {
  const T larger = math::max(x, y);
  if (!math::isfinite(x) || !math::isfinite(y)) return math::add(larger, T{0});
  return static_cast<T>(larger + wide::log1p(wide::exp(Wide{math::min(x, y)} - larger)));
}

template <Real T>
constexpr T erf(T x) {
  if (__builtin_isnan(x)) return x;
  const Wide magnitude = math::abs(x);
  return math::copysign(static_cast<T>(magnitude < 2 ? wide::erf_near_zero(magnitude) : 1 - wide::erfc_tail(magnitude)),
                        x);
}

template <Real T>
constexpr T erfc(T x) {
  if (__builtin_isnan(x)) return x;
  return static_cast<T>(x > 1.5F ? wide::erfc_tail(Wide{x})
                        : x < -2 ? 2 - wide::erfc_tail(Wide{-x})
                                 : 1 - wide::erf_near_zero(Wide{x}));
}

template <Real T>
constexpr T lgamma(T x) {
  if (!math::isfinite(x) || (x <= 0 && math::floor(x) == x)) return __builtin_isnan(x) ? x : infinity<T>;
  if (x > -0.5F) return narrow<T>(wide::lgamma(Wide{x}));
  // Euler's reflection formula.
  const std::int64_t quarter_turns = wide::nearest(2 * Wide{x});
  const Wide sine = wide::sine(quarter_turns, (x - quarter_turns / Wide{2}) * wide::pi);
  return static_cast<T>(wide::log(wide::pi / wide::abs(sine * x)) - wide::lgamma(Wide{-x}));
}

template <Real T>
constexpr T polygamma(int order, T x) {
  // The factorial of a larger order overflows a double.
  if (order < 0 || order > 170 || __builtin_isnan(x) || x == -infinity<T>) return not_a_number<T>;
  if (x == infinity<T>) return order == 0 ? x : 0;
  const int power = order + 1;
  const int parity = power % 2 == 0 ? 1 : -1;
  const Wide above_pole = x > 0 ? Wide{x} : Wide{x} - math::floor(x);
  if (above_pole == 0) return parity == 1 ? infinity<T> : x == 0 ? math::copysign(infinity<T>, -x) : not_a_number<T>;
  const Wide below_pole = x > 0 ? 1 : (Wide{math::floor(x)} + 1) - x;
  const Wide distance = above_pole < below_pole ? above_pole : below_pole;
  if ((wide::exponent(static_cast<double>(distance)) + 1) * power <= -1024)
    return parity == 1 || below_pole < above_pole ? infinity<T> : -infinity<T>;
  Wide sum = wide::hurwitz_zeta(power, above_pole);
  if (x < 0) {
    // The terms with x + k < 0 are the difference of two sums over positive numbers.
    sum = (sum + parity * wide::hurwitz_zeta(power, below_pole)) - parity * wide::hurwitz_zeta(power, 1 - Wide{x});
  }
  return narrow<T>(parity * wide::factorial(order) * sum);
}

}  // namespace loopgrad::detail::math::constant
