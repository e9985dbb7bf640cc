// Linear systems that are given by products.
#include <loopgrad/solve/solve.hpp>

#include "expect.hpp"

namespace {

using doctest::Contains;

/// A matrix with three constant diagonals, which wrap round.
constexpr auto solve_circulant = [](auto c, auto b, auto limit) {
  const auto n = max(b.size(), 1);
  auto product = [&](auto x) {
    return c[0] * gather(x, (lg::iota(b.size()) + n - 1) % n) + c[1] * x +
           c[2] * gather(x, (lg::iota(b.size()) + 1) % n);
  };
  return lg::solve_linear(product, b, {.max_iterations = limit});
};

}  // namespace

TEST_CASE("linear systems need not be symmetric or definite") {
  const auto solve = lg::compile(solve_circulant);
  const int n = 70;
  Vector b(n);
  b[3] = 1e-200;
  // Convection, nearly singular diffusion, a nearly skew matrix, and a shift, on which short cycles gain nothing.
  for (const Vector& c : {Vector{-1.5, 3, -0.5}, Vector{-1, 2.0001, -1}, Vector{-1, 0.01, 1}, Vector{0, 0, 1e9}}) {
    const Vector x = solve(c, b, 1000);
    for (int k = 0; k < n; ++k)
      CHECK(1e200 * ((c[0] * x[(k + n - 1) % n]) + (c[1] * x[k]) + (c[2] * x[(k + 1) % n])) == near(k == 3 ? 1 : 0));
  }
  CHECK(solve(Vector{0, 1, 0}, Vector(4), 1000) == Vector(4));
  CHECK(solve(Vector{0, 1, 0}, Vector(), 1000).empty());
  CHECK_THROWS_WITH_AS(solve(Vector{-1, 2, -1}, b, 1000), Contains("may be singular"), lg::DomainError);
  CHECK_THROWS_WITH_AS(solve(Vector{-1, 3, -1}, b, 5), Contains("max_iterations = 5"), lg::LimitError);
  CHECK_THROWS_AS(solve(Vector{0, std::nan(""), 0}, b, 1000), lg::DomainError);
}

TEST_CASE("a linear solution has the derivatives of the dense one") {
  constexpr auto by_products = [](auto a, auto b) {
    return sum(sin(lg::solve_linear([&](auto x) { return matmul(a, x); }, b * a[0])));
  };
  constexpr auto dense = [](auto a, auto b) { return sum(sin(solve(a, b * a[0]))); };
  const Matrix a{{2, 1, 0.5}, {-1, 3, 0.2}, {0.3, -2, 1}};
  const Vector b{1, -2, 0.5};
  const Matrix direction = wave(Matrix(3, 3), 0.4);
  const auto [gradient, curvature] = lg::jvp(lg::grad(by_products))(a, b, direction);
  const auto [dense_gradient, dense_curvature] = lg::jvp(lg::grad(dense))(a, b, direction);
  CHECK(digest(gradient) == near(digest(dense_gradient)));
  CHECK(digest(curvature) == near(digest(dense_curvature)));
}

TEST_CASE("a linear solution under hessian and vmap") {
  // x = b / (1 + c^2), so the sum is that of b times that factor.
  constexpr auto total = [](auto c, auto b) { return sum(lg::solve_linear([&](auto x) { return x + c * c * x; }, b)); };
  const auto curvatures = lg::vmap<0>(lg::hessian(total))(Vector{0, 2}, Vector{1, 4});
  CHECK(curvatures[0] == near(-10, 1e-9));
  CHECK(curvatures[1] == near(5 * 22.0 / 125, 1e-9));
}

TEST_CASE("a search of one's own is run again for each derivative, inside a loop too") {
  // Jacobi's iteration, whose preconditioner captures what is differentiated.
  constexpr auto by_search = [](auto a, auto b) {
    const auto jacobi = [&](auto multiply, auto r) {
      return lg::for_loop(0, 80, [&](auto, auto x) { return x + (r - multiply(x)) / diag(a); }, zeros_like(r));
    };
    const auto step = [&](auto, auto y) {
      return lg::linear_solution([&](auto x) { return matmul(a, x); }, sin(y), jacobi);
    };
    return sum(lg::for_loop(0, 2, step, b));
  };
  constexpr auto dense = [](auto a, auto b) { return sum(solve(a, sin(solve(a, sin(b))))); };
  const Matrix a{{2, 1, 0.5}, {-1, 3, 0.2}, {0.3, -2, 4}};
  const Vector b{1, -2, 0.5};
  CHECK(digest(lg::grad(by_search)(a, b)) == near(digest(lg::grad(dense)(a, b))));
}
