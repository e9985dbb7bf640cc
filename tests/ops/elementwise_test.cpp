#include "check_elementwise.hpp"

using plain::map;

TEST_CASE_TEMPLATE("arithmetic", F, FORMS(DynDouble)) {
  check_binary<F>(
      [](auto a, auto b) { return std::tuple{a + b, a - b, a * b, a / b, a % b, -square(a)}; },
      {[](Real a, Real b) { return a + b; }, [](Real a, Real b) { return a - b; }, [](Real a, Real b) { return a * b; },
       [](Real a, Real b) { return a / b; }, fmodl, [](Real a, Real /*b*/) { return -a * a; }},
      -5, 5);
}

TEST_CASE_TEMPLATE("functions of two numbers", F, FORMS(DynFloat)) {
  check_binary<F>([](auto a, auto b) { return std::tuple{pow(b, a), hypot(a, b)}; },
                  {[](Real a, Real b) { return powl(b, a); }, hypotl}, -2, 2);
  check_binary<F>([](auto a, auto b) { return std::tuple{atan2(b, a), logaddexp(a, b)}; },
                  {[](Real a, Real b) { return atan2l(b, a); }, [](Real a, Real b) { return logl(expl(a) + expl(b)); }},
                  -2, 2);
}

TEST_CASE_TEMPLATE("choices", F, FORMS(StaticFloat)) {
  check_binary<F>(
      [](auto a, auto b) {
        return std::tuple{max(a, b) * min(a, b + 1), clamp(a, -b, b * b),
                          where((a < b && !(a <= -1)) || a >= 2.5, a * a, b)};
      },
      {[](Real a, Real b) { return fmaxl(a, b) * fminl(a, b + 1); },
       [](Real a, Real b) { return fminl(fmaxl(a, -b), b * b); },
       [](Real a, Real b) { return (a < b && a > -1) || a >= 2.5 ? a * a : b; }},
      -3, 3);
}

TEST_CASE_TEMPLATE("exponentials and logarithms", F, FORMS(StaticDouble)) {
  check_unary<F>(
      [](auto x) { return std::tuple{exp(x), expm1(x), log(x), log1p(x), sqrt(x), pow(x, 3), pow(x, -1.5)}; },
      {expl, expm1l, logl, log1pl, sqrtl, [](Real x) { return x * x * x; }, [](Real x) { return powl(x, -1.5); }}, 0.3,
      3);
}

TEST_CASE_TEMPLATE("hyperbolic and logistic functions", F, FORMS(DynFloat)) {
  check_unary<F>(
      [](auto x) { return std::tuple{sinh(x), cosh(x), tanh(x), sigmoid(x), softplus(x)}; },
      {sinhl, coshl, tanhl, [](Real x) { return 1 / (1 + expl(-x)); }, [](Real x) { return log1pl(expl(x)); }}, -3, 3);
}

TEST_CASE_TEMPLATE("trigonometric functions", F, FORMS(DynDouble)) {
  check_unary<F>([](auto x) { return std::tuple{sin(x), cos(x), tan(x), asin(x), acos(x), atan(x)}; },
                 {sinl, cosl, tanl, asinl, acosl, atanl}, -0.9, 0.9);
}

TEST_CASE_TEMPLATE("special functions and steps", F, FORMS(StaticDouble)) {
  check_unary<F>(
      [](auto x) { return std::tuple{erf(x), erfc(x), lgamma(x + 2.5), abs(x) * relu(x + 1), sign(x) + floor(x) * x}; },
      {erfl, erfcl, [](Real x) { return lgammal(x + 2.5); }, [](Real x) { return fabsl(x) * fmaxl(x + 1, 0); },
       [](Real x) { return copysignl(1, x) + (floorl(x) * x); }},
      -1.9, 1.9);
}

TEST_CASE_TEMPLATE("a scalar, a missing axis and a static extent of 1 stretch", F, FORMS(DynDouble)) {
  using T = typename F::Scalar;
  using Matrix = typename F::template Tensor<3, 5>;
  using Column = lg::Tensor<T, std::same_as<Matrix, lg::Tensor<T, 3, 5>> ? 3 : lg::dyn, 1>;
  const auto traced = operations<std::tuple<Matrix, typename F::template Tensor<5>, Column, T>>(
      [](auto matrix, auto row, auto column, auto s) { return std::tuple{matrix * row * s, max(column * row, s)}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {plain::generate(x[0].shape, [&](const Index& i) { return x[0](i) * x[1](i) * x[3](i); }),
            plain::generate(x[0].shape, [&](const Index& i) { return fmaxl(x[2](i) * x[1](i), x[3](i)); })};
  };
  for (const Index& n : F::sizes({{3, 5}, {1, 19}, {0, 2}, {2, 0}}))
    check_operations(traced, reference, {spread(n, 1), spread({n[1]}, 2), spread({n[0], 1}, 3), plain::scalar(0.125)});
}

TEST_CASE("a cast carries the derivative to the other precision") {
  const auto traced = operations<std::tuple<lg::Tensor<float, lg::dyn>, lg::Tensor<double, lg::dyn>>>(
      [](auto a, auto b) { return std::tuple{lg::cast<float>(lg::cast<double>(a) * b) * a}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {map(x[0], x[1], [](Real a, Real b) { return a * a * b; })};
  };
  check_operations(traced, reference, {spread({19}, 1), spread({19}, 2)});
}
