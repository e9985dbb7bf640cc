#include <doctest/doctest.h>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace lg = loopgrad;
using lg::derivative;
using lg::dyn;
using Vector = lg::Tensor<double, dyn>;

namespace {

struct Cube {
  static constexpr double value(double x) { return x * x * x; }
};

}  // namespace

template <>
struct lg::Gradient<Cube> {
  static constexpr auto rule = hana::make_tuple(3 * square(arg<0>) * dy);
};

namespace {

constexpr auto x = lg::arg<0>;
constexpr auto y = lg::arg<1>;
constexpr auto z = lg::arg<2>;

template <class A, class B>
constexpr bool same_form(A /*a*/, B /*b*/) {
  return std::same_as<A, B>;
}

static_assert(lg::grad<1>(x * sin(y))(2.0, 0.0) == 2);
static_assert(same_form(derivative<0>(x * sin(y)), sin(y)));
static_assert(same_form(derivative<1>(x - sin(y)), -cos(y)));
static_assert(same_form(derivative<0>(x * x + y), x + x));
static_assert(same_form(derivative<0>(derivative<0>(exp(x))), exp(x)));
static_assert(same_form(derivative<0>(square(x)), 2 * x) && same_form(2 * x, 0.5 * x));
static_assert(derivative<0>(x).value == 1 && derivative<1>(x).value == 0 && derivative<0>(floor(x)).value == 0);

/// Compares `derivative` with `grad` by three arguments. A sum of many operations needs only one program. At these
/// points each is within its domain, and each kink is met from both sides.
template <const auto& Tree>
constexpr bool derivatives_agree() {
  constexpr auto difference = lg::compile([](auto a, auto b, auto c) {
    const auto [by_a, by_b, by_c] = lg::grad<0, 1, 2>(Tree)(a, b, c);
    return abs(derivative<0>(Tree)(a, b, c) - by_a) + abs(derivative<1>(Tree)(a, b, c) - by_b) +
           abs(derivative<2>(Tree)(a, b, c) - by_c);
  });
  return difference(0.3, 0.6, 0.8) < 1e-13 && difference(0.7, 0.2, 0.4) < 1e-13;
}

constexpr auto arithmetic = -x + (x - y) * square(z) + x / y + x % y + lg::apply<Cube>(x) + (x < y) * z;
constexpr auto piecewise = 2 * max(x, y) + 3 * min(x, y) + 5 * clamp(x, y, z) + 7 * abs(x - y) + sign(x) + floor(x) +
                           11 * relu(x - y) + 13 * where(x < y, x, z);
constexpr auto exponential =
    sqrt(x) + pow(x, y) + hypot(x, y) + exp(x) + expm1(y) + log(x) + log1p(x) + logaddexp(x, y) + sinh(x) + cosh(y);
constexpr auto trigonometric = sin(x) + cos(y) + tan(x) + asin(x) + acos(y) + atan(x) + atan2(x, y);
constexpr auto special = tanh(x) + sigmoid(x) + softplus(x) + erf(x) + erfc(y) + lgamma(x);
constexpr auto cmath = fabs(x - y) + 2 * fmax(x, y) + 3 * fmin(x, y) + fmod(x, y) + copysign(z, x - y) + ceil(x) +
                       round(x) + trunc(x) + cbrt(x) + exp2(x) + log2(x) + log10(y) + asinh(x) + acosh(1 + y) +
                       atanh(z) + tgamma(x);
constexpr auto probability = digamma(x) + lbeta(x, y) + erfcx(x) + erfinv(y) + normal_cdf(z) + log_normal_cdf(x) +
                             normal_quantile(y) + log1mexp(-z) + xlogy(x, z);
constexpr auto incomplete = gamma_p(x, y) + gamma_q(y, z) + beta_inc(x, y, z);
// These hold the operations that only rules name.
constexpr auto slopes = derivative<0>(tanh(x) + sigmoid(x) + lgamma(x) + pow(x, y) + max(x * x, y));
constexpr auto more_slopes =
    derivative<0>(digamma(x) + lbeta(x, y) + erfcx(x) + erfinv(x) + normal_cdf(x) + log_normal_cdf(x));

static_assert(derivatives_agree<arithmetic>());
static_assert(derivatives_agree<piecewise>());
static_assert(derivatives_agree<exponential>());
static_assert(derivatives_agree<trigonometric>());
static_assert(derivatives_agree<special>());
static_assert(derivatives_agree<cmath>());
static_assert(derivatives_agree<probability>());
static_assert(derivatives_agree<incomplete>());
static_assert(derivatives_agree<slopes>());
static_assert(derivatives_agree<more_slopes>());

TEST_CASE("one program serves every value of a tree's literals") {
  for (const double scale : {2.0, -0.5}) {
    const auto f = scale * pow(x, 3) + 1;
    CHECK(lg::grad(f)(2.0) == 12 * scale);
    auto run = lg::prepare(lg::grad(f), 0.0);
    CHECK(run(1.0) == 3 * scale);
    CHECK(derivative<0>(f)(2.0F, 1.0) == 12 * scale);
  }
}

TEST_CASE("transformations of a tree with literals nest, and take tensors") {
  const auto f = 3 * x * x * y;
  CHECK(lg::vmap<0, 1>(lg::hessian(f))(Vector{1, 2}, Vector{5, 7}) == Vector{30, 42});
  CHECK(lg::check_gradient<0, 1>(f, 1.5, 2.0));
  auto run = lg::prepare(lg::sparse_jacobian(f), Vector{}, 0.0);
  CHECK(lg::to_dense(run(Vector{1, 2}, 2.0)) == lg::Tensor<double, dyn, dyn>{{12, 0}, {0, 24}});
  CHECK(lg::Program<decltype(lg::grad(f)), double, double>::stacks == 0);
}

TEST_CASE("a tree is a loop's test or body") {
  constexpr auto f = [](auto start, auto n) {
    const auto halved = lg::while_loop(x > 1, 0.5 * x, start);
    const auto weighted = lg::for_loop(0, n, y + 0.5 * x, halved);
    return lg::with_aux(weighted, lg::while_loop(x != 1 && x < 50.5, where(x % 2 == 0, x / 2, 3 * x + 1), n));
  };
  const auto [results, slope] = lg::value_and_grad(f)(6.0, 7);
  CHECK(std::get<0>(results) == 0.75 + 10.5);
  CHECK(std::get<1>(results) == 52);
  CHECK(slope == 0.125);
}

TEST_CASE("a derivative hides what its function's branches hide, and does not round") {
  constexpr auto f = lg::compile([](auto a, auto i, auto j) {
    return std::tuple{derivative<0>(where(x > 0, sqrt(x), 0))(a), derivative<0>(sqrt(relu(x)))(a),
                      derivative<0>(x * y / z)(a, i, j)};
  });
  CHECK(f(-1.0, 1, 2) == std::tuple{0.0, 0.0, 0.5});
  CHECK(f(4.0, 3, 4) == std::tuple{0.25, 0.25, 0.75});
}

TEST_CASE("a literal that an integer tree would round is refused") {
  CHECK((x / 2)(7) == 3);
  CHECK_THROWS_WITH_AS((x / 2.0)(7), doctest::Contains("pass a floating argument"), lg::DomainError);
  CHECK_THROWS_AS((x / (std::int64_t{1} << 40))(7), lg::DomainError);
}

}  // namespace
