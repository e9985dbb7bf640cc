// Loops whose values and gradients follow by hand.
#include "expect.hpp"

namespace {

constexpr auto square_until = [](auto v, auto bound) {
  return lg::while_loop([&](auto x) { return x < bound; }, [](auto x) { return x * x; }, v);
};
constexpr auto square_until_8 = [](auto v) { return square_until(v, 8.0); };

TEST_CASE("a loop whose length depends on its state has two orders of derivative") {
  static_assert(lg::grad(square_until_8)(2.0) == 32.0);
  CHECK(lg::compile(square_until_8)(2.0) == 16);
  CHECK(lg::grad(square_until_8)(2.0) == 32);
  CHECK(lg::grad(lg::grad(square_until_8))(2.0) == 48);
  constexpr auto in_series = [](auto v) { return square_until(square_until(v, 4.0), 16.0); };
  CHECK(lg::value_and_grad(in_series)(2.0) == std::tuple{16, 32});
  CHECK(lg::grad(lg::grad(in_series))(2.0) == 48);
}

TEST_CASE("a capture gets the sum over all trips") {
  constexpr auto f = [](auto v, auto a) {
    return lg::while_loop([](auto x) { return x < 100; }, [&](auto x) { return x * a; }, v);
  };
  CHECK(lg::value_and_grad<1, 0>(f)(2.0, 3.0) == std::tuple{162, 216, 81});
}

TEST_CASE("each of several outputs can be seeded") {
  constexpr auto f = [](auto v0, auto w0) {
    return lg::while_loop([](auto v, auto) { return v < 45; }, [](auto v, auto w) { return std::tuple{v * w, v + w}; },
                          std::tuple{v0, w0});
  };
  CHECK(lg::compile(f)(5.0, 3.0) == std::tuple{120, 23});
  CHECK(lg::vjp<0, 1>(f)(5.0, 3.0, std::tuple{1.0, 0.0}) == std::tuple{39, 55});
  CHECK(lg::vjp<0, 1>(f)(5.0, 3.0, std::tuple{0.0, 1.0}) == std::tuple{4, 6});
}

TEST_CASE("what only the test reads gets zero") {
  constexpr auto f = [](auto v, auto y) {
    return lg::while_loop([&](auto x) { return x + y < 9; }, [](auto x) { return 3 * x; }, v);
  };
  CHECK(lg::value_and_grad<0, 1>(f)(2.0, 1.0) == std::tuple{18, 9, 0});
}

TEST_CASE("stop_after ends a loop, and max_iterations throws") {
  constexpr auto stops = [](auto v) {
    return lg::while_loop([](auto) { return true; }, [](auto x) { return x * x; }, v, {.stop_after = 3});
  };
  constexpr auto throws = [](auto v) {
    return lg::while_loop([](auto) { return true; }, [](auto x) { return x * x; }, v, {.max_iterations = 3});
  };
  CHECK(lg::value_and_grad(stops)(2.0) == std::tuple{256, 1024});
  CHECK_THROWS_AS(lg::compile(throws)(2.0), lg::LimitError);
  CHECK_THROWS_AS(lg::grad(throws)(2.0), lg::LimitError);
}

TEST_CASE("a body that never runs adds nothing and throws nothing") {
  constexpr auto f = [](auto x, auto trips) {
    auto v =
        lg::for_loop(0, trips, [&](auto, auto state) { return state * x * gather(x, 7); }, lg::full<double, 2>(2.0));
    return sum(v) + sum(x * x);
  };
  CHECK(lg::grad(f)(Vector{1, 2}, 0) == Vector{2, 4});
  CHECK_THROWS_AS(lg::grad(f)(Vector{1, 2}, 1), lg::IndexError);
}

TEST_CASE("state that is replaced passes nothing back") {
  constexpr auto f = [](auto x) { return lg::for_loop(0, 1, [](auto, auto) { return 5.0; }, x); };
  CHECK(lg::value_and_grad(f)(2.0) == std::tuple{5, 0});
}

TEST_CASE("loops nest") {
  constexpr auto powers = [](auto n) {
    auto add_power = [&](auto i, auto total) {
      return total + lg::for_loop(0, i, [&](auto, auto p) { return p * n; }, 1.0);
    };
    return lg::for_loop(0, 6, add_power, 0.0);
  };
  CHECK(lg::value_and_grad(powers)(3.0) == std::tuple{364, 547});
  constexpr auto doubling = [](auto start) {
    auto inner = [](auto x) {
      return 2 * lg::while_loop([](auto y) { return y < 4; }, [](auto y) { return 2 * y; }, x);
    };
    return lg::while_loop([](auto x) { return x < 2; }, inner, start);
  };
  CHECK(lg::value_and_grad(doubling)(1.0) == std::tuple{8, 8});
}

TEST_CASE("a branch in a loop") {
  constexpr auto f = [](auto start, auto p) {
    auto step = [&](auto, auto x) { return lg::cond(p, [&] { return 2 * x; }, [] { return 10.0; }); };
    return lg::for_loop(0, 3, step, start);
  };
  CHECK(lg::grad(f)(1.0, true) == 8);
  CHECK(lg::grad(f)(1.0, false) == 0);
  CHECK(lg::grad(lg::grad(f))(1.0, true) == 0);
}

TEST_CASE("state may shrink") {
  constexpr auto f = [](auto start) {
    auto step = [](auto v) { return slice(v, 1, v.size()) * slice(v, 0, v.size() - 1); };
    return sum(lg::while_loop([](auto v) { return v.size() > 1; }, step, start));
  };
  CHECK(lg::value_and_grad(f)(Vector{1, 2, 3, 4}) == std::tuple{864, Vector{864, 1296, 864, 216}});
}

TEST_CASE("state may grow") {
  constexpr auto f = [](auto x) {
    auto append = [&](auto, auto h) { return concat(h, lg::expand_dims<0>(x)); };
    return sum(lg::for_loop(0, 2, append, lg::zeros<double, lg::dyn, 2>(0)));
  };
  CHECK(lg::value_and_grad(f)(lg::Tensor<double, 2>{1, 2}) == std::tuple{6, lg::Tensor<double, 2>{2, 2}});
}

TEST_CASE("scan collects a row a trip") {
  constexpr auto products = [](auto start, auto xs) {
    return std::get<1>(lg::scan([](auto p, auto x) { return std::tuple{p * x, p * x}; }, start, xs));
  };
  const Vector xs{1, 2, 3, 4, 5, 6};
  CHECK(lg::compile(products)(2.0, xs) == Vector{2, 4, 12, 48, 240, 1440});
  CHECK(lg::vjp(products)(2.0, xs, filled(xs, 1)) == 873);
  constexpr auto blocks = [](auto rows) {
    return std::get<1>(lg::scan([](auto p, auto x) { return std::tuple{p, x * lg::ones<double, 2, 4>()}; }, 0.0, rows));
  };
  CHECK(lg::compile(blocks)(Vector{}).shape() == std::array<std::int64_t, 3>{0, 2, 4});
}

TEST_CASE("three orders through a loop match the closed form") {
  constexpr auto f = [](auto start) { return lg::for_loop(0, 2, [](auto, auto x) { return cos(x); }, start); };
  const double c = std::cos(1.0);
  const double s = std::sin(1.0);
  CHECK(lg::grad(f)(1.0) == near(std::sin(c) * s));
  CHECK(lg::grad(lg::grad(f))(1.0) == near((std::sin(c) * c) - (std::cos(c) * s * s)));
  CHECK(lg::grad(lg::grad(lg::grad(f)))(1.0) == near(-(std::sin(c) * s * (1 + (s * s))) - (3 * std::cos(c) * s * c)));
}

TEST_CASE("gradients in a body reach values from before the loop") {
  constexpr auto f = [](auto p) {
    auto q = p * p;
    auto step = [&](auto, auto x) {
      return x + std::get<0>(lg::gradients(sum(lg::Tensor<double, 3>{1, 2, 3} * q), p));
    };
    return lg::for_loop(0, 10, step, 0.0);
  };
  CHECK(lg::value_and_grad(f)(5.0) == std::tuple{600, 120});
}

TEST_CASE("nested derivatives stay apart") {
  constexpr auto f = [](auto x) { return x * lg::grad([&](auto y) { return x + y; })(1.0); };
  CHECK(lg::grad(f)(1.0) == 1);
  constexpr auto same_value = [](auto x) { return x * lg::grad([&](auto y) { return x + y; })(x); };
  CHECK(lg::grad(same_value)(1.0) == 1);
}

TEST_CASE("an unused consumer neither blocks nor poisons") {
  constexpr auto f = [](auto x, auto) {
    auto a = 2 * x;
    [[maybe_unused]] auto unused = exp(a) + sqrt(-a);
    return 3 * a;
  };
  CHECK(lg::grad<0, 1>(f)(1.0, Matrix(2, 3)) == std::tuple{6, Matrix(2, 3)});
}

TEST_CASE("gradients stops at each of its inputs") {
  constexpr auto f = [](auto x) {
    auto a = x * x;
    return lg::gradients(a * x, {x, a});
  };
  CHECK(lg::compile(f)(3.0) == std::tuple{9, 3});
}

}  // namespace
