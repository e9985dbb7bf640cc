// cross, inverse, det, expm, solve_tridiagonal and try_cholesky.
#include "check_operations.hpp"
#include "in_constructs.hpp"

namespace {

using plain::generate;
using plain::product;

Array without(const Array& a, std::int64_t row, std::int64_t column) {
  return generate({a.shape[0] - 1, a.shape[1] - 1},
                  [&](const Index& i) { return a({i[0] + (i[0] >= row ? 1 : 0), i[1] + (i[1] >= column ? 1 : 0)}); });
}

Real determinant(const Array& a);

Real cofactor(const Array& a, std::int64_t row, std::int64_t column) {
  return ((row + column) % 2 == 0 ? 1 : -1) * determinant(without(a, row, column));
}

/// Laplace's expansion.
Real determinant(const Array& a) {
  Real total = a.shape[0] == 0 ? 1 : 0;
  for (std::int64_t j = 0; j < a.shape[0]; ++j) total += a({0, j}) * cofactor(a, 0, j);
  return total;
}

/// Cramer's rule.
Array inverted(const Array& a) {
  const Real divisor = determinant(a);
  return generate(a.shape, [&](const Index& i) { return cofactor(a, i[1], i[0]) / divisor; });
}

/// Taylor's series.
Array exponential(const Array& a) {
  Array term = generate(a.shape, [](const Index& i) { return i[0] == i[1] ? 1 : 0; });
  Arrays total = {term};
  for (int k = 1; k < 70; ++k) {
    term = product(term, a);
    for (Real& value : term.values) value /= k;
    total = comparison::moved(total, {term}, 1);
  }
  return total[0];
}

}  // namespace

TEST_CASE_TEMPLATE("cross, inverse and a small det", F, FORMS(StaticFloat)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<3, 3>>>(
      [](auto a) { return std::tuple{cross(a, a[0]), inverse(a), det(a)}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    const Array& a = x[0];
    const auto crossed = [&](const Index& i) {
      return (a({i[0], (i[1] + 1) % 3}) * a({0, (i[1] + 2) % 3})) -
             (a({i[0], (i[1] + 2) % 3}) * a({0, (i[1] + 1) % 3}));
    };
    return {generate({3, 3}, crossed), inverted(a), plain::scalar(determinant(a))};
  };
  check_operations(traced, reference, {{{3, 3}, {0.25, 2, -0.5, 1.5, 0.5, 0.75, -0.25, 0.5, 2}}});
}

TEST_CASE_TEMPLATE("det has two derivatives at a matrix of any rank", F, FORMS(DynDouble)) {
  const auto traced =
      operations<std::tuple<typename F::template Tensor<4, 4>>>([](auto a) { return std::tuple{det(a)}; });
  for (const Index& n : F::sizes({{4}, {2}, {1}, {0}}))
    for (std::int64_t rank = 0; rank <= n[0]; ++rank)
      check_operations(traced, [](const Arrays& x) -> Arrays { return {plain::scalar(determinant(x[0]))}; },
                       {product(spread({n[0], rank}, 1), spread({rank, n[0]}, 2))});
}

#ifdef LOOPGRAD_LONG_SWEEP
TEST_CASE("det has a third derivative") {
  constexpr auto slope = [](auto a) { return sum(a * lg::grad([](auto m) { return det(m); })(a)[1]); };
  CHECK(lg::check_second_order(slope, scattered(Matrix(4, 4))));
}
#endif

TEST_CASE_TEMPLATE("expm scales and squares", F, FORMS(DynDouble)) {
  const auto traced =
      operations<std::tuple<typename F::template Tensor<3, 3>>>([](auto a) { return std::tuple{expm(a)}; });
  for (const Index& shape : F::sizes({{3, 3}, {1, 1}, {0, 0}}))
    for (const double size : {0.0, 1.0, 3.0})
      check_operations(traced, [](const Arrays& x) -> Arrays { return {exponential(x[0])}; },
                       {spread(shape, 1, -size, size)});
  if (!std::same_as<F, DynDouble>) return;

  // Its norm would ask for 25 halvings, and its powers for 4.
  const Array steep{{2, 2}, {1, 1e8, 0, -1}};
  comparison::check_close("steep", traced.run({steep}, {steep}, {steep}).value[0],
                          {{2, 2}, {expl(1), 1e8 * sinhl(1), 0, expl(-1)}}, 1e-14L);
  const Array infinite = plain::filled({3, 3}, std::numeric_limits<Real>::infinity());
  CHECK(std::isnan(traced.run({infinite}, {infinite}, {infinite}).value[0].values[0]));
}

TEST_CASE_TEMPLATE("solve_tridiagonal pivots, and takes bands of either length", F, FORMS(DynDouble)) {
  using Band = typename F::template Tensor<4>;
  const auto traced = operations<std::tuple<Band, Band, Band, typename F::template Tensor<4, 2>>>(
      [](auto below, auto main, auto above, auto b) { return std::tuple{solve_tridiagonal(below, main, above, b)}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    const std::int64_t n = x[1].shape[0];
    const auto element = [&](const Index& i) {
      if (i[0] == i[1] + 1) return x[0]({x[0].shape[0] == n ? i[0] : i[1]});
      return i[0] == i[1] ? x[1]({i[0]}) : i[0] + 1 == i[1] ? x[2]({i[0]}) : 0;
    };
    return {product(inverted(generate({n, n}, element)), x[3])};
  };
  const auto system = [](std::int64_t n, std::int64_t beside, double main) -> Arrays {
    return {spread({beside}, 1, 1, 2), spread({n}, 2, main / 2, main), spread({beside}, 3, -2, -1), spread({n, 2}, 4)};
  };
  for (const Index& n : F::sizes({{4, 4}, {4, 3}, {2, 1}, {0, 0}}))
    for (const double main : {0.0, 2.0, 8.0}) check_operations(traced, reference, system(n[0], n[1], main));
  if (std::same_as<F, DynDouble>) {
    const auto run = [&](const Arrays& x) { return traced.run(x, x, {x[3]}); };
    CHECK_THROWS_AS(run(system(3, 2, 0)), lg::DomainError);
    CHECK_THROWS_AS(run(system(4, 2, 1)), lg::ShapeError);
  }
}

TEST_CASE("try_cholesky reports a failure, which passes no gradient back") {
  constexpr auto f = [](auto a) {
    const auto [factor, ok] = try_cholesky(a);
    return lg::with_aux(where(ok, factor[1][1], a[0][0]), ok, factor[0][0]);
  };
  const auto run = [&](const Matrix& a) { return lg::value_and_grad(f)(a); };
  // The last element of the factor is sqrt(a11 - a10² / a00).
  CHECK(run({{1, 2}, {2, 5}}) == std::tuple{std::tuple{1, true, 1}, Matrix{{2, -1}, {-1, 0.5}}});
  for (const double corner : {3.0, std::nan("")}) {
    const auto [values, gradient] = run({{1, 2}, {2, corner}});
    CHECK_FALSE(std::get<1>(values));
    CHECK(std::isnan(std::get<2>(values)));
    CHECK(gradient == Matrix{{1, 0}, {0, 0}});
  }
}
