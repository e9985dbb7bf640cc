// The side that a `where` on a scalar test does not choose stays out of every derivative, whatever it is made of.
#include "expect.hpp"

namespace {

using Pair = lg::Tensor<double, 2>;

/// `singular(x / |x|)` away from 0, and a plain quadratic at 0, where the other side is all NaN.
template <class Singular>
struct Guarded {
  constexpr auto operator()(auto x) const {
    return where(dot(x, x) > 0, Singular{}(x / sqrt(dot(x, x))), dot(x, x) + 3 * x[0] - x[1]);
  }
};

template <class Singular>
void check_guarded(Singular /*singular*/) {
  constexpr Guarded<Singular> f;
  auto slope = lg::prepare(lg::grad(f), Vector{});
  CHECK(slope(Vector{0, 0}) == Vector{3, -1});
  const double step = 1e-6;
  auto value = lg::prepare(lg::compile(f), Vector{});
  const double above = value(Vector{1 + step, 2});
  CHECK(slope(Vector{1, 2})[0] == near((above - value(Vector{1 - step, 2})) / (2 * step), 1e-7));
}

TEST_CASE("through products, indices and reductions") {
  check_guarded([](auto n) { return matmul(outer(n, n), relu(n))[1] + max(n) + gather(n, 0) * prod(n); });
}

TEST_CASE("through a solve") {
  check_guarded([](auto n) { return sum(solve(outer(n, n) + lg::eye<double, lg::dyn>(n.size()), n)); });
}

TEST_CASE("through loops, branches and fixed points") {
  check_guarded([](auto n) {
    auto body = [&](auto i, auto h) { return lg::cond(i == 1, [&] { return h * n[0]; }, [&] { return sin(h) * n; }); };
    auto h = lg::for_loop(0, 3, body, n);
    return h[0] + lg::fixed_point([&](auto y) { return 0.3 * cos(y) * h[1]; }, 0.0);
  });
}

TEST_CASE("at second order, in either mode") {
  constexpr auto singular = [](auto n) { return matmul(outer(n, n), relu(n))[1]; };
  constexpr Guarded<decltype(singular)> f;
  CHECK(lg::hessian(f)(Vector{0, 0}) == Matrix{{2, 0}, {0, 2}});
  CHECK(lg::hvp(f)(Pair{0, 0}, Pair{1, 5}) == Pair{2, 10});
}

TEST_CASE("under vmap, each row has its own gate") {
  constexpr auto f = [](auto rows, auto w) {
    return sum(lg::vmap([&](auto x) { return where(x[0] > 0, matmul(w, x / x[0])[1], x[1]); })(rows));
  };
  Matrix rows(20, 2);
  for (int k = 0; k < 20; ++k) {
    rows(k, 0) = k % 2 * 2;
    rows(k, 1) = 6;
  }
  const auto [by_rows, by_w] = lg::grad<0, 1>(f)(rows, Matrix{{1, 2}, {3, 4}});
  CHECK(by_w == Matrix{{0, 0}, {10, 30}});
  CHECK(Pair{by_rows(0, 0), by_rows(0, 1)} == Pair{0, 1});
  CHECK(Pair{by_rows(1, 0), by_rows(1, 1)} == Pair{-6, 2});
}

TEST_CASE("what a later trip replaces does not count") {
  constexpr auto greatest_root = [](auto x) {
    auto body = [&](auto i, auto best) { return where(x[i] >= best * best, sqrt(x[i]), best); };
    return lg::for_loop(0, x.size(), body, 0.0);
  };
  CHECK(lg::grad(greatest_root)(Vector{0, 4, 0, 1}) == Vector{0, 0.25, 0, 0});
}

TEST_CASE("a gated sum is still a sum") {
  constexpr auto average = [](auto x) {
    return where(x.size() > 0,
                 lg::for_loop(0, x.size(), [&](auto i, auto s) { return s + exp(x[i]); }, 0.0) / x.size(), 0.0);
  };
  using Program = lg::Program<decltype(lg::grad(average)), Vector>;
  static_assert(Program::stacks == 0);
  CHECK(lg::grad(average)(Vector(16)) == filled(Vector(16), 1.0 / 16));
}

}  // namespace
