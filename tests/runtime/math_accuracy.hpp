// Compares a function's scalar, batch and constant forms with a reference in long double. With LOOPGRAD_SWEEP set to a
// number of points, the comparison uses that many and prints the rows of docs/accuracy.md.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <loopgrad/runtime/math.hpp>
#include <numbers>
#include <random>
#include <string>
#include <vector>

namespace math = loopgrad::detail::math;
namespace simd = loopgrad::detail::simd;
using Exact = long double;
using simd::Real;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double quiet_nan = std::numeric_limits<double>::quiet_NaN();
constexpr Exact pi = std::numbers::pi_v<Exact>;

inline const char* sweep_points() { return std::getenv("LOOPGRAD_SWEEP"); }

template <Real T>
constexpr auto special_values = [] {
  constexpr T least = std::numeric_limits<T>::denorm_min();
  constexpr T normal = std::numeric_limits<T>::min();
  constexpr T most = std::numeric_limits<T>::max();
  return std::array<T, 18>{0,     -0.0,   1,     -1,     0.5,  2,     -3,     -2.5,    1000,
                           -1000, normal, least, -least, most, -most, T(inf), T(-inf), T(quiet_nan)};
}();

/// The error in units of the last place of `expected`, or of `least_scale` if that is larger. A wrong NaN, infinity or
/// sign of zero is infinitely far.
template <Real T>
double ulps(T actual, Exact expected, Exact least_scale = 0) {
  const auto rounded = static_cast<T>(expected);
  if (!std::isfinite(rounded) || !std::isfinite(actual))
    return actual == rounded || (std::isnan(actual) && std::isnan(rounded)) ? 0 : inf;
  if (actual == 0 && expected == 0) return std::signbit(actual) == std::signbit(expected) ? 0 : inf;
  const Exact scale = std::max({std::abs(expected), least_scale, Exact{std::numeric_limits<T>::min()}});
  return static_cast<double>(std::abs(actual - expected) /
                             std::ldexp(Exact{std::numeric_limits<T>::epsilon()}, std::ilogb(scale)));
}

template <Real T>
std::array<T, simd::width<T>> lanes_of(simd::Batch<T> x) {
  std::array<T, simd::width<T>> lanes{};
  simd::store(lanes.data(), x);
  return lanes;
}

/// One of several kinds of argument, which together cover every exponent and the places where kernels go wrong.
template <Real T>
T draw(std::mt19937_64& engine) {
  using Limits = std::numeric_limits<T>;
  const auto between = [&](Exact low, Exact high) { return low + (high - low) * (engine() * 0x1p-64L); };
  const Exact sign = engine() % 2 == 0 ? 1 : -1;
  const Exact overflow = std::log(Exact{Limits::max()});
  switch (engine() % 8) {
    case 0:
      return static_cast<T>(sign * std::exp(between(std::log(Exact{Limits::denorm_min()}), overflow)));
    case 1:
      return static_cast<T>(sign * std::exp2(between(-32, 32)));
    case 2:
      return static_cast<T>(sign * between(0, 1.2L * overflow));
    case 3:
      return static_cast<T>(sign * std::floor(std::exp2(between(0, 32))) * pi / 2);
    case 4:
      return static_cast<T>(std::floor(between(-1, 3)) + sign * std::exp2(between(-Limits::digits, 0)));
    case 5:
      return static_cast<T>(sign * between(0, 30));
    default:
      return static_cast<T>(sign * between(0, engine() % 2 == 0 ? 1 : 4));
  }
}

template <Real T>
struct Points {
  std::vector<T> x;
  std::vector<T> y;
};

/// Every pair of special values, then random ones, in whole batches.
template <Real T>
Points<T> make_points() {
  Points<T> points;
  for (const T x : special_values<T>) {
    for (const T y : special_values<T>) {
      points.x.push_back(x);
      points.y.push_back(y);
    }
  }
  const std::size_t count = points.x.size() + (sweep_points() != nullptr ? std::stoul(sweep_points()) : 8000);
  std::mt19937_64 engine;
  while (points.x.size() < count || points.x.size() % simd::width<T> != 0) {
    points.x.push_back(draw<T>(engine));
    points.y.push_back(points.x.size() % 8 == 0 ? std::round(draw<T>(engine)) : draw<T>(engine));
  }
  return points;
}

