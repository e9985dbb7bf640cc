// Spellings of one element that name a whole row or table. They give the plain loop's result, in place.
#include "expect.hpp"

namespace {

using Cube = lg::Tensor<double, lg::dyn, lg::dyn, lg::dyn>;

template <class F, class... Args>
constexpr bool works_in_place = lg::Program<decltype(lg::compile(F{})), Args...>::copies == 0 &&
                                lg::Program<decltype(lg::grad(F{})), Args...>::copies == 0;

TEST_CASE("an element that is read after the update of another") {
  constexpr auto reversed = [](auto x, auto w) {
    auto exchange = [&](auto i, auto t) {
      auto half_done = update(t, i, t[t.size() - 1 - i]);
      return update(half_done, t.size() - 1 - i, t[i]);
    };
    return dot(w, lg::for_loop(0, x.size() / 2, exchange, x));
  };
  static_assert(works_in_place<decltype(reversed), Vector, Vector>);
  CHECK(lg::value_and_grad(reversed)(Vector{1, 2, 3, 4}, Vector{1, 10, 100, 1000}) ==
        std::tuple{1234.0, Vector{1000, 100, 10, 1}});
}

TEST_CASE("an element of a cube, written through its plane") {
  constexpr auto f = [](auto c) {
    auto body = [&](auto i, auto t) { return update(t, i, update(t[i], 1, 0, t[i][1][0] * t[i - 1][1][0])); };
    return lg::for_loop(1, c.extent(0), body, c)[c.extent(0) - 1][1][0];
  };
  static_assert(works_in_place<decltype(f), Cube>);
  auto run = lg::prepare(lg::value_and_grad(f), Cube{});
  run.set_memory_limit(2 * 2 * sizeof(double));
  const auto& [value, slope] = run(filled(Cube(3, 50, 50), 2));
  CHECK(value == 8);
  CHECK(slope(0, 1, 0) + slope(1, 1, 0) + slope(2, 1, 0) == 12);
}

TEST_CASE("a write that a where chooses") {
  constexpr auto f = [](auto x) {
    auto body = [&](auto i, auto t) { return where(t[i] > 0, update(t, i, t[i] * t[i]), update(t, 0, t[0] + t[i])); };
    return sum(lg::for_loop(1, x.size(), body, x));
  };
  static_assert(works_in_place<decltype(f), Vector>);
  CHECK(lg::value_and_grad(f)(Vector{1, 3, -2, 5}) == std::tuple{31.0, Vector{1, 6, 2, 10}});
}

TEST_CASE("an element of a reshaped table") {
  constexpr auto f = [](auto c, auto ids) {
    return lg::for_loop(
        0, ids.size(), [&](auto k, auto s) { return s + square(lg::reshape<lg::dyn>(c, c.size())[ids[k]]); }, 0.0);
  };
  CHECK(lg::grad(f)(Matrix{{1, 2, 3}, {4, 5, 6}}, Ids{5, 1, 5}) == Matrix{{0, 4, 0}, {0, 0, 24}});
  CHECK_THROWS_AS(lg::grad(f)(Matrix(2, 3), Ids{6}), lg::IndexError);
}

}  // namespace
