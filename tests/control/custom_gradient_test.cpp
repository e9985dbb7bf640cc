// Steering derivatives: custom_gradient, stop_gradient, gradients and apply.
#include "expect.hpp"

namespace {

struct Cosine {
  static double value(double x) { return std::cos(x); }
};
struct Sine {
  static double value(double x) { return std::sin(x); }
};
struct Rounded {
  static double value(double x) { return std::round(x); }
};

}  // namespace

template <>
struct lg::Gradient<Sine> {
  static constexpr auto rule = hana::make_tuple(dy * apply<Cosine>(arg<0>));
};
template <>
struct lg::Gradient<Cosine> {
  static constexpr auto rule = hana::make_tuple(-dy * apply<Sine>(arg<0>));
};
template <>
struct lg::Gradient<Rounded> : NoGradient {};

namespace {

TEST_CASE("operations whose rules name each other, to second order through a loop") {
  constexpr auto f = [](auto start) {
    return lg::for_loop(0, 2, [](auto, auto x) { return lg::apply<Cosine>(x); }, start) * lg::apply<Rounded>(start);
  };
  const double c = std::cos(1.0);
  const double s = std::sin(1.0);
  CHECK(lg::grad(lg::grad(f))(1.0) == near((std::sin(c) * c) - (std::cos(c) * s * s)));
}

// The rule is deliberately not the true derivative, so that it shows which was used.
constexpr auto tripled =
    lg::custom_gradient([](auto x) { return x * x; }, [](auto, auto y, auto dy) { return 3 * y * dy; });

TEST_CASE("the rule stands in both modes and at every order") {
  CHECK(lg::value_and_grad(tripled)(2.0) == std::tuple{4, 12});
  CHECK(lg::jvp(tripled)(2.0, 0.5) == std::tuple{4, 6});
  CHECK(lg::grad(lg::grad(tripled))(2.0) == 36);
}

TEST_CASE("a rule clips the gradient on each trip") {
  constexpr auto f = [](auto start, auto bound) {
    auto clipped =
        lg::custom_gradient([](auto x) { return x; }, [&](auto, auto, auto dy) { return clamp(dy, -bound, bound); });
    return sum(lg::for_loop(0, 3, [&](auto, auto x) { return clipped(x) * 2; }, start));
  };
  CHECK(lg::value_and_grad(f)(Vector{1, 2}, 100.0) == std::tuple{24, Vector{8, 8}});
  CHECK(lg::value_and_grad(f)(Vector{1, 2}, 3.0) == std::tuple{24, Vector{3, 3}});
}

TEST_CASE("several arguments and outputs, of which some are integers or unused") {
  constexpr auto f = [](auto a, auto b, auto n) {
    auto both = lg::custom_gradient([](auto x, auto y, auto k) { return std::tuple{x * y * k, x + y}; },
                                    [](auto x, auto y, auto k, auto, auto dy) {
                                      auto [first, second] = dy;
                                      return std::tuple{10 * y * k * first + second, 100 * x * k * first + second, 0};
                                    });
    return std::get<0>(both(a, b, n));
  };
  CHECK(lg::grad<0, 1>(f)(2.0, 3.0, 2) == std::tuple{60, 400});
  CHECK(lg::jvp<0, 1>(f)(2.0, 3.0, 2, 1.0, 0.5) == std::tuple{12, 260});
}

TEST_CASE("a function may capture what is not differentiated") {
  constexpr auto f = [](auto x, auto scale) {
    return lg::custom_gradient([&](auto y) { return scale * y; }, [&](auto, auto, auto dy) { return -scale * dy; })(x);
  };
  CHECK(lg::value_and_grad(f)(2.0, 3.0) == std::tuple{6, -3});
}

TEST_CASE("stop_gradient cuts a loop's state on chosen trips") {
  constexpr auto f = [](auto x) {
    auto step = [&](auto i, auto y) {
      return x * lg::cond(i == 1, [&] { return lg::stop_gradient(y); }, [&] { return y; });
    };
    return lg::for_loop(0, 3, step, x);
  };
  CHECK(lg::value_and_grad(f)(2.0) == std::tuple{16, 16});
  CHECK(lg::jvp(f)(2.0, 1.0) == std::tuple{16, 16});
}

TEST_CASE("gradients takes values of different types in a tuple, and seeds") {
  constexpr auto f = [](auto x, auto table, auto seed) {
    auto a = x * x;
    auto y = lg::for_loop(0, 2, [&](auto i, auto z) { return z * gather(table, i); }, a);
    return lg::gradients(std::tuple{y, a * x}, std::tuple{x, a, table}, std::tuple{seed, 1.0});
  };
  const auto [by_x, by_a, by_table] = lg::compile(f)(3.0, Vector{2, 5, 7}, 2.0);
  CHECK(by_x == 9);
  CHECK(by_a == 23);
  CHECK(by_table == lg::IndexedSlices<double, lg::dyn>({0, 1}, {90, 36}, 3));
}

TEST_CASE("gradients by a loop's own state, within one trip") {
  constexpr auto descend = [](auto start) {
    auto step = [](auto, auto x) { return x - 0.25 * std::get<0>(lg::gradients(x * x, x)); };
    return lg::for_loop(0, 3, step, start);
  };
  CHECK(lg::value_and_grad(descend)(8.0) == std::tuple{1, 0.125});
}

TEST_CASE("grad in a body, on a lambda that captures") {
  // Each step halves the way to the target.
  constexpr auto descend = [](auto target, auto rate) {
    auto slope = lg::grad([&](auto x) { return sum(square(x - target)); });
    return sum(lg::for_loop(0, 3, [&](auto, auto x) { return x - rate * slope(x); }, zeros_like(target)));
  };
  CHECK(lg::value_and_grad<0, 1>(descend)(Vector{8, 16}, 0.25) == std::tuple{21, Vector{0.875, 0.875}, 36});
}

}  // namespace
