// Compares the special functions that the standard library lacks with formulas in long double, and with mpmath.
#include "math_accuracy.hpp"

namespace {

const Exact root_two = std::sqrt(2.0L);
const Exact root_pi = std::sqrt(pi);

/// 1 / (sqrt(pi) erfcx(x)) - x. Laplace's continued fraction takes over where the difference would cancel.
Exact exact_rate(Exact x) {
  if (!(x > 2)) return std::exp(-x * x) / (root_pi * std::erfc(x)) - x;
  Exact tail = 0;
  for (int k = 200; k > 0; --k) tail = k / 2.0L / (x + tail);
  return tail;
}

Exact exact_erfcx(Exact x) { return x > 2 ? 1 / (root_pi * (x + exact_rate(x))) : std::exp(x * x) * std::erfc(x); }

Exact exact_normal_cdf(Exact x) {
  return x < 0 ? std::exp(-x * x / 2) * exact_erfcx(-x / root_two) / 2 : x > 0 ? 1 - exact_normal_cdf(-x) : x + 0.5L;
}

Exact exact_log_normal_cdf(Exact x) {
  return x > 0 ? std::log1p(-exact_normal_cdf(-x)) : std::log(exact_erfcx(-x / root_two) / 2) - x * x / 2;
}

Exact exact_log_normal_cdf_slope(Exact x) {
  if (x > 0) return std::exp(-x * x / 2) / (root_two * root_pi * exact_normal_cdf(x));
  return root_two / (root_pi * exact_erfcx(-x / root_two));
}

/// By Newton's method, on erf near the centre and on the logarithm of erfc in the tails.
Exact exact_erfinv(Exact y) {
  const Exact size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * inf : quiet_nan;
  Exact x = 0;
  for (int step = 0; step < 20; ++step)
    x += root_pi / 2 *
         (size < 0.5L ? (size - std::erf(x)) * std::exp(x * x) : std::log(std::erfc(x) / (1 - size)) * exact_erfcx(x));
  return std::copysign(x, y);
}

ONE_ARGUMENT_TEST(erfcx, EXACT(exact_erfcx(x)))
ONE_ARGUMENT_TEST(erfcx_rate, EXACT(exact_rate(x)))
ONE_ARGUMENT_TEST(normal_cdf, EXACT(exact_normal_cdf(x)))
ONE_ARGUMENT_TEST(log_normal_cdf, EXACT(exact_log_normal_cdf(x)))
ONE_ARGUMENT_TEST(log_normal_cdf_slope, EXACT(exact_log_normal_cdf_slope(x)))
ONE_ARGUMENT_TEST(erfinv, EXACT(exact_erfinv(x)))
ACCURACY_TEST("gaussian", gaussian(x, decltype(x)(1)), math::constant::gaussian(x, decltype(x){1}),
              EXACT(std::exp(-x* x)))
ACCURACY_TEST("log1mexp", log1mexp(x), math::log1mexp(x),
              EXACT(x > -1 ? std::log(-std::expm1(x)) : std::log1p(-std::exp(x))))
ACCURACY_TEST("xlogy", xlogy(x, y), math::xlogy(x, y), EXACT(x == 0 && !std::isnan(y) ? x : x * std::log(y)))

// The kernels are polynomials fitted to mpmath. The constant forms, which share nothing with them, are series that
// math_test.cpp and the cases below compare with mpmath.
ONE_ARGUMENT_TEST(digamma, EXACT(math::constant::digamma(static_cast<double>(x))))
ONE_ARGUMENT_TEST(trigamma, EXACT(math::constant::trigamma(static_cast<double>(x))))

// lbeta has zeros, and for small arguments it is a difference of terms up to lgamma(a + b).
Exact size_of_lbeta_terms(Exact a, Exact b) {
  return std::max(a, b) < 8 ? 8 + 2 * std::abs(std::lgamma(a + b))
                            : 8 + std::abs(std::lgamma(std::min(a, b))) * (std::min(a, b) < 8);
}

ACCURACY_TEST("lbeta", lbeta(math::abs(x), math::abs(y)), math::constant::lbeta(math::abs(x), math::abs(y)),
              EXACT(math::constant::lbeta<double>(std::abs(x), std::abs(y))),
              EXACT(size_of_lbeta_terms(std::abs(x), std::abs(y))))
ACCURACY_TEST("lbeta_slope", lbeta_slope(math::abs(x), math::abs(y)),
              math::constant::lbeta_slope(math::abs(x), math::abs(y)),
              EXACT(math::constant::lbeta_slope<double>(std::abs(x), std::abs(y))))

TEST_CASE_TEMPLATE("lbeta and its slope match mpmath where the terms cancel", T, float, double) {
  // a, b, the value, and the slope by a.
  constexpr Exact cases[][4] = {
      {0.5, 0.25, 1.65710651619148217296L, -0.877649146234951309814L},
      {2.0, 3.0, -2.48490664978800031023L, -1.08333333333333333333L},
      {10000000000.0, 2.0, -46.0517018599809136804L, -1.99999999990000000001e-10L},
      {10000000000.0, 10000000000.0, -13862943621.4463195298L, -0.693147180584945309418L},
      {20.0, 9.5367431640625e-07, 13.8629402278114385883L, -4.88956658191840581267e-8L},
      {9.313225746154785e-10, 1000000.0, 20.7944154033940889073L, -1073741838.39272572133L},
      {9.0, 700.0, -48.4063417712230662063L, -4.4225086641810126883L},
  };
  for (const auto& point : cases) {
    const auto [a, b] = std::array{static_cast<T>(point[0]), static_cast<T>(point[1])};
    INFO(a, ", ", b);
    CHECK(ulps(math::constant::lbeta(a, b), point[2]) <= 1);
    CHECK(ulps(math::constant::lbeta_slope(a, b), point[3]) <= 1);
  }
}

TEST_CASE_TEMPLATE("digamma matches mpmath next to its zero", T, float, double) {
  CHECK(ulps(math::constant::digamma(T{0x1.762d86p+0}), -1.20360525491066694879e-8L) <= 1);
}

}  // namespace
