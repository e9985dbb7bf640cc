// Roots are differentiated at the solution, and a search that fails says how far it got.
#include <loopgrad/solve/solve.hpp>

#include "expect.hpp"

namespace {

using doctest::Contains;

constexpr auto cube_root = [](auto a, auto guess, auto limit) {
  return lg::find_root([&](auto x) { return x * x * x - a; }, guess, {.max_iterations = limit});
};

}  // namespace

TEST_CASE("a scalar root has every derivative, even when the guess is the root") {
  const auto first = lg::value_and_grad<0, 1>(cube_root);
  for (const double guess : {2.0, 1e-3, 1e6}) {
    const auto [root, by_a, by_guess] = first(8.0, guess, 200);
    CHECK(root == near(2, 1e-15));
    CHECK(by_a == near(1.0 / 12, 1e-15));
    CHECK(by_guess == 0);
  }
  CHECK(std::get<0>(first(1e-45, 1.0, 200)) * 1e15 == near(1));
  CHECK(std::abs(std::get<0>(first(0.0, 1.0, 200))) < 1e-19);
  CHECK(lg::hessian(cube_root)(8.0, 2.0, 200) == near(-2.0 / 9 / 32, 1e-15));
#ifdef LOOPGRAD_LONG_TESTS
  CHECK(lg::grad(lg::hessian(cube_root))(8.0, 2.0, 200) == near(10.0 / 27 / 256, 1e-15));
#endif
  CHECK_THROWS_WITH_AS(first(8.0, 1e6, 3), Contains("after max_iterations = 3"), lg::LimitError);
  CHECK_THROWS_WITH_AS(first(8.0, 0.0, 200), Contains("the residual of 8 at 0"), lg::DomainError);
  CHECK_THROWS_AS(first(std::nan(""), 1.0, 200), lg::DomainError);
}

TEST_CASE("the line search tames Newton's method, and each row of a vmap takes its own steps") {
  constexpr auto tangent = [](auto a) { return lg::find_root([&](auto x) { return atan(x) - a; }, 50.0F); };
  const auto slopes = lg::vmap(lg::grad(tangent));
  const lg::Tensor<float, lg::dyn> angles{0, -1.2F, 0.3F, 1.5F, 1};
  const auto found = slopes(angles);
  for (int k = 0; k < 5; ++k) CHECK(found[k] == near(1 / std::pow(std::cos(angles[k]), 2), 1e-4));
  CHECK_THROWS_AS(slopes(lg::Tensor<float, lg::dyn>{0, 2}), lg::DomainError);
}

TEST_CASE("a system of equations") {
  // A point on a circle and on a line through the origin.
  constexpr auto crossing = [](auto p, auto guess) {
    return lg::find_root([&](auto x) { return stack(sum(square(x)) - p[0], x[1] - p[1] * x[0]); }, guess);
  };
  const auto run = lg::jvp(crossing);
  const auto [x, dx] = run(Vector{25, 0.75}, Vector{10, -1}, Vector{0, 1});
  CHECK(x[0] == near(4));
  CHECK(x[1] == near(3));
  CHECK(dx[0] == near(-5 * 0.75 / std::pow(1.25, 3)));
  CHECK(dx[1] == near(5 / std::pow(1.25, 3)));
  CHECK_THROWS_WITH_AS(run(Vector{25, 0.75}, Vector{0, 0}, Vector{0, 1}), Contains("residual of 25"), lg::DomainError);
  CHECK_THROWS_AS(run(Vector{-1, 0.75}, Vector{1, 1}, Vector{0, 1}), lg::Error);
  CHECK_THROWS_AS(run(Vector{25, 0.75}, Vector{1, 1, 1}, Vector{0, 1}), lg::ShapeError);
}
