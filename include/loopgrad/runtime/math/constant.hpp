// The functions as constant expressions: special values first, then long double arithmetic rounded once.
#pragma once

#include <cstdint>
#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/value.hpp>
#include <loopgrad/runtime/math/wide.hpp>

namespace loopgrad::detail::math::constant {

using wide::narrow;
using wide::Wide;
using wide::WideFor;

template <Real T>
constexpr bool is_negative(T x) {
  return math::copysign(T{1}, x) < 0;
}

template <Real T>
constexpr T sqrt(T x) {
  return x > 0 && x < infinity<T> ? static_cast<T>(wide::sqrt(WideFor<T>{x})) : x < 0 ? not_a_number<T> : x;
}

template <Real T>
constexpr T exp(T x) {
  return __builtin_isnan(x) ? x : narrow<T>(wide::exp(WideFor<T>{x}));
}

template <Real T>
constexpr T expm1(T x) {
  return __builtin_isnan(x) ? x : narrow<T>(wide::expm1(WideFor<T>{x}));
}

template <Real T>
constexpr T exp2(T x) {
  return __builtin_isnan(x) ? x : narrow<T>(wide::exp(x * wide::ln_two));
}

/// In the base whose natural logarithm is `unit`.
template <Real T>
constexpr T log(T x, Wide unit) {
  return x > 0 && x < infinity<T> ? static_cast<T>(wide::log(WideFor<T>{x}) / unit)
         : x < 0                  ? not_a_number<T>
         : x == 0                 ? -infinity<T>
                                  : x;
}

template <Real T>
constexpr T log(T x) {
  return constant::log(x, 1);
}

template <Real T>
constexpr T log2(T x) {
  return constant::log(x, wide::ln_two);
}

template <Real T>
constexpr T log10(T x) {
  return constant::log(x, wide::ln_ten);
}

template <Real T>
constexpr T cbrt(T x) {
  if (x == 0 || !math::isfinite(x)) return x;
  return math::copysign(static_cast<T>(wide::exp(wide::log(WideFor<T>{math::abs(x)}) / 3)), x);
}

template <Real T>
constexpr T log1p(T x) {
  return x > -1 && x < infinity<T> ? static_cast<T>(wide::log1p(WideFor<T>{x}))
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
    const WideFor<T> power = wide::integer_power(WideFor<T>{x}, static_cast<int>(math::abs(y)));
    return narrow<T>(y < 0 ? 1 / power : power);
  }
  return narrow<T>(wide::exp(y * wide::log(WideFor<T>{x})));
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
  const wide::Angle angle = wide::reduce_angle(WideFor<T>{x < 0 ? -x : x});
  return static_cast<T>(wide::sine(angle.quarter_turns + (x < 0 ? 2 : 0), angle.rest));
}

template <Real T>
constexpr T cos(T x) {
  if (!math::isfinite(x)) return not_a_number<T>;
  const wide::Angle angle = wide::reduce_angle(WideFor<T>{x < 0 ? -x : x});
  return static_cast<T>(wide::sine(angle.quarter_turns + 1, angle.rest));
}

template <Real T>
constexpr T tan(T x) {
  if (x == 0 || !math::isfinite(x)) return x == 0 ? x : not_a_number<T>;
  const wide::Angle angle = wide::reduce_angle(WideFor<T>{x < 0 ? -x : x});
  return static_cast<T>(wide::sine(angle.quarter_turns + (x < 0 ? 2 : 0), angle.rest) /
                        wide::sine(angle.quarter_turns + 1, angle.rest));
}

template <Real T>
constexpr T atan2(T y, T x) {
  if (__builtin_isnan(x) || __builtin_isnan(y)) return not_a_number<T>;
  const WideFor<T> rise = math::abs(y);
  const WideFor<T> run = math::abs(x);
  WideFor<T> angle = 0;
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
  const WideFor<T> sine = math::abs(x);
  const WideFor<T> cosine = sine == 1 ? 0 : wide::sqrt((1 - sine) * (1 + sine));
  return math::copysign(static_cast<T>(2 * wide::atan(sine / (1 + cosine))), x);
}