/// One function's three implementations. A function of one argument ignores the second.
template <Real T>
struct Implementations {
  T (*scalar)(T, T);
  simd::Batch<T> (*batch)(simd::Batch<T>, simd::Batch<T>);
  T (*constant)(T, T);
  /// What the compiler made of special_values[k] and special_values[k * 7 + 1], wrapping around.
  std::array<T, special_values<T>.size()> compiled;
};

template <Real T>
constexpr T partner(std::size_t k) {
  return special_values<T>[(k * 7 + 1) % special_values<T>.size()];
}

template <Real T>
consteval auto at_special_values(T (*function)(T, T)) {
  std::array<T, special_values<T>.size()> results{};
  for (std::size_t k = 0; k < results.size(); ++k) results[k] = function(special_values<T>[k], partner<T>(k));
  return results;
}

struct Reference {
  Exact (*value)(Exact, Exact);
  /// Where a result is a difference of larger terms, their size.
  Exact (*least_scale)(Exact, Exact) = [](Exact, Exact) { return Exact{0}; };
};

/// The worst errors of the scalar, batch and constant implementations.
template <Real T>
std::array<double, 3> check_accuracy(const Implementations<T>& function, Reference reference) {
  static const Points<T> points = make_points<T>();
  std::array<double, 3> worst{};
  std::array<std::size_t, 3> worst_point{};
  std::array<T, simd::width<T>> lanes{};
  for (std::size_t k = 0; k < points.x.size(); ++k) {
    const auto [x, y] = std::array{points.x[k], points.y[k]};
    if (k % lanes.size() == 0) lanes = lanes_of<T>(function.batch(simd::load(&points.x[k]), simd::load(&points.y[k])));
    const Exact expected = reference.value(x, y);
    const T results[] = {function.scalar(x, y), lanes[k % lanes.size()], function.constant(x, y)};
    for (std::size_t path = 0; path < worst.size(); ++path) {
      const double error = ulps(results[path], expected, reference.least_scale(x, y));
      if (error > worst[path]) {
        worst[path] = error;
        worst_point[path] = k;
      }
    }
  }
  for (std::size_t path = 0; path < worst.size(); ++path) {
    INFO("path ", path, " of ", sizeof(T), " bytes at ", points.x[worst_point[path]], ", ",
         points.y[worst_point[path]]);
    CHECK(worst[path] <= 4);
  }
  for (std::size_t k = 0; k < function.compiled.size(); ++k) {
    const T x = special_values<T>[k];
    INFO("compiled at ", x, ", ", partner<T>(k));
    CHECK(ulps(function.compiled[k], reference.value(x, partner<T>(k)), reference.least_scale(x, partner<T>(k))) <= 4);
  }
  return worst;
}

inline void check_both_types(const char* name, const Implementations<float>& on_float,
                             const Implementations<double>& on_double, Reference reference) {
  const auto single = check_accuracy(on_float, reference);
  const auto full = check_accuracy(on_double, reference);
  if (sweep_points() != nullptr) {
    std::printf("| `%s` | %.1f | %.1f | %.1f | %.1f | %.1f | %.1f |\n", name, single[0], single[1], single[2], full[0],
                full[1], full[2]);
  }
}

// A macro, because the name of an overloaded function is not a value. The constant implementation is called at run
// time too, which allows many more points than the compiler could evaluate.
#define ACCURACY_TEST(name, call, constant_call, ...)                                                     \
  TEST_CASE(name " is within 4 ulp") {                                                                    \
    constexpr auto function = [](auto x, [[maybe_unused]] auto y) { return math::call; };                 \
    constexpr auto constant = [](auto x, [[maybe_unused]] auto y) { return constant_call; };              \
    check_both_types(name, {function, function, constant, at_special_values<float>(function)},            \
                     {function, function, constant, at_special_values<double>(function)}, {__VA_ARGS__}); \
  }
#define EXACT(expression) []([[maybe_unused]] Exact x, [[maybe_unused]] Exact y) -> Exact { return expression; }
#define ONE_ARGUMENT_TEST(name, ...) ACCURACY_TEST(#name, name(x), math::constant::name(x), __VA_ARGS__)
#define TWO_ARGUMENT_TEST(name, ...) ACCURACY_TEST(#name, name(x, y), math::constant::name(x, y), __VA_ARGS__)
