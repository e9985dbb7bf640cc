// Elementary functions of finite arguments in long double, for constant expressions. The extra bits absorb the
// rounding of plain series, so a result narrowed to double is accurate.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <loopgrad/runtime/math/value.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail::math::wide {

using Wide = long double;

/// The functions are templates only so that an unused one is never compiled.
template <class W>
concept Extended = std::same_as<W, Wide>;

/// `Wide`, inside a template on `T`. A call with it is compiled only where that template is used.
template <Real T>
using WideFor = std::conditional_t<Real<T>, Wide, T>;

inline constexpr Wide pi = 3.14159265358979323846264338327950288L;
inline constexpr Wide ln_two = 0.693147180559945309417232121458176568L;
inline constexpr Wide ln_ten = 2.30258509299404568401799145468436421L;

/// exp of anything larger overflows a double many times over, or else overflows Wide itself.
inline constexpr Wide largest_exp_argument = std::numeric_limits<Wide>::max_exponent > 2048 ? 1400 : 709.78;

constexpr Wide abs(Wide x) { return __builtin_fabsl(x); }

/// The nearest integer, for |x| < 2^62.
constexpr std::int64_t nearest(Wide x) { return static_cast<std::int64_t>(x < 0 ? x - 0.5L : x + 0.5L); }

/// floor(log2(|x|)), for x other than 0.
constexpr int exponent(double x) {
  const int field = static_cast<int>(__builtin_bit_cast(std::uint64_t, x) >> 52 & 0x7ff);
  return field == 0 ? exponent(x * 0x1p64) - 64 : field - 1023;
}

/// x * 2^n, for |n| <= 2044.
constexpr Wide scale(Wide x, std::int64_t n) {
  return x * __builtin_bit_cast(double, (1023 + n / 2) << 52) * __builtin_bit_cast(double, (1023 + n - n / 2) << 52);
}

/// Rounds to T. A plain conversion that overflows is not a constant expression.
template <Real T>
constexpr T narrow(Wide x) {
  constexpr Wide largest = std::numeric_limits<T>::max();
  constexpr Wide half_ulp = is_single<T> ? 0x1p103 : 0x1p970;
  if (__builtin_isnan(x) || abs(x) <= largest) return __builtin_isnan(x) ? not_a_number<T> : static_cast<T>(x);
  const T magnitude = abs(x) != infinity<Wide> && abs(x) - largest < half_ulp ? static_cast<T>(largest) : infinity<T>;
  return x < 0 ? -magnitude : magnitude;
}

template <Wide (*coefficient)(int), int Power>
inline constexpr Wide coefficient_of = coefficient(Power);

// A fold is one statement, and a loop is several a term: clang limits the statements it evaluates.
template <Wide (*coefficient)(int), int... Step>
constexpr Wide horner(Wide x, std::integer_sequence<int, Step...> /*steps*/, Wide sum = 0) {
  return ((sum = sum * x + coefficient_of<coefficient, sizeof...(Step) - 1 - Step>), ...);
}

/// The sum of coefficient(k) * x^k over k < Terms.
template <Wide (*coefficient)(int), int Terms, Extended W>
constexpr W series(W x) {
  return horner<coefficient>(x, std::make_integer_sequence<int, Terms>{});
}

constexpr Wide factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
constexpr Wide expm1_coefficient(int k) { return 1 / factorial(k + 1); }
constexpr Wide sinh_coefficient(int k) { return 1 / factorial(2 * k + 1); }
constexpr Wide cosh_coefficient(int k) { return 1 / factorial(2 * k); }
constexpr Wide atanh_coefficient(int k) { return Wide{1} / (2 * k + 1); }

/// Accepts infinities.
template <Extended W>
constexpr W exp(W x) {
  // The first part of log 2 is short enough for an exact product.
  constexpr W ln_two_parts[] = {0x1.62e42fefa4000p-1, -0x1.8432a1b0e2634p-43};
  if (x > largest_exp_argument || x < -1400) return x > 0 ? infinity<W> : 0;
  const std::int64_t doublings = nearest(x / ln_two);
  const W rest = (x - doublings * ln_two_parts[0]) - doublings * ln_two_parts[1];
  return scale(1 + rest * series<expm1_coefficient, 16>(rest), doublings);
}

template <Extended W>
constexpr W expm1(W x) {
  return abs(x) < 0.35L ? x * series<expm1_coefficient, 16>(x) : x > 100 ? wide::exp(x) : wide::exp(x) - 1;
}

/// log(1 + x) as 2 atanh(x / (2 + x)), for 1 + x within a factor of 1.42 of 1.
template <Extended W>
constexpr W log1p_near_zero(W x) {
  const W ratio = x / (2 + x);
  return 2 * ratio * series<atanh_coefficient, 14>(ratio * ratio);
}

