// The rest of <cmath> and the functions of probability: their rules, their tails and their edges.
#include <numbers>
#include <vector>

#include "check_elementwise.hpp"
#include "expect.hpp"

namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double quiet_nan = std::numeric_limits<double>::quiet_NaN();

doctest::Approx relatively(double value, double tolerance = 1e-14) { return near(value, tolerance).scale(0); }

Real normal_cdf_of(Real x) { return erfcl(-x / sqrtl(2)) / 2; }

Real erfinv_of(Real y) {
  Real x = 0;
  for (int step = 0; step < 12; ++step) x += (y - erfl(x)) * expl(x * x) / (2 * std::numbers::inv_sqrtpi_v<Real>);
  return x;
}

/// By recurrence up to where four terms of the asymptotic series are enough.
Real digamma_of(Real x) {
  if (x < 200) return digamma_of(x + 1) - (1 / x);
  return logl(x) - (1 / (2 * x)) - (1 / (12 * x * x)) + (1 / (120 * powl(x, 4))) - (1 / (252 * powl(x, 6)));
}

Real lbeta_of(Real a, Real b) { return lgammal(a) + lgammal(b) - lgammal(a + b); }

}  // namespace

TEST_CASE_TEMPLATE("roots, logarithms and inverse hyperbolic functions", F, FORMS(DynDouble)) {
  check_unary<F>(
      [](auto x) {
        return std::tuple{cbrt(x), exp2(x), log2(x), log10(x), asinh(x), acosh(x), atanh(x - 2), tgamma(x)};
      },
      {cbrtl, exp2l, log2l, log10l, asinhl, acoshl, [](Real x) { return atanhl(x - 2); }, tgammal}, 1.2, 2.8);
}

TEST_CASE_TEMPLATE("signs, choices and rounding", F, FORMS(StaticFloat)) {
  check_binary<F>(
      [](auto a, auto b) {
        return std::tuple{fmax(a, b) * fmin(1, a), fabs(a) * copysign(b, a), fmod(a, b),
                          (ceil(a) + 2 * round(a) + 4 * trunc(a)) * b};
      },
      {[](Real a, Real b) { return fmaxl(a, b) * fminl(1, a); }, [](Real a, Real b) { return a * b; }, fmodl,
       [](Real a, Real b) { return (ceill(a) + (2 * roundl(a)) + (4 * truncl(a))) * b; }},
      -3, 3);
}

TEST_CASE_TEMPLATE("the normal distribution", F, FORMS(DynFloat)) {
  check_unary<F>(
      [](auto x) {
        return std::tuple{erfcx(x), erfinv(x), normal_cdf(x), log_normal_cdf(x), normal_quantile(0.5 + x / 2)};
      },
      {[](Real x) { return expl(x * x) * erfcl(x); }, erfinv_of, normal_cdf_of,
       [](Real x) { return logl(normal_cdf_of(x)); }, [](Real x) { return sqrtl(2) * erfinv_of(x); }},
      -0.9, 0.9);
}

TEST_CASE_TEMPLATE("logarithms of probabilities", F, FORMS(StaticDouble)) {
  check_binary<F>([](auto a, auto b) { return std::tuple{digamma(a), lbeta(a, b), log1mexp(-b), xlogy(a, b)}; },
                  {[](Real a, Real /*b*/) { return digamma_of(a); }, lbeta_of,
                   [](Real /*a*/, Real b) { return logl(1 - expl(-b)); }, [](Real a, Real b) { return a * logl(b); }},
                  0.5, 12);
}

#ifdef LOOPGRAD_LONG_SWEEP
namespace {

/// The integral of the density's Taylor series.
Real gamma_p_of(Real a, Real x) {
  Real sum = 0;
  for (Real k = 0, term = 1; k < 50; term *= -x / ++k) sum += term / (a + k);
  return powl(x, a) * sum / tgammal(a);
}

Real beta_inc_of(Real a, Real b, Real x) {
  Real sum = 0;
  for (Real k = 0, term = 1; k < 300; ++k) {
    sum += term / (a + k);
    term *= (k + 1 - b) * x / (k + 1);
  }
  return powl(x, a) * sum / expl(lbeta_of(a, b));
}

}  // namespace

