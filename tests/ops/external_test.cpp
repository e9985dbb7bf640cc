// Calls of the user's C++: `external`, and the rules that `custom_gradient` gives it.
#include <deque>
#include <stdexcept>

#include "expect.hpp"

namespace {

using In = lg::TensorView<const double, lg::dyn>;
using Out = lg::TensorView<double, lg::dyn>;

struct Root {
  static constexpr auto results(auto a) { return zeros_like(a); }
  static void value(In a, Out root) {
    for (std::int64_t k = 0; k < a.size(); ++k) {
      if (a[k] < 0) throw std::invalid_argument("negative");
      root[k] = std::sqrt(a[k]);
    }
  }
};

/// dy / (2 y), which is its own transpose.
struct RootSlope {
  static constexpr auto results(auto y, auto /*dy*/) { return y; }
  static void value(In y, In dy, Out slope) {
    for (std::int64_t k = 0; k < y.size(); ++k) slope[k] = dy[k] / (2 * y[k]);
  }
};

/// The sum of each matrix of a stack, the count of elements above a bound, and the largest element.
struct Survey {
  static constexpr auto results(auto stack, auto /*bound*/) {
    return std::tuple{lg::zeros<double, lg::dyn>(stack.extent(0)), std::int64_t{0}, 0.0};
  }
  static constexpr void value(lg::TensorView<const double, lg::dyn, lg::dyn, lg::dyn> stack, double bound, Out sums,
                              std::int64_t& above, double& largest) {
    for (std::int64_t k = 0; k < stack.size(); ++k) {
      sums[k / (stack.extent(1) * stack.extent(2))] += stack.data()[k];
      above += stack.data()[k] > bound ? 1 : 0;
      largest = std::max(largest, stack.data()[k]);
    }
  }
};

/// A linear map that a C++ object holds.
struct Weighted {
  static constexpr auto results(auto /*weights*/, auto x) { return x; }
  static void value(const std::deque<double>& weights, In x, Out y) {
    for (std::int64_t k = 0; k < x.size(); ++k) y[k] = weights.at(static_cast<std::size_t>(k)) * x[k];
  }
};

constexpr auto root_value = [](auto a) { return lg::external<Root>(a); };
constexpr auto root = lg::custom_gradient(root_value, [](auto, auto y, auto dy) { return dy / (2 * y); });
constexpr auto root_slope = [](auto, auto y, auto dy) { return lg::external<RootSlope>(y, dy); };
constexpr auto outside_root = lg::custom_gradient(root_value, root_slope, root_slope);

}  // namespace

TEST_CASE("external gives several results, which start as zeros") {
  constexpr auto survey = lg::compile([](auto stack) { return lg::external<Survey>(stack, 2.5); });
  constexpr lg::Tensor<double, 2, 1, 2> stack{{{1, 2}}, {{3, 4}}};
  auto run = lg::prepare(survey, stack);
  for (int call = 0; call < 2; ++call) {
    const auto& [sums, above, largest] = run(stack);
    CHECK(sums == Vector{3, 7});
    CHECK(above == 2);
    CHECK(largest == 4);
  }
  static_assert(std::get<2>(survey(stack)) == 4);
}

TEST_CASE("external works in loops, branches and checkpoints, and its errors leave the executor usable") {
  constexpr auto f = [](auto a, auto n) {
    const auto step = [](auto i, auto x) {
      return lg::cond(i != 1, [&] { return outside_root(x); }, [&] { return x; });
    };
    return sum(lg::for_loop(0, n, step, a, {.checkpoints = 2}));
  };
  auto run = lg::prepare(lg::value_and_grad(f), Vector{}, 4);
  CHECK_THROWS_AS(run(Vector{1, -1}, 4), std::invalid_argument);
  const auto& [value, gradient] = run(Vector{256, 1}, 4);
  CHECK(value == near(3));
  CHECK(gradient[0] == near(2.0 / 256 / 8));
  CHECK(gradient[1] == near(1.0 / 8));
}

TEST_CASE("external works in vmap") {
  constexpr auto f = [](auto rows) { return sum(lg::vmap([](auto row) { return exp(root(row)); })(rows)); };
  const Matrix rows = filled(Matrix(20, 3), 4);
  for (const double slope : lg::grad(f)(rows)) CHECK(slope == near(std::exp(2.0) / 4));
}

TEST_CASE("a traced rule is differentiated again") {
  const Vector product = lg::hvp([](auto a) { return sum(root(a)); })(Vector{4}, Vector{1});
  CHECK(product[0] == near(-1.0 / 32));
}

TEST_CASE("forward mode takes the forward rule") {
  const auto [y, dy] = lg::jvp(outside_root)(Vector{4, 9}, Vector{1, 3});
  CHECK(y == Vector{2, 3});
  CHECK(dy == Vector{0.25, 0.5});

  // The rule is wrong on purpose, to tell it from the backward one.
  constexpr auto both = lg::custom_gradient(
      [](auto a, auto b) { return std::tuple{a * b, a + b}; },
      [](auto, auto, auto, auto) { return std::tuple{0.0, 0.0}; },
      [](auto a, auto, auto sums, auto da, auto db) { return std::tuple{a * da + db, std::get<1>(sums) * db}; });
  CHECK(std::get<1>(lg::jvp<0, 1>(both)(2.0, 3.0, 10.0, 100.0)) == std::tuple{120.0, 500.0});
  CHECK(std::get<1>(lg::jvp<0>(both)(2.0, 3.0, 10.0)) == std::tuple{20.0, 0.0});
}

TEST_CASE("an opaque object reaches an external through a unit, a capture and a loop") {
  static constexpr auto repeated = lg::function([](auto x, auto weights) {
    const auto times = [&](auto v) { return lg::external<Weighted>(weights, v); };
    const auto weighted = lg::custom_gradient(times, [&](auto, auto, auto dy) { return times(dy); });
    return sum(lg::for_loop(0, 3, [&](auto, auto v) { return weighted(v) + v; }, x));
  });
  const std::deque<double> weights{1, 2};
  const std::deque<double> others{3, 0};
  auto run = lg::prepare(lg::grad(repeated), Vector{}, lg::opaque(weights));
  CHECK(run(Vector{5, 5}, lg::opaque(weights)) == Vector{8, 27});
  CHECK(run(Vector{5, 5}, lg::opaque(others)) == Vector{64, 1});
  using Traced = lg::TracedOpaque<std::deque<double>>;
  static_assert(!lg::detail::can_bind<Traced, lg::Opaque<int>> && !lg::detail::can_bind<Traced, std::tuple<long>>);
}

TEST_CASE("a Jacobian takes a mode that the rules allow") {
  constexpr auto backward_only = lg::custom_gradient(root_value, root_slope);
  const Matrix expected{{0.25, 0}, {0, 0.125}};
  CHECK(lg::jacobian(backward_only)(Vector{4, 16}) == expected);
  CHECK(lg::jacobian(outside_root)(Vector{4, 16}) == expected);
}
