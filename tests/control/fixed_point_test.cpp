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

}  // namespace
