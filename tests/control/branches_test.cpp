// Only the chosen branch runs, in the value and in every derivative.
#include "counted_sine.hpp"
#include "expect.hpp"

namespace {

TEST_CASE("an untaken branch neither runs nor throws, though its work is invariant") {
  constexpr auto f = [](auto x, auto other, auto at, auto taken) {
    auto risky = [&] { return lg::apply<CountedSine>(x[at]) * sum(x * other) * (6 / at); };
    auto step = [&](auto i, auto y) { return y * lg::cond(i == taken, risky, [&] { return x[0]; }); };
    return lg::for_loop(0, 2, step, 1.0);
  };
  const Vector x{3, 1};
  const auto run = lg::value_and_grad(f);
  CountedSine::take_calls();
  CHECK(run(x, Vector(3), 9, -1) == std::tuple{9, Vector{6, 0}});
  CHECK(run(x, x, 0, -1) == std::tuple{9, Vector{6, 0}});
  CHECK(lg::hvp(f)(x, Vector(3), 9, -1, Vector{1, 1}) == Vector{2, 0});
  CHECK(CountedSine::take_calls() == 0);
  CHECK_THROWS_AS(run(x, x, 9, 1), lg::IndexError);
  CHECK_THROWS_AS(run(x, Vector(3), 1, 1), lg::ShapeError);
  CHECK_THROWS_AS(run(x, x, 0, 1), lg::DomainError);
}

TEST_CASE("a singular value that only the untaken branch uses poisons nothing") {
  constexpr auto f = [](auto x) {
    auto root = sqrt(x);
    return lg::cond(x > 0, [&] { return root; }, [&] { return 3 * x; });
  };
  CHECK(lg::grad(f)(0.0) == 3);
  CHECK(lg::grad(f)(4.0) == 0.25);
  CHECK(lg::grad(lg::grad(f))(0.0) == 0);
}

TEST_CASE("nor does one that only a branch in a loop uses") {
  constexpr auto f = [](auto x) {
    auto root = sqrt(x);
    auto step = [&](auto, auto y) { return y + lg::cond(x > 0, [&] { return root; }, [&] { return 3 * x; }); };
    return lg::for_loop(0, 2, step, 0.0);
  };
  CHECK(lg::grad(f)(0.0) == 6);
  CHECK(lg::grad(f)(4.0) == 0.5);
}

TEST_CASE("nor do the elements that where never chooses, in a branch in nested loops") {
  constexpr auto f = [](auto x, auto trips) {
    auto root = sqrt(x);
    auto chosen = [&] { return sum(where(x > 0, root, 3 * x)); };
    auto inner = [&](auto j, auto y) { return y + lg::cond(j == 1, chosen, [] { return 0.0; }); };
    return lg::for_loop(0, 2, [&](auto, auto y) { return lg::for_loop(0, trips, inner, y); }, 0.0);
  };
  CHECK(lg::grad(f)(Vector{0, 4}, 3) == Vector{6, 0.5});
  CHECK(lg::grad(f)(Vector{0, 4}, 1) == Vector{0, 0});
  CHECK(lg::hvp(f)(Vector{0, 4}, 3, Vector{1, 1}) == Vector{0, -0.0625});
}

TEST_CASE("&& reads its right side only where the left holds") {
  constexpr auto leading_product = [](auto x) {
    auto goes_on = [&](auto i, auto) { return i < x.size() && [&] { return x[i] > 0.0; }; };
    return std::get<1>(
        lg::while_loop(goes_on, [&](auto i, auto p) { return std::tuple{i + 1, p * x[i]}; }, std::tuple{0, 1.0}));
  };
  CHECK(lg::value_and_grad(leading_product)(Vector{2, 3}) == std::tuple{6, Vector{3, 2}});
  CHECK(lg::value_and_grad(leading_product)(Vector{2, -1, 3}) == std::tuple{2, Vector{1, 0, 0}});
  CHECK(lg::value_and_grad(leading_product)(Vector{}) == std::tuple{1, Vector{}});
}

TEST_CASE("|| reads its right side only where the left does not hold") {
  constexpr auto f = [](auto x, auto i) { return i >= x.size() || [&] { return x[i] > 0.0; }; };
  CHECK(lg::compile(f)(Vector{1, -1}, 0));
  CHECK_FALSE(lg::compile(f)(Vector{1, -1}, 1));
  CHECK(lg::compile(f)(Vector{1, -1}, 2));
}

TEST_CASE("branches may give different extents, and groups") {
  constexpr auto f = [](auto x, auto p) {
    auto [part, scale] =
        lg::cond(p, [&] { return std::tuple{slice(x, 0, 1), x[2]}; }, [&] { return std::tuple{x * x, 2}; });
    return sum(part * part) * scale;
  };
  CHECK(lg::value_and_grad(f)(Vector{1, 2, 3}, true) == std::tuple{3, Vector{6, 0, 1}});
  CHECK(lg::value_and_grad(f)(Vector{1, 2, 3}, false) == std::tuple{196, Vector{8, 64, 216}});
}

TEST_CASE("state that grows only on some trips") {
  constexpr auto f = [](auto x) {
    auto keep_positive = [&](auto i, auto kept) {
      return lg::cond(x[i] > 0, [&] { return concat(kept * x[i], slice(x, i, i + 1)); }, [&] { return kept; });
    };
    return sum(lg::for_loop(0, x.size(), keep_positive, lg::zeros<double, lg::dyn>(0)));
  };
  // x0 x2 x3 + x2 x3 + x3
  const Vector x{2, -1, 3, 5};
  CHECK(lg::value_and_grad(f)(x) == std::tuple{50, Vector{15, 0, 15, 10}});
  CHECK(lg::hvp(f)(x, Vector{0, 0, 1, 0}) == Vector{5, 0, 0, 3});
}

}  // namespace
