// tanh and sigmoid share one number with their slopes, and a loop keeps that alone.
#include <limits>

#include "expect.hpp"

namespace {

template <class... Args, class Fn>
constexpr int stacks(Fn /*fn*/) {
  return lg::Program<Fn, Args...>::stacks;
}

constexpr auto by_tanh = [](auto x) { return tanh(x); };
constexpr auto by_sigmoid = [](auto x) { return sigmoid(x); };

/// The sum of all states of h = Activate(w h + xs[t]), from zeros.
template <auto Activate>
constexpr auto recurrent = [](auto w, auto xs) {
  auto step = [&](auto t, auto h, auto total) {
    auto next = Activate(matmul(w, h) + xs[t]);
    return std::tuple{next, total + dot(next, next)};
  };
  return std::get<1>(lg::for_loop(0, xs.extent(0), step, std::tuple{lg::zeros<double, lg::dyn>(xs.extent(1)), 0.0}));
};

/// With `w` zero, the gradient by each x is 2 f(x) f'(x), however small.
template <auto Activate>
void check_saturated(auto value, auto slope) {
  const Matrix xs{{0, 1e-200, 0.4, -3, 19.9}, {20, 20.000000000000004, -25, 300, -1000}};
  constexpr auto fn = lg::grad<0, 1>(recurrent<Activate>);
  CHECK(stacks<Matrix, Matrix>(fn) == 1);
  auto run = lg::prepare(fn, xs, xs);
  const auto& [by_w, by_xs] = run(Matrix(5, 5), xs);
  for (std::int64_t i = 0; i < 5; ++i) {
    for (std::int64_t t = 0; t < 2; ++t)
      CHECK(by_xs(t, i) == near(2 * value(xs(t, i)) * slope(xs(t, i)), 1e-14).scale(1e-300));
    CHECK(by_w(2, i) == near(by_xs(1, 2) * value(xs(0, i)), 1e-14).scale(1e-300));
  }
  CHECK(std::isnan(std::get<1>(run(Matrix(1, 1), Matrix{{std::numeric_limits<double>::quiet_NaN()}}))(0, 0)));
}

TEST_CASE("one stack gives the state and a slope that is accurate where the state has rounded") {
  check_saturated<by_tanh>([](double x) { return std::tanh(x); }, [](double x) { return std::pow(std::cosh(x), -2); });
  check_saturated<by_sigmoid>([](double x) { return 1 / (1 + std::exp(-x)); },
                              [](double x) { return 1 / (2 + (2 * std::cosh(x))); });
}

TEST_CASE("a kept core serves a second derivative and a constant expression") {
  constexpr auto slopes = [](auto w, auto xs) { return sum(square(lg::grad(recurrent<by_tanh>)(w, xs))); };
  CHECK(lg::check_gradient<0, 1>(slopes, wave(Matrix(3, 3), 1), wave(Matrix(4, 3), 2)));
  static_assert(lg::check_gradient(recurrent<by_tanh>, Matrix{{0.5, -1}, {0.25, 2}}, Matrix{{1, -0.5}, {0.3, 0.2}}));
}

TEST_CASE("an input or an output that something else reads is kept as it is") {
  constexpr auto reads_input = recurrent<[](auto x) { return tanh(x) * sigmoid(x) + sin(x); }>;
  constexpr auto collects_output = [](auto w, auto xs) {
    auto step = [&](auto h, auto x) {
      auto next = tanh(matmul(w, h) + x);
      return std::tuple{next, next};
    };
    auto states = std::get<1>(lg::scan(step, xs[0], xs));
    return sum(states * xs);
  };
  const Matrix w = wave(Matrix(3, 3), 1);
  const Matrix xs = wave(Matrix(4, 3), 2);
  CHECK(lg::check_gradient<0, 1>(reads_input, w, xs));
  CHECK(lg::check_gradient<0, 1>(collects_output, w, xs));
}

}  // namespace
