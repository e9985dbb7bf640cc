// Compares each function with the standard library's long double one.
#include "math_accuracy.hpp"

namespace {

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
ACCURACY_TEST("atan2_slope", atan2_slope(x, y), math::atan2_slope_of_extreme(x, y), EXACT(y / (x * x + y * y)))
ONE_ARGUMENT_TEST(sinh, EXACT(std::sinh(x)))
ONE_ARGUMENT_TEST(cosh, EXACT(std::cosh(x)))
ONE_ARGUMENT_TEST(erf, EXACT(std::erf(x)))
ONE_ARGUMENT_TEST(erfc, EXACT(std::erfc(x)))
ONE_ARGUMENT_TEST(lgamma, EXACT(std::lgamma(x)), EXACT(x < -2 ? 1 : 0))
ONE_ARGUMENT_TEST(tgamma, EXACT(std::tgamma(x)))
ONE_ARGUMENT_TEST(cbrt, EXACT(std::cbrt(x)))
ONE_ARGUMENT_TEST(exp2, EXACT(std::exp2(x)))
ONE_ARGUMENT_TEST(log2, EXACT(std::log2(x)))
ONE_ARGUMENT_TEST(log10, EXACT(std::log10(x)))
ONE_ARGUMENT_TEST(asinh, EXACT(std::asinh(x)))
ONE_ARGUMENT_TEST(acosh, EXACT(std::acosh(x)))
ONE_ARGUMENT_TEST(atanh, EXACT(std::atanh(x)))
ACCURACY_TEST("pow(x, 12)", whole_power(x, decltype(x)(12)), math::constant::pow(x, decltype(x){12}),
              EXACT(std::pow(x, 12)))
ACCURACY_TEST("pow(x, -63)", whole_power(x, decltype(x)(-63)), math::constant::pow(x, decltype(x){-63}),
              EXACT(std::pow(x, -63)))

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

TEST_CASE_TEMPLATE("rounding agrees with the standard library", T, float, double) {
  Points<T> points = make_points<T>();
  points.x.push_back(std::nextafter(T{0.5}, T{0}));
  points.x.push_back(T{0.5} / std::numeric_limits<T>::epsilon() + T{0.5});
  CHECK(std::ranges::all_of(points.x, [](T x) {
    const auto agrees = [](T scalar, simd::Batch<T> batch, T expected) {
      return ulps(scalar, expected) == 0 && ulps(lanes_of<T>(batch).back(), expected) == 0;
    };
    return agrees(math::ceil(x), math::ceil(simd::splat(x)), std::ceil(x)) &&
           agrees(math::round(x), math::round(simd::splat(x)), std::round(x)) &&
           agrees(math::trunc(x), math::trunc(simd::splat(x)), std::trunc(x));
  }));
}

TEST_CASE_TEMPLATE("whole results of powers, roots and factorials are exact", T, float, double) {
  const auto holds = []<math::Value V>(V zero) {
    const auto is = [](V actual, Exact expected) { return simd::all(actual == V(static_cast<T>(expected))); };
    constexpr Exact most = 1 / std::numeric_limits<T>::epsilon();
    for (T n = 2; n < 100; ++n) {
      CAPTURE(n);
      CHECK(is(math::cbrt(V(n * n * n)), n));
      CHECK(is(math::pow(V(n * n), V(0.5)), n));
      CHECK(is(math::exp2(V(n)), std::exp2(n)));
      CHECK(is(math::log2(V(std::exp2(n))), n));
      for (T k = 0; std::pow(Exact{n}, k) < most; ++k) CHECK(is(math::pow(V(-n), V(k)), std::pow(Exact{-n}, k)));
      if (std::pow(Exact{10}, n) < most) CHECK(is(math::log10(V(std::pow(T{10}, n))), n));
      if (std::tgamma(Exact{n}) < most) CHECK(is(math::tgamma(V(n)), std::tgamma(Exact{n})));
    }
    CHECK(is(math::erfc(zero), 1));
    CHECK(is(math::normal_cdf(zero), 0.5));
  };
  holds(T{0});
  holds(simd::splat(T{0}));
}

TEST_CASE_TEMPLATE("an extreme lane does not change its neighbours", T, float, double) {
  const auto results = [](simd::Batch<T> x) {
    return std::array{math::exp(x),    math::expm1(x),   math::log(x),      math::log1p(x),
                      math::sin(x),    math::cos(x),     math::sigmoid(x),  math::normal_quantile(x),
                      math::tan(x),    math::atan(x),    math::sinh(x),     math::asinh(x),
                      math::pow(x, x), math::erf(x),     math::erfcx(x),    math::lgamma(x),
                      math::tgamma(x), math::digamma(x), math::lbeta(x, x), math::log1mexp(x)};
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