/// For a positive x in the range of double.
template <Extended W>
constexpr W log(W x) {
  const int doublings = exponent(static_cast<double>(x));
  const W reduced = scale(x, -doublings);
  return reduced < 1.4142L ? doublings * ln_two + log1p_near_zero(reduced - 1)
                           : (doublings + 1) * ln_two + log1p_near_zero(reduced / 2 - 1);
}

template <Extended W>
constexpr W log1p(W x) {
  return abs(x) < 0.29L ? log1p_near_zero(x) : wide::log(1 + x);
}

/// For a positive x in the range of double.
template <Extended W>
constexpr W sqrt(W x) {
  const int doublings = exponent(static_cast<double>(x)) >> 1;
  const W reduced = scale(x, -2 * doublings);
  // Within 3% on [1, 4); each of Newton's steps doubles the digits.
  W root = 0.686L + 0.343L * reduced;
  root = (root + reduced / root) / 2;
  root = (root + reduced / root) / 2;
  root = (root + reduced / root) / 2;
  return scale((root + reduced / root) / 2, doublings);
}

template <Extended W>
constexpr W integer_power(W x, int n) {
  return n == 0 ? 1 : n == 1 ? x : n % 2 == 0 ? integer_power(x * x, n / 2) : x * integer_power(x * x, n / 2);
}

/// quarter_turns * pi / 2 + rest, where |rest| is at most about pi / 4.
struct Angle {
  std::int64_t quarter_turns;
  Wide rest;
};

/// The binary digits of 2 / pi, after two words of zeros.
inline constexpr std::uint32_t two_over_pi_digits[] = {
    0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
    0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
    0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
    0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
    0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab};

/// Payne and Hanek's method: digits of 2 / pi before a window of 192 add only whole turns, and later ones are too
/// small.
template <Extended W>
constexpr Angle reduce_large_angle(W x) {
  constexpr int words = 6;
  const int last_place = exponent(static_cast<double>(x)) - 52;
  const auto significand = static_cast<std::uint64_t>(scale(x, -last_place));
  const int first_digit = last_place + 62;
  std::uint32_t product[words] = {};
  for (int half = 0; half < 2; ++half) {
    std::uint64_t carry = 0;
    for (int word = words - 1; word >= half; --word) {
      const std::uint32_t* digits = two_over_pi_digits + first_digit / 32 + word;
      const std::uint64_t window = (std::uint64_t{digits[0]} << 32 | digits[1]) << (first_digit % 32) >> 32;
      carry += window * static_cast<std::uint32_t>(significand >> (32 * half)) + product[word - half];
      product[word - half] = static_cast<std::uint32_t>(carry);
      carry >>= 32;
    }
  }
  // The first two bits count quarter turns. The rest is read as a signed fraction, from its leading word down.
  const std::int64_t quarter_turns = (std::int64_t{product[0]} + (1 << 29)) >> 30;
  W fraction = product[0] - quarter_turns * (1 << 30);
  for (int word = 1; word < words; ++word) fraction = fraction * 0x1p32 + product[word];
  return {quarter_turns, fraction * 0x1p-190 * (pi / 2)};
}

/// For x >= 0 that a double holds exactly.
template <Extended W>
constexpr Angle reduce_angle(W x) {
  // The first two parts of pi / 2 are short enough for exact products.
  constexpr W parts[] = {0x1.921fb54400000p+0, 0x1.0b4611a600000p-34, 0x1.3198a2e037073p-69};
  if (x > 0x1p20) return reduce_large_angle(x);
  const std::int64_t turns = nearest(x / (pi / 2));
  return {turns, ((x - turns * parts[0]) - turns * parts[1]) - turns * parts[2]};
}

/// sin(quarter_turns * pi / 2 + rest).
template <Extended W>
constexpr W sine(std::int64_t quarter_turns, W rest) {
  return ((quarter_turns & 2) == 0 ? 1 : -1) * ((quarter_turns & 1) == 0
                                                    ? rest * series<sinh_coefficient, 10>(-rest * rest)
                                                    : series<cosh_coefficient, 11>(-rest * rest));
}

/// For finite x >= 0.
template <Extended W>
constexpr W atan(W x) {
  constexpr W root_three = 1.73205080756887729352744634150587237L;
  if (x > 1) return pi / 2 - wide::atan(1 / x);
  // Past tan(pi / 12) the series is slow, so turn back by pi / 6.
  const W rest = x > 0.268L ? (x * root_three - 1) / (root_three + x) : x;
  return (x > 0.268L ? pi / 6 : 0) + rest * series<atanh_coefficient, 17>(-rest * rest);
}

}  // namespace loopgrad::detail::math::wide
