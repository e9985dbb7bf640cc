// A derivative throws for bad extents and indices whenever the value would.
#include "expect.hpp"
#include "passes/graphs.hpp"

namespace {

constexpr auto shifted = [](auto b, auto x) { return sum(x + b); };

TEST_CASE("extents that only the value compares") {
  const Vector one{1};
  const Vector three{1, 2, 3};
  CHECK_THROWS_AS(lg::grad(shifted)(one, three), lg::ShapeError);
  CHECK_THROWS_AS(lg::hessian(shifted)(one, three), lg::ShapeError);
  CHECK_THROWS_AS(lg::hvp(shifted)(one, three, one), lg::ShapeError);
  CHECK_THROWS_AS(lg::jacobian([](auto b, auto x) { return x + b; })(one, three), lg::ShapeError);
  CHECK(lg::grad(shifted)(three, three) == Vector{1, 1, 1});
}

TEST_CASE("an index in a term that is constant, in the branch that is taken") {
  constexpr auto f = [](auto a, auto x, auto n, auto reach) {
    auto body = [&](auto i, auto s) { return s + a + lg::cond(i < reach, [&] { return x[i]; }, [] { return 0.0; }); };
    return lg::for_loop(0, n, body, 0.0);
  };
  auto slope = lg::prepare(lg::grad(f), 1.0, Vector{}, 0, 0);
  CHECK(slope(1.0, Vector(20), 30, 20) == 30);
  CHECK_THROWS_AS(slope(1.0, Vector(20), 30, 21), lg::IndexError);
}

TEST_CASE("an inner loop that the gradient runs again makes its checks only there") {
  constexpr auto slopes = lg::grad([](auto x, auto ids) {
    auto add_product = [&](auto i, auto total) {
      return total + lg::for_loop(0, 2, [&](auto j, auto p) { return p * x[ids[ids[i + j]]]; }, 1.0);
    };
    return lg::for_loop(0, 2, add_product, 0.0);
  });
  static_assert(
      graphs::ask<lg::detail::pass::Simplify, decltype(slopes), Vector, Ids>(graphs::count_of<lg::op::While>) == 3);
  CHECK(lg::to_dense(slopes(Vector{2, 3, 5}, Ids{0, 1, 2})) == Vector{3, 7, 3});
  CHECK_THROWS_AS(slopes(Vector{2, 3, 5}, Ids{0, 1}), lg::IndexError);
  CHECK_THROWS_AS(slopes(Vector{2, 3, 5}, Ids{0, 1, 3}), lg::IndexError);
}

TEST_CASE("a sparse gradient stays sparse") {
  constexpr auto f = [](auto table, auto id, auto x) { return sum(gather(table, id)) + x[id]; };
  CHECK(rows_of(lg::grad(f)(Matrix(5, 2), 3, Vector(4))) == Ids{3});
  CHECK_THROWS_AS(lg::grad(f)(Matrix(5, 2), 3, Vector(3)), lg::IndexError);
}

}  // namespace