template <Real T>
constexpr T acos(T x) {
  if (!(math::abs(x) < 1)) return x == 1 ? 0 : x == -1 ? static_cast<T>(wide::pi) : not_a_number<T>;
  return static_cast<T>(2 * wide::atan(wide::sqrt((1 - WideFor<T>{x}) / (1 + WideFor<T>{x}))));
}

template <Real T>
constexpr T hypot(T x, T y) {
  if (!math::isfinite(x) || !math::isfinite(y))
    return math::abs(x) == infinity<T> || math::abs(y) == infinity<T> ? infinity<T> : not_a_number<T>;
  const WideFor<T> larger = math::max(math::abs(x), math::abs(y));
  const WideFor<T> ratio = larger == 0 ? 0 : math::min(math::abs(x), math::abs(y)) / larger;
  return narrow<T>(larger * wide::sqrt(1 + ratio * ratio));
}

template <Real T>
constexpr T sinh(T x) {
  if (!(math::abs(x) < 40))
    return __builtin_isnan(x) ? x : math::copysign(narrow<T>(wide::exp(math::abs(x) - wide::ln_two)), x);
  const WideFor<T> growth = wide::expm1(WideFor<T>{math::abs(x)});
  return math::copysign(static_cast<T>((growth + growth / (growth + 1)) / 2), x);
}

template <Real T>
constexpr T cosh(T x) {
  if (!(math::abs(x) < 40)) return math::abs(constant::sinh(x));
  const WideFor<T> growth = wide::exp(WideFor<T>{x});
  return static_cast<T>((growth + 1 / growth) / 2);
}

template <Real T>
constexpr T tanh(T x) {
  if (!(math::abs(x) < 40)) return math::sign(x);
  const WideFor<T> growth = wide::expm1(2 * WideFor<T>{x});
  return static_cast<T>(growth / (growth + 2));
}

template <Real T>
constexpr T asinh(T x) {
  if (!math::isfinite(x)) return x;
  const WideFor<T> size = math::abs(x);
  if (size > 0x1p40) return math::copysign(static_cast<T>(wide::log(size) + wide::ln_two), x);
  return math::copysign(static_cast<T>(wide::log1p(size + size * size / (1 + wide::sqrt(1 + size * size)))), x);
}

template <Real T>
constexpr T acosh(T x) {
  if (!(x > 1)) return x == 1 ? 0 : not_a_number<T>;
  if (x > 0x1p40) return constant::asinh(x);
  const WideFor<T> excess = WideFor<T>{x} - 1;
  return static_cast<T>(wide::log1p(excess + wide::sqrt(excess * (excess + 2))));
}

template <Real T>
constexpr T atanh(T x) {
  const WideFor<T> size = math::abs(x);
  if (!(size < 1)) return size == 1 ? math::copysign(infinity<T>, x) : not_a_number<T>;
  return math::copysign(static_cast<T>(wide::log1p(2 * size / (1 - size)) / 2), x);
}

template <Real T>
constexpr T tanh_slope(T x) {
  if (!math::isfinite(x)) return __builtin_isnan(x) ? x : 0;
  const WideFor<T> decay = wide::exp(-2 * WideFor<T>{math::abs(x)});
  return static_cast<T>(4 * decay / ((1 + decay) * (1 + decay)));
}

template <Real T>
constexpr T sigmoid(T x) {
  if (__builtin_isnan(x)) return x;
  const WideFor<T> decay = wide::exp(-WideFor<T>{math::abs(x)});
  return static_cast<T>((x < 0 ? decay : 1) / (1 + decay));
}

template <Real T>
constexpr T sigmoid_slope(T x) {
  if (__builtin_isnan(x)) return x;
  const WideFor<T> decay = wide::exp(-WideFor<T>{math::abs(x)});
  return static_cast<T>(decay / ((1 + decay) * (1 + decay)));
}

template <Real T>
constexpr T logaddexp(T x, T y) {
  const T larger = math::max(x, y);
  if (!math::isfinite(x) || !math::isfinite(y)) return math::add(larger, T{0});
  return static_cast<T>(larger + wide::log1p(wide::exp(WideFor<T>{math::min(x, y)} - larger)));
}

}  // namespace loopgrad::detail::math::constant
