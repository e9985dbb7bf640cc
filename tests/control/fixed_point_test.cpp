// A fixed point is differentiated at its solution, however it was reached.
#include "expect.hpp"

namespace {

constexpr auto root = [](auto a, auto start) {
  return lg::fixed_point([&](auto x) { return 0.5 * (x + a / x); }, start);
};

TEST_CASE("Newton's square root, started at the answer") {
  static_assert(lg::grad(root)(4.0, 2.0) == 0.25);
  CHECK(lg::value_and_grad<0, 1>(root)(4.0, 2.0) == std::tuple{2, 0.25, 0});
  CHECK(std::get<1>(lg::value_and_grad<0, 1>(root)(9.0, 100.0)) == near(1.0 / 6));
  constexpr auto plain_loop = [](auto a, auto start) {
    return lg::while_loop([&](auto x) { return abs(x * x - a) > 1e-12; }, [&](auto x) { return 0.5 * (x + a / x); },
                          start);
  };
  CHECK(lg::grad(plain_loop)(4.0, 2.0) == 0);
}

TEST_CASE("forward mode and higher orders") {
  CHECK(lg::jvp<0, 1>(root)(4.0, 2.0, 1.0, 1.0) == std::tuple{2, 0.25});
  CHECK(lg::grad(lg::grad(root))(4.0, 2.0) == near(-1.0 / 32));
  CHECK(lg::hvp(lg::grad(root))(4.0, 2.0, 1.0) == near(3.0 / 256));
}

TEST_CASE("float settles too") {
  CHECK(static_cast<double>(lg::grad(root)(2.0F, 50.0F)) == near(0.5 / std::sqrt(2.0), 1e-6));
}

TEST_CASE("a linear system, with run-time extents") {
  constexpr auto f = [](auto a, auto b) { return lg::fixed_point([&](auto x) { return matmul(a, x) + b; }, b); };
  // (I - A)⁻¹ is {{2, 2}, {0, 4}}, so x is {6, 8}.
  const Matrix a{{0.5, 0.25}, {0, 0.75}};
  const auto [by_a, by_b] = lg::vjp<0, 1>(f)(a, Vector{1, 2}, Vector{1, 1});
  CHECK(digest(by_b) == near(digest(Vector{2, 6}), 1e-9));
  CHECK(digest(by_a) == near(digest(Matrix{{12, 16}, {36, 48}}), 1e-9));
}

TEST_CASE("several states, of which one has a derivative that dies away") {
  // x = c and y = 0. The derivative of y goes as 0.99ⁿ, and never settles relative to itself.
  constexpr auto f = [](auto c) {
    auto step = [&](auto x, auto y) { return std::tuple{c, 0.99 * y + (c - x)}; };
    auto [x, y] = lg::fixed_point(step, std::tuple{c, 0.0});
    return x * x + y;
  };
  CHECK(lg::grad(f)(3.0) == near(6, 1e-9));
  CHECK(std::get<1>(lg::jvp(f)(3.0, 1.0)) == near(6, 1e-9));
}

TEST_CASE("tolerance and max_iterations") {
  constexpr auto halve = [](auto x, auto tolerance, auto most) {
    return lg::fixed_point([](auto y) { return 0.5 * y; }, x, {.tolerance = tolerance, .max_iterations = most});
  };
  CHECK(lg::compile(halve)(1.0, 0.125, 3) == 0.125);
  CHECK_THROWS_AS(lg::compile(halve)(1.0, 0.125, 2), lg::LimitError);
}

TEST_CASE("a solution that repels gives no plausible derivative") {
  // x = k x - c is solved by its start, but the iteration for its derivative runs away.
  constexpr auto f = [](auto c, auto k) { return lg::fixed_point([&](auto x) { return k * x - c; }, c / (k - 1)); };
  CHECK(lg::grad(f)(1.0, 0.5) == near(-2));
  CHECK_THROWS_AS(lg::grad(f)(1.0, -1.0), lg::LimitError);
  CHECK_FALSE(std::isfinite(lg::grad(f)(1.0, 2.0)));
}

using Floats = lg::Tensor<float, lg::dyn>;

constexpr auto series = [](auto a, auto r) {
  return lg::fixed_point([&](auto x) { return a + r * x; }, zeros_like(a));
};

TEST_CASE("each element settles on its own scale, beside one that cycles") {
  auto value = lg::prepare(lg::compile(series), Floats{}, Floats{});
  auto slope = lg::prepare(lg::vjp(series), Floats{}, Floats{}, Floats{});
  for (const float ratio : {0.9F, 0.99F, -0.99F})
    for (int k = 1; k < 20; ++k) {
      const Floats r{-0.9F, ratio};
      const float large = 1.37e5F * static_cast<float>(k);
      CHECK(double{value(Floats{large, 0.1F}, r)[1]} == near(0.1 / (1 - double{ratio}), 2e-4));
      CHECK(double{slope(Floats{1, 1}, r, Floats{large, 1e-20F})[1]} * 1e20 == near(1 / (1 - double{ratio}), 2e-4));
    }
}

TEST_CASE("a rounding cycle of any width ends the iteration, and a true one does not") {
  auto value = lg::prepare(lg::compile(series), 0.0F, 0.0F);
  for (const float ratio : {-0.9F, -0.995F})
    for (int k = 1; k < 100; ++k)
      CHECK(double{value(1.37F * static_cast<float>(k), ratio)} == near(1.37 * k / (1 - double{ratio}), 1e-4));
  CHECK_THROWS_AS(value(1.0F, -1.0F), lg::LimitError);
}

TEST_CASE("noise that large elements pass to small ones ends it too") {
  constexpr auto f = [](auto a, auto b) {
    return lg::fixed_point([&](auto x) { return b + matmul(a, x); }, zeros_like(b), {.max_iterations = 400});
  };
  // 0.9 times an orthogonal matrix, that of the sine transform.
  constexpr int n = 30;
  lg::Tensor<float, lg::dyn, lg::dyn> a(n, n);
  for (int i = 0; i < n; ++i)
    for (int j = 0; j < n; ++j)
      a(i, j) =
          static_cast<float>(0.9 * std::sqrt(2.0 / (n + 1)) * std::sin(std::acos(-1.0) * (i + 1) * (j + 1) / (n + 1)));
  const Floats b = wave(Floats(n), 1, 1e4);
  const Floats x = lg::compile(f)(a, b);
  for (int i = 0; i < n; ++i) {
    double residual = double{b[i]} - double{x[i]};
    for (int j = 0; j < n; ++j) residual += double{a(i, j)} * double{x[j]};
    CHECK(std::abs(residual) < 0.1);
  }
}

TEST_CASE("a subnormal gradient settles") {
  auto slope = lg::prepare(lg::vjp(series), 0.0, 0.0, 0.0);
  CHECK(slope(1.0, -0.6, 1e-310) / 1e-310 == near(1 / 1.6, 1e-10));
  CHECK(slope(1.0, -0.6, 1e-320) / 1e-320 == near(1 / 1.6, 1e-2));
}

}  // namespace
