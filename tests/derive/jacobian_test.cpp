// Whole Jacobians, in each of the ways that they are built.
#include "counted_sine.hpp"
#include "expect.hpp"

namespace {

/// y = A sin(sin(x)), so the Jacobian is A(i, j) cos(sin(x(j))) cos(x(j)).
constexpr auto mixed = [](auto x, auto a) {
  return matmul(a, lg::for_loop(0, 2, [](auto, auto y) { return lg::apply<CountedSine>(y); }, x));
};

template <class X, class A>
void check_mixed(const X& x, const A& a) {
  CAPTURE(a.extent(0));
  CAPTURE(a.extent(1));
  CountedSine::take_calls();
  const auto [y, jacobian] = lg::value_and_jacobian(mixed)(x, a);
  CHECK(CountedSine::take_calls() == 2 * static_cast<std::int64_t>(x.size()));
  static_assert(std::same_as<decltype(jacobian), const A>);
  REQUIRE(jacobian.shape() == a.shape());
  for (std::int64_t i = 0; i < a.extent(0); ++i) {
    double value = 0;
    for (std::int64_t j = 0; j < a.extent(1); ++j) {
      value += a(i, j) * std::sin(std::sin(x(j)));
      CHECK(jacobian(i, j) == near(a(i, j) * std::cos(std::sin(x(j))) * std::cos(x(j))));
    }
    CHECK(y(i) == near(value));
  }
}

template <std::size_t Rows, std::size_t Columns>
void check_static() {
  check_mixed(wave(lg::Tensor<double, Columns>(), 1), wave(lg::Tensor<double, Rows, Columns>(), 2));
}

TEST_CASE("static extents, few and many, tall and wide; the function runs once") {
  check_static<3, 2>();
  check_static<2, 3>();
  check_static<15, 14>();
  check_static<14, 15>();
}

TEST_CASE("run-time extents pick the mode at run time") {
  for (const int rows : {0, 1, 2, 5})
    for (const int columns : {0, 1, 3}) check_mixed(wave(Vector(columns), 1), wave(Matrix(rows, columns), 2));
}

template <class W, class B>
struct Layer {
  W w;
  B b;
};

constexpr auto affine = [](auto layer, auto x) {
  auto y = matmul(layer.w, x) + layer.b;
  return std::tuple{y, sum(y), argmax(y)};
};

template <class W, class X>
void check_groups(const W& w, const X& x) {
  const auto [by_layer, by_x] = lg::jacobian<0, 1>(affine)(Layer<W, double>{w, 0.5}, x);
  const auto& [y_by_layer, sum_by_layer, index_by_layer] = by_layer;
  const std::int64_t rows = w.extent(0);
  REQUIRE(y_by_layer.w.shape() == std::array{rows, rows, w.extent(1)});
  for (std::int64_t i = 0; i < rows; ++i) {
    CHECK(y_by_layer.b(i) == 1);
    for (std::int64_t j = 0; j < w.extent(1); ++j) {
      for (std::int64_t k = 0; k < rows; ++k) CHECK(y_by_layer.w(k, i, j) == (k == i ? x(j) : 0));
      CHECK(sum_by_layer.w(i, j) == x(j));
      CHECK(index_by_layer.w(i, j) == 0);
    }
  }
  CHECK(sum_by_layer.b == static_cast<double>(rows));
  CHECK(std::get<0>(by_x) == w);
}

TEST_CASE("several arguments, groups, and several outputs") {
  check_groups(lg::Tensor<double, 2, 2>{{1, 2}, {3, 4}}, lg::Tensor<double, 2>{5, 6});
  check_groups(Matrix{{1, 2, 3}, {4, 5, 6}}, Vector{7, 8, 9});
}

TEST_CASE("several inputs in forward mode, with outputs that ignore or repeat them") {
  constexpr auto f = [](auto a, auto v, auto spread) { return std::tuple{a * v[1] * spread, v, 2.0}; };
  const auto check = [&](const auto& v) {
    const auto [by_a, by_v] = lg::jacobian<0, 1>(f)(3.0, v, Vector{1, 2, 3});
    CHECK(std::get<0>(by_a) == Vector{5, 10, 15});
    CHECK(digest(std::get<0>(by_v)) == near(digest(Matrix{{0, 3}, {0, 6}, {0, 9}})));
    CHECK(digest(std::get<1>(by_a)) == 0);
    CHECK(digest(std::get<1>(by_v)) == near(digest(Matrix{{1, 0}, {0, 1}})));
    CHECK(digest(std::get<2>(by_v)) == 0);
  };
  check(lg::Tensor<double, 2>{4, 5});
  check(Vector{4, 5});
}

TEST_CASE("a scalar gives a dense row, even of a table that is gathered from") {
  constexpr auto f = [](auto table) { return square(gather(table, 1)); };
  CHECK(lg::jacobian(f)(Vector{1, 2, 3}) == Vector{0, 4, 0});
  static_assert(lg::jacobian([](auto x) { return x * x; })(3.0) == 6);
}

/// The product of the rows that are named and positive.
constexpr auto product = [](auto table, auto ids) {
  auto step = [&](auto t, auto p) {
    auto row = gather(table, ids[t]);
    return lg::cond(row > 0, [&] { return p * row; }, [&] { return p; });
  };
  return lg::for_loop(0, ids.size(), step, 1.0);
};

TEST_CASE("second derivatives through a loop, a branch and gather") {
  // t0² t2
  const Ids ids{0, 1, 2, 0};
  CHECK(lg::hessian(product)(Vector{2, -1, 5}, ids) == Matrix{{10, 0, 4}, {0, 0, 0}, {4, 0, 0}});
  CHECK(lg::hessian(product)(lg::Tensor<double, 3>{2, -1, 5}, ids) ==
        lg::Tensor<double, 3, 3>{{10, 0, 4}, {0, 0, 0}, {4, 0, 0}});
  CHECK(lg::hvp(product)(Vector{2, -1, 5}, ids, Vector{1, 1, 2}) == Vector{18, 0, 4});
}

TEST_CASE("a Jacobian in a body is differentiated again") {
  // Newton's method on x² = a, twice from 1: with y = (1 + a) / 2 the result is (y + a / y) / 2.
  constexpr auto newton = [](auto a) {
    auto residual = [&](auto x) { return x * x - a; };
    auto step = [&](auto, auto x) {
      auto [r, j] = lg::value_and_jacobian(residual)(x);
      return x - solve(j, r);
    };
    return sum(lg::for_loop(0, 2, step, ones_like(a)));
  };
  const Vector gradient = lg::grad(newton)(Vector{3, 1});
  CHECK(gradient(0) == near(0.25 + (1.0 / 16)));
  CHECK(gradient(1) == near(0.5));
}

}  // namespace
