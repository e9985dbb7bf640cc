// Checkpoints change what a loop keeps and how often it runs, never its gradient.
#include "counted_sine.hpp"
#include "expect.hpp"

namespace {

constexpr auto advance = [](auto x, auto a) { return x + a * lg::apply<CountedSine>(x); };

constexpr auto counted = [](auto x, auto a, auto steps, auto c) {
  return lg::for_loop(0, steps, [&](auto, auto y) { return advance(y, a); }, x, {.checkpoints = c});
};
constexpr auto tested = [](auto x, auto a, auto steps, auto c) {
  return std::get<1>(lg::while_loop([&](auto i, auto) { return i < steps; },
                                    [&](auto i, auto y) { return std::tuple{i + 1, advance(y, a)}; }, std::tuple{0, x},
                                    {.checkpoints = c}));
};
constexpr auto scanned = [](auto x, auto a, auto steps, auto c) {
  auto step = [&](auto y, auto) { return std::tuple{advance(y, a), y}; };
  return std::get<0>(lg::scan(step, x, lg::iota(steps), {.checkpoints = c}));
};

/// The value and its derivatives by x and a, carried forward by hand.
std::array<double, 3> by_hand(double x, double a, std::int64_t steps) {
  double by_x = 1;
  double by_a = 0;
  for (std::int64_t i = 0; i < steps; ++i) {
    by_x *= 1 + (a * std::cos(x));
    by_a = (by_a * (1 + (a * std::cos(x)))) + std::sin(x);
    x += a * std::sin(x);
  }
  return {x, by_x, by_a};
}

/// Griewank's least number of steps to visit `states` states backwards with `c` stored: r·states − C(c + r, r − 1),
/// for the least r with C(c + r, r) ≥ states.
std::int64_t binomial_cost(std::int64_t states, std::int64_t c) {
  std::int64_t r = 0;
  std::int64_t reach = 1;
  for (; reach < states; reach = reach * (c + r) / r) ++r;
  return (r * states) - (reach * r / (c + 1));
}

/// `slack` is how many more times each step may run than in the best schedule.
template <class F>
void check_against_bound(F f, std::int64_t slack) {
  for (const std::int64_t c : {1, 2, 3, 10, 500}) {
    for (const std::int64_t steps : {0, 1, 2, 3, 9, 10, 11, 65, 66, 400}) {
      CAPTURE(c);
      CAPTURE(steps);
      CountedSine::take_calls();
      const auto [value, by_x, by_a] = lg::value_and_grad<0, 1>(f)(0.3, 0.01, steps, c);
      const auto expected = by_hand(0.3, 0.01, steps);
      CHECK(value == near(expected[0]));
      CHECK(by_x == near(expected[1]));
      CHECK(by_a == near(expected[2]));
      // Each step runs once more beside its own derivative.
      CHECK(CountedSine::take_calls() <= binomial_cost(steps + 1, c) + steps + (slack * steps));
    }
  }
}

TEST_CASE("for_loop meets the binomial bound") { check_against_bound(counted, 0); }
TEST_CASE("scan meets the binomial bound") { check_against_bound(scanned, 0); }
TEST_CASE("while_loop, whose length is unknown, is within one more run of it") { check_against_bound(tested, 1); }

TEST_CASE("fewer than one checkpoint throws") {
  const auto run = lg::value_and_grad<0, 1>(counted);
  CHECK_THROWS_AS(run(0.3, 0.01, std::int64_t{5}, std::int64_t{0}), lg::LimitError);
}

/// The same loop with checkpoints and without.
template <auto F>
constexpr auto with_checkpoints = [](auto... args) { return F(lg::LoopOptions{.checkpoints = 3}, args...); };
template <auto F>
constexpr auto without_checkpoints = [](auto... args) { return F(lg::LoopOptions{}, args...); };

/// Runs `fn` with no room for any stack.
template <class Fn, class... Args>
auto keeping_nothing(Fn fn, const Args&... args) {
  auto run = lg::prepare(fn, args...);
  run.set_memory_limit(0);
  return run(args...);
}

constexpr auto recurrent = [](const lg::LoopOptions& options, auto w, auto table, auto start, auto ids) {
  auto step = [&](auto t, auto h) { return tanh(matmul(w, h) + gather(table, ids[t])); };
  return sum(lg::for_loop(0, ids.size(), step, start, options));
};

TEST_CASE("run-time extents, a product and a sparse table") {
  const Matrix w = wave(Matrix(4, 4), 1, 0.8);
  const Matrix table = wave(Matrix(50, 4), 2, 0.1);
  const Vector start = wave(Vector(4), 3);
  const Ids ids{7, 3, 49, 3, 7, 7, 0, 3, 49, 0, 7};
  const auto kept = lg::grad<0, 1, 2>(without_checkpoints<recurrent>);
  const auto [by_w, by_table, by_start] =
      keeping_nothing(lg::grad<0, 1, 2>(with_checkpoints<recurrent>), w, table, start, ids);
  const auto expected = kept(w, table, start, ids);
  static_assert(lg::is_sparse<decltype(by_table)>);
  CHECK(rows_of(by_table) == Ids{0, 3, 7, 49});
  CHECK(digest(by_w) == near(digest(std::get<0>(expected))));
  CHECK(digest(by_table) == near(digest(std::get<1>(expected))));
  CHECK(digest(by_start) == near(digest(std::get<2>(expected))));
  CHECK_THROWS_AS(keeping_nothing(kept, w, table, start, ids), lg::LimitError);
}

TEST_CASE("what scan collects has its gradient too") {
  constexpr auto f = [](auto start, auto xs) {
    return sum(
        std::get<1>(lg::scan([](auto p, auto x) { return std::tuple{p * x, p * x}; }, start, xs, {.checkpoints = 2})));
  };
  CHECK(lg::grad<0, 1>(f)(2.0, Vector{1, 2, 3, 4, 5}) == std::tuple{153, Vector{306, 152, 100, 72, 48}});
}

TEST_CASE("state that shrinks is kept whole") {
  constexpr auto f = [](auto start) {
    auto step = [](auto v) { return slice(v, 1, v.size()) * slice(v, 0, v.size() - 1); };
    return sum(lg::while_loop([](auto v) { return v.size() > 1; }, step, start, {.checkpoints = 2}));
  };
  CHECK(lg::grad(f)(Vector{1, 2, 3, 4}) == Vector{864, 1296, 864, 216});
}

constexpr auto seventh_power = [](auto x) {
  return std::get<1>(lg::while_loop([](auto i, auto) { return i < 6; },
                                    [&](auto i, auto y) { return std::tuple{i + 1, y * x}; }, std::tuple{0, x},
                                    {.checkpoints = 2}));
};

TEST_CASE("higher orders") {
  static_assert(lg::grad(seventh_power)(2.0) == 7 * 64);
  CHECK(lg::grad(lg::grad(seventh_power))(2.0) == 42 * 32);
  CHECK(keeping_nothing(lg::hvp(seventh_power), 2.0, 1.0) == 42 * 32);
}

TEST_CASE("a Jacobian keeps no more than its checkpoints in either mode") {
  constexpr auto f = [](auto x, auto rows) {
    auto y = lg::for_loop(0, 1000, [&](auto, auto z) { return z * x; }, ones_like(x), {.checkpoints = 4});
    return sum(y) * rows;
  };
  auto run = lg::prepare(lg::jacobian(f), Vector{}, Vector{});
  run.set_memory_limit(200);
  CHECK(run(Vector{1, -1}, Vector{1}) == Matrix{{1000, -1000}});
  CHECK(run(Vector{1, -1}, Vector{1, 2, 3}) == Matrix{{1000, -1000}, {2000, -2000}, {3000, -3000}});
}

}  // namespace