TEST_CASE_TEMPLATE("the incomplete gamma and beta functions", F, FORMS(DynDouble)) {
  using V = Line<F>;
  const auto traced = operations<std::tuple<V, V, V>>(
      [](auto a, auto b, auto x) { return std::tuple{gamma_p(a, b), beta_inc(a, b, x)}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {plain::map(x[0], x[1], gamma_p_of),
            plain::generate(x[0].shape, [&](const Index& i) { return beta_inc_of(x[0](i), x[1](i), x[2](i)); })};
  };
  check_operations(traced, reference, {spread({19}, 1, 0.3, 3), spread({19}, 2, 0.3, 3), spread({19}, 3, 0.1, 0.8)});
}
#endif

TEST_CASE("the tails of the incomplete gamma function match mpmath") {
  // a, x, then the smaller tail, its slopes by a and x, and its second derivative by a.
  constexpr double cases[][6] = {
      {0.5, 9.5367431640625e-07, 0.0011019324300718147, -0.0153162370941962549, 577.729582586774976,
       0.211856938519743622},
      {0.0078125, 0.25, 0.00816195716642592094, 1.04513899896458931, -0.0241829645127924811, 0.0945345766061845572},
      {1.0, 1.0, 0.632120558828557678, -0.431729710634898696, 0.367879441171442322, 0.0336180352999591971},
      {3.0, 7.0, 0.0296361638805217768, 0.0349964158522002467, -0.0223411081560856471, 0.0301692190132653786},
      {2.0, 600.0, 1.5928883283555908e-258, 9.51880115885842477e-258, -1.59023793180258649e-258,
       5.58552624833976739e-257},
      {40.0, 2.0, 1.91715834159427353e-37, -5.76954675621802771e-37, 3.64750411279656411e-36, 1.73158100545912965e-36},
      {1000.0, 1024.0, 0.222588911770416991, 0.00939020718284596081, -0.00927818423809071512, 0.000222720876864670024},
      {10000.0, 9984.0, 0.437720298733243447, -0.0039418168925421807, 0.0039449088075931223, 6.31201382730058453e-6},
  };
  constexpr auto tail = [](auto a, auto x) { return where(x > a, gamma_q(a, x), gamma_p(a, x)); };
  constexpr auto all = lg::compile([](auto a, auto x) {
    constexpr decltype(tail) f;
    return std::tuple{lg::value_and_grad<0, 1>(f)(a, x), lg::grad(lg::grad(f))(a, x)};
  });
  for (const auto& point : cases) {
    INFO(point[0], ", ", point[1]);
    const auto [first, curvature] = all(point[0], point[1]);
    CHECK(first == std::tuple{relatively(point[2]), relatively(point[3]), relatively(point[4])});
    CHECK(curvature == relatively(point[5], 1e-12));
  }
  CHECK(std::get<0>(all(2.0, 0.0)) == std::tuple{0, 0, 0});
  CHECK(std::get<0>(all(1.0, 0.0)) == std::tuple{0, 0, 1});
  CHECK(std::get<0>(all(2.0, inf)) == std::tuple{0, 0, 0});
  CHECK(std::isnan(std::get<0>(std::get<0>(all(-1.0, 1.0)))));
}

TEST_CASE("the incomplete beta function matches mpmath") {
  // a, b, x, then the value and its slopes.
  constexpr double cases[][7] = {
      {2.0, 3.0, 0.25, 0.26171875, -0.228053602324346373, 0.106921530052291388, 1.6875},
      {1.0, 1.0, 0.75, 0.75, -0.215761554338835696, 0.346573590279972655, 1.0},
      {0.5, 0.5, 9.313225746154785e-10, 0.0000194280936421630169, -0.000415918980568462221, 0.0000269330566574085143,
       10430.3783553274761},
      {0.0078125, 5.0, 0.5, 0.999914178424796833, -0.0111151112609129175, 0.0000747315762169043004,
       0.000987183878715939753},
      {200.0, 3.0, 0.125, 3.75105533203179602e-177, -7.76289526189914638e-177, 1.59612520963796941e-176,
       5.99316343972807218e-174},
      {5.0, 2.0, 0.9375, 0.950507819652557373, -0.0160820918837610053, 0.0916665996440233107, 1.44839286804199219},
      {300.0, 500.0, 0.375, 0.502428344328013041, -0.0182206527088513378, 0.0109299623647268692, 23.2997701123426973},
  };
  constexpr auto f = lg::value_and_grad<0, 1, 2>([](auto a, auto b, auto x) { return beta_inc(a, b, x); });
  for (const auto& point : cases) {
    INFO(point[0], ", ", point[1], ", ", point[2]);
    CHECK(f(point[0], point[1], point[2]) ==
          std::tuple{relatively(point[3]), relatively(point[4]), relatively(point[5]), relatively(point[6])});
  }
  CHECK(f(1.0, 3.0, 0.0) == std::tuple{0, 0, 0, relatively(3)});
  CHECK(f(2.0, 0.5, 1.0) == std::tuple{1, 0, 0, inf});
  CHECK(std::isnan(std::get<0>(f(1.0, 1.0, 1.5))));
  static_assert(std::abs(std::get<0>(f(2.0, 1.0, 0.5)) - 0.25) < 1e-15);
}

TEST_CASE("the incomplete functions of floats, and their slopes, are those of doubles rounded") {
  constexpr auto lower = lg::value_and_grad<0, 1>([](auto a, auto x) { return gamma_p(a, x); });
  constexpr auto upper = lg::value_and_grad<0, 1>([](auto a, auto x) { return gamma_q(a, x); });
  constexpr auto beta = lg::value_and_grad<0, 1, 2>([](auto a, auto b, auto x) { return beta_inc(a, b, x); });
  const auto check = [](auto f, auto... operands) {
    const auto elements = [](auto... numbers) { return std::array{static_cast<float>(numbers)...}; };
    const auto found = std::apply(elements, f(operands...));
    const auto expected = std::apply(elements, f(double{operands}...));
    for (std::size_t k = 0; k < found.size(); ++k)
      CHECK((found[k] == expected[k] || std::nextafter(found[k], expected[k]) == expected[k]));
  };
  for (const float a : {1e-8F, 1e-3F, 0.3F, 1.0F, 7.5F, 12.0F, 900.0F, 6e4F, 1e6F}) {
    for (const float share : {0.0F, 1e-30F, 1e-4F, 0.4F, 0.99F, 1.01F, 1.7F, 40.0F}) {
      INFO(a, ", ", share);
      check(lower, a, a * share);
      check(upper, a, (a + 1) * share);
      for (const float b : {1e-3F, 0.6F, 3.0F, 5e4F}) check(beta, a, b, std::min(share * a / (a + b), 0.999F));
    }
  }
}

TEST_CASE_TEMPLATE("SIMD lanes give the incomplete functions and slopes that single numbers do", T, float, double) {
  constexpr auto all = lg::value_and_grad<0, 1, 2>([](auto a, auto b, auto x) { return sum(beta_inc(a, b, x)); });
  constexpr auto upper = lg::grad<0, 1>([](auto a, auto x) { return sum(gamma_q(a, x)); });
  constexpr auto f = lg::compile([](auto a, auto b, auto x) {
    const auto [value, by_a, by_b, by_x] = decltype(all){}(a, b, x);
    const auto [by_shape, by_end] = decltype(upper){}(a, x * (a + b));
    return std::tuple{beta_inc(a, b, x), by_a, by_b, by_x, gamma_p(a, x * (a + b)), by_shape, by_end};
  });
  // Neighbours take different branches and counts of terms, and some are outside the domain or the range of the lanes.
  std::vector<T> a;
  std::vector<T> b;
  std::vector<T> x;
  for (const double left : {0.002, 0.3, 1.0, 7.5, 900.0, 1e5, 0.0}) {
    for (const double right : {0.01, 2.0, 640.0}) {
      for (const double point : {0.0, 1e-35, 1e-9, 0.01, 0.45, 0.6, 0.999, 1.0, -1.0}) {
        a.push_back(static_cast<T>(left));
        b.push_back(static_cast<T>(right));
        x.push_back(static_cast<T>(point));
      }
    }
  }
  const auto together = f(a, b, x);
  for (std::size_t k = 0; k < a.size(); ++k) {
    INFO(a[k], ", ", b[k], ", ", x[k]);
    lg::detail::zip_leaves(
        [&](const auto& lanes, T alone) {
          const T found = lanes[static_cast<std::int64_t>(k)];
          const T allowed = (4 * std::numeric_limits<T>::epsilon() * std::abs(alone)) + std::numeric_limits<T>::min();
          CHECK((found == alone || std::abs(found - alone) <= allowed || (std::isnan(found) && std::isnan(alone))));
        },
        together, f(a[k], b[k], x[k]));
  }
}

TEST_CASE("log_normal_cdf matches mpmath far into the tails, under vmap") {
  // x, then the value and two derivatives.
  constexpr double cases[][4] = {
      {-38.0, -726.55721601882013, 38.026279466575869, -0.999310340246533741},
      {-10000.0, -50000010.1292789152, 10000.000099999998, -0.9999999900000006},
      {10.0, -7.61985302416052607e-24, 7.69459862670641935e-23, -7.69459862670641935e-22},
  };
  constexpr auto orders = [](auto x) {
    constexpr auto f = [](auto z) { return log_normal_cdf(z); };
    return stack(f(x), lg::grad(f)(x), lg::grad(lg::grad(f))(x));
  };
  const auto found = lg::vmap(orders)(Vector{cases[0][0], cases[1][0], cases[2][0]});
  for (int row = 0; row < 3; ++row)
    for (int order = 0; order < 3; ++order) CHECK(found(row, order) == relatively(cases[row][order + 1]));
  static_assert(lg::detail::math::abs(lg::compile(orders)(-38.0)[1] - cases[0][2]) < 1e-13);
}

TEST_CASE("slopes keep their digits in the tails") {
  constexpr auto slopes = lg::grad([](auto x) {
    return erfc(x[0]) + erfcx(x[1]) + normal_quantile(x[2]) + erfinv(x[3]) + log1mexp(x[4]) + lbeta(x[5], 1) +
           asinh(x[6]);
  });
  constexpr lg::Tensor<double, 7> x{25.1, 1e9, 7.6198530241605261e-24, 1, -700, 1e15, 1e200};
  constexpr auto compiled = slopes(x);
  for (const auto& slope : {slopes(x), compiled}) {
    CHECK(slope[0] == relatively(static_cast<double>(-2 * std::numbers::inv_sqrtpi * expl(-Real{x[0]} * x[0])), 1e-15));
    CHECK(slope[1] == relatively(-1e-18 * std::numbers::inv_sqrtpi));
    // That is normal_cdf(-10).
    CHECK(slope[2] == relatively(std::sqrt(2 * std::numbers::pi) * std::exp(50.0)));
    CHECK(slope[3] == inf);
    CHECK(slope[4] == relatively(-std::exp(-700.0)));
    CHECK(slope[5] == relatively(-1e-15));
    CHECK(slope[6] == relatively(1e-200));
  }
}

TEST_CASE("fmax passes over a NaN, and xlogy is 0 at 0") {
  constexpr auto larger = lg::value_and_grad<0, 1>([](auto a, auto b) { return fmax(a, b); });
  CHECK(larger(quiet_nan, 2.0) == std::tuple{2, 0, 1});
  CHECK(larger(3.0, quiet_nan) == std::tuple{3, 1, 0});
  constexpr auto entropy = lg::value_and_grad<1>([](auto x, auto y) { return xlogy(x, y) + isinf(x); });
  static_assert(entropy(0.0, 0.0) == std::tuple{0, 0});
  CHECK(entropy(0.0, 0.0) == std::tuple{0, 0});
  CHECK(entropy(2.0, 0.0) == std::tuple{-inf, inf});
}

TEST_CASE_TEMPLATE("constant exponents give what pow does, at its special values too", T, float, double) {
  static constexpr std::array exponents{0.5, -0.5, 1.5, -2.5, 3.5, 6.5, -7.5, 5.0, -1.0, -4.0, 12.0, -7.0};
  constexpr auto powers = lg::compile(
      [](auto x) { return std::apply([&](auto... exponent) { return stack(pow(x, exponent)...); }, exponents); });
  using Limits = std::numeric_limits<T>;
  std::vector<T> bases;
  for (const T size : {T{0}, T{1}, T(0.3), T(1.7), T(1e5), T(1e-9), T(3e10), Limits::denorm_min(), Limits::max(),
                       Limits::infinity(), Limits::quiet_NaN()})
    bases.insert(bases.end(), {size, -size});
  const auto found = powers(bases);
  for (std::size_t row = 0; row < exponents.size(); ++row)
    for (std::size_t column = 0; column < bases.size(); ++column) {
      const T actual = found(row, column);
      const auto expected = static_cast<T>(powl(bases[column], exponents[row]));
      INFO(bases[column], " to the power ", exponents[row], " is ", actual);
      const T allowed = 2 * (Limits::epsilon() * std::abs(expected) + Limits::denorm_min());
      const bool is_close = actual == expected || (std::isfinite(expected) && std::abs(actual - expected) <= allowed);
      CHECK((std::isnan(expected) ? std::isnan(actual) : is_close && std::signbit(actual) == std::signbit(expected)));
    }
}
