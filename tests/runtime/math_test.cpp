// Compares each function with the standard library's long double one. With LOOPGRAD_SWEEP set to a number of points,
// the comparison uses that many and prints the table of docs/accuracy.md.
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

namespace {

namespace math = loopgrad::detail::math;
namespace simd = loopgrad::detail::simd;
using Exact = long double;
using simd::Real;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double quiet_nan = std::numeric_limits<double>::quiet_NaN();
constexpr Exact pi = std::numbers::pi_v<Exact>;

const char* sweep_points() { return std::getenv("LOOPGRAD_SWEEP"); }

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

void check_both_types(const char* name, const Implementations<float>& on_float,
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

Exact exact_logaddexp(Exact x, Exact y) {
  if (std::isnan(x) || std::isnan(y) || x == y) return std::isnan(y) ? y : x + std::log(2.0L);
  return std::max(x, y) + std::log1p(std::exp(-std::abs(x - y)));
}

/// By bisection on the distribution function, written with erf near the centre and erfc in the tails.
Exact exact_normal_quantile(Exact u) {
  if (!(u > 0 && u < 1) || u == 0.5L) return u == 0.5L ? 0 : u == 0 ? -inf : u == 1 ? inf : quiet_nan;
  const Exact tails = 2 * std::min(u, 1 - u);
  Exact low = 0;
  Exact high = 30;
  while (high - low > high * 0x1p-60L) {
    const Exact middle = (low + high) / 2;
    const bool too_small = tails > 0.5L ? std::erf(middle) < 1 - tails : std::erfc(middle) > tails;
    (too_small ? low : high) = middle;
  }
  return std::copysign((low + high) / std::sqrt(2.0L), u - 0.5L);
}

ONE_ARGUMENT_TEST(sqrt, EXACT(std::sqrt(x)))
ONE_ARGUMENT_TEST(exp, EXACT(std::exp(x)))
ONE_ARGUMENT_TEST(expm1, EXACT(std::expm1(x)))
ONE_ARGUMENT_TEST(log, EXACT(std::log(x)))
ONE_ARGUMENT_TEST(log1p, EXACT(std::log1p(x)))
ONE_ARGUMENT_TEST(sin, EXACT(std::sin(x)))
ONE_ARGUMENT_TEST(cos, EXACT(std::cos(x)))
ONE_ARGUMENT_TEST(tanh, EXACT(std::tanh(x)))
ONE_ARGUMENT_TEST(tanh_slope, EXACT(1 / std::cosh(x) / std::cosh(x)))
ONE_ARGUMENT_TEST(sigmoid, EXACT(1 / (1 + std::exp(-x))))
ONE_ARGUMENT_TEST(sigmoid_slope, EXACT(1 / (2 + 2 * std::cosh(x))))
ACCURACY_TEST("tanh_slope_of_core", tanh_slope_of_core(math::tanh_core(x)), math::constant::tanh_slope(x),
              EXACT(1 / std::cosh(x) / std::cosh(x)))
ACCURACY_TEST("sigmoid_slope_of_core", sigmoid_slope_of_core(math::sigmoid_core(x)), math::constant::sigmoid_slope(x),
              EXACT(1 / (2 + 2 * std::cosh(x))))
ACCURACY_TEST("softplus", softplus(x), math::constant::logaddexp(x, decltype(x){0}),
              EXACT(x > 100 ? x : std::log1p(std::exp(x))))
TWO_ARGUMENT_TEST(logaddexp, exact_logaddexp, EXACT(std::max(x, y) < 0 ? std::log1p(std::exp(-std::abs(x - y))) : 0))
ONE_ARGUMENT_TEST(normal_quantile, EXACT(exact_normal_quantile(x)))
TWO_ARGUMENT_TEST(pow, EXACT(std::pow(x, y)))
TWO_ARGUMENT_TEST(fmod, EXACT(std::fmod(x, y)))
TWO_ARGUMENT_TEST(hypot, EXACT(std::hypot(x, y)))
ONE_ARGUMENT_TEST(tan, EXACT(std::tan(x)))
ONE_ARGUMENT_TEST(asin, EXACT(std::asin(x)))
ONE_ARGUMENT_TEST(acos, EXACT(std::acos(x)))
ONE_ARGUMENT_TEST(atan, EXACT(std::atan(x)))
TWO_ARGUMENT_TEST(atan2, EXACT(std::atan2(x, y)))
ONE_ARGUMENT_TEST(sinh, EXACT(std::sinh(x)))
ONE_ARGUMENT_TEST(cosh, EXACT(std::cosh(x)))
ONE_ARGUMENT_TEST(erf, EXACT(std::erf(x)))
ONE_ARGUMENT_TEST(erfc, EXACT(std::erfc(x)))
ONE_ARGUMENT_TEST(lgamma, EXACT(std::lgamma(x)), EXACT(x < -2 ? 1 : 0))

struct PolygammaCase {
  int order;
  double x;
  Exact expected;
};

// From mpmath's psi at 50 digits. Each x is exact as a float.
// clang-format off
constexpr PolygammaCase polygamma_cases[] = {
    {0, 0x1p-20, -1048576.57721409617125L}, {0, 0.5, -1.96351002602142347944L}, {0, 1, -0.577215664901532860607L},
    {0, 1.5, 0.036489973978576520559L}, {0, 9.75, 2.22510953504457601198L}, {0, 1e6, 13.8155100579641907708L},
    {0, -0.25, 2.91413912021352783037L}, {0, -7.625, 0.794284947361389648322L}, {0, -1000.125, 14.4928557171137634653L},
    {1, 0x1p-20, 1099511627777.64493177L}, {1, 1, 1.64493406684822643647L}, {1, 12.5, 0.0832852246015783704436L},
    {1, 1e6, 1.00000050000016666667e-6L}, {1, -0.5, 8.93480220054467930942L}, {1, -30.25, 19.7066913419630480521L},
    {2, 0.75, -5.30263321633763963143L}, {2, 100, -1.01004999833349997001e-4L}, {2, -1.25, 123.721366783662360369L},
    {3, 2, 0.493939402266829149096L}, {3, -4.75, 1558.53187830560062834L}, {8, 0.125, -5411658806975.62778383L},
    {8, 20, -2.39189713905475778161e-7L}, {25, 40, 7.41788841237520772231e-17L}};
// clang-format on

TEST_CASE_TEMPLATE("polygamma matches mpmath", T, float, double) {
  constexpr auto compiled = [] {
    std::array<T, std::size(polygamma_cases)> results{};
    for (std::size_t k = 0; k < results.size(); ++k)
      results[k] = math::polygamma(polygamma_cases[k].order, static_cast<T>(polygamma_cases[k].x));
    return results;
  }();
  for (std::size_t k = 0; k < compiled.size(); ++k) {
    const PolygammaCase& point = polygamma_cases[k];
    INFO("order ", point.order, " at ", point.x);
    CHECK(ulps(compiled[k], point.expected) <= 1);
    CHECK(ulps(lanes_of<T>(math::polygamma(point.order, simd::splat<T>(point.x))).back(), point.expected) <= 1);
  }
}

static_assert(math::polygamma(0, 0.0) == -inf && math::polygamma(1, -2.0) == inf && math::polygamma(2, inf) == 0);
static_assert(math::isnan(math::polygamma(0, -2.0)) && math::isnan(math::polygamma(1, quiet_nan)));
static_assert(math::polygamma(30, 1e-300) == -inf && math::polygamma(30, -1e-300) == inf);

constexpr auto exact_operations = []<math::Value V>(V x, V y) {
  const V is_nan = simd::select(math::isnan(x), V(1), V(0));
  const V is_finite = simd::select(math::isfinite(x), V(1), V(0));
  return std::array{math::add(x, y), math::subtract(x, y), math::multiply(x, y), math::divide(x, y), math::abs(x),
                    math::floor(x),  math::sign(x),        math::max(x, y),      math::min(x, y),    is_nan,
                    is_finite};
};

template <Real T>
std::array<T, 11> by_hardware(T x, T y) {
  const T sign = x == 0 || std::isnan(x) ? x : std::copysign(T{1}, x);
  const T larger = std::isunordered(x, y) ? x + y : std::max(y, x);
  const T smaller = std::isunordered(x, y) ? x + y : std::min(y, x);
  return {x + y,
          x - y,
          x * y,
          x / y,
          std::abs(x),
          std::floor(x),
          sign,
          larger,
          smaller,
          T(std::isnan(x)),
          T(std::isfinite(x))};
}

TEST_CASE_TEMPLATE("exact operations agree with the hardware, in constant expressions too", T, float, double) {
  constexpr std::size_t count = special_values<T>.size();
  static constexpr auto compiled = [] {
    std::array<std::array<T, 11>, count * count> results{};
    for (std::size_t k = 0; k < results.size(); ++k)
      results[k] = exact_operations(special_values<T>[k / count], special_values<T>[k % count]);
    return results;
  }();
  for (std::size_t k = 0; k < compiled.size(); ++k) {
    const T x = special_values<T>[k / count];
    const T y = special_values<T>[k % count];
    const auto expected = by_hardware(x, y);
    const auto on_batches = exact_operations(simd::splat(x), simd::splat(y));
    for (std::size_t operation = 0; operation < expected.size(); ++operation) {
      INFO("operation ", operation, " at ", x, ", ", y);
      CHECK(ulps(compiled[k][operation], expected[operation]) == 0);
      CHECK(ulps(exact_operations(x, y)[operation], expected[operation]) == 0);
      CHECK(ulps(lanes_of<T>(on_batches[operation]).back(), expected[operation]) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("an extreme lane does not change its neighbours", T, float, double) {
  const auto results = [](simd::Batch<T> x) {
    return std::array{math::exp(x), math::expm1(x), math::log(x),     math::log1p(x),
                      math::sin(x), math::cos(x),   math::sigmoid(x), math::normal_quantile(x)};
  };
  for (const T extreme : special_values<T>) {
    for (const T x : {T{-86.5}, T{0.125}, T{0.75}, T{37}}) {
      const auto alone = results(simd::splat(x));
      const auto beside = results(simd::select(simd::first_lanes<T>(1), simd::splat(x), simd::splat(extreme)));
      for (std::size_t function = 0; function < alone.size(); ++function) {
        INFO("function ", function, " at ", x, " beside ", extreme);
        CHECK(ulps(lanes_of<T>(beside[function]).front(), lanes_of<T>(alone[function]).front()) == 0);
      }
    }
  }
}

TEST_CASE_TEMPLATE("a value has the same bits whether or not it comes from a kept core", T, float, double) {
  const auto agree = []<math::Value V>(V x) {
    const auto same = [](V a, V b) {
      return simd::all(simd::either(a == b, simd::both(math::isnan(a), math::isnan(b))));
    };
    return same(math::tanh_of_core(math::tanh_core(x)), math::tanh(x)) &&
           same(math::sigmoid_of_core(math::sigmoid_core(x)), math::sigmoid(x));
  };
  const Points<T> points = make_points<T>();
  CHECK(std::ranges::all_of(points.x, [&](T x) { return agree(x) && agree(simd::splat(x)); }));
}

TEST_CASE_TEMPLATE("values that programs compare exactly are exact", T, float, double) {
  const auto holds = []<math::Value V>(V zero) {
    const V one(1);
    const V far(1000);
    CHECK(simd::all(math::exp(zero) == one));
    CHECK(simd::all(math::log(one) == zero));
    CHECK(simd::all(math::cos(zero) == one));
    CHECK(simd::all(math::sin(V(std::numbers::pi_v<T> / 2)) == one));
    CHECK(simd::all(math::tanh(far) == one));
    CHECK(simd::all(math::tanh_slope(zero) == one));
    CHECK(simd::all(math::sigmoid(zero) == V(0.5)));
    CHECK(simd::all(math::sigmoid(far) == one));
    CHECK(simd::all(math::sigmoid_slope(zero) == V(0.25)));
    CHECK(simd::all(math::softplus(far) == far));
    CHECK(simd::all(math::softplus(-far) == zero));
  };
  holds(T{0});
  holds(simd::splat(T{0}));
}

static_assert(math::sqrt(49.0) == 7 && math::pow(-3.0, 5.0) == -243 && math::pow(4.0, 0.5) == 2);
static_assert(math::exp(0.0) == 1 && math::log(1.0) == 0 && math::hypot(3.0, 4.0) == 5 && math::lgamma(2.0) == 0);
static_assert(math::logaddexp(-inf, -inf) == -inf && math::floor(0x1p52 - 0.5) == 0x1p52 - 1);
static_assert(math::max(2, 3) == 3 && math::min(2L, -3L) == -3 && math::max(false, true) && !math::min(false, true));

// Half an ulp past the largest number is the first sum that overflows.
constexpr double largest = std::numeric_limits<double>::max();
static_assert(math::add(largest, 0x1p970) == inf && math::add(largest, 0x1.fp969) == largest);
static_assert(math::multiply(0x1p512, 0x1p512) == inf && math::multiply(largest / 2, 2.0) == largest);
static_assert(math::divide(0x1p1023, 0.5) == inf && math::divide(largest / 2, 0.5) == largest);

// Long loops must fit within the compilers' default limits on constant evaluation. The iteration converges to the
// Dottie number, the solution of cos(x) = x.
constexpr double iterated_cosine = [] {
  double x = 1;
  for (int step = 0; step < 5000; ++step) x = math::cos(x);
  return x;
}();
static_assert(math::abs(iterated_cosine - 0.7390851332151607) < 1e-15);

}  // namespace
