// When an executor allocates, and what is left when it cannot. Other tests vouch for the values of such programs; here
// each call is compared with an undisturbed one.
#include <tuple>

#include "exec/counted_allocations.hpp"
#include "expect.hpp"

namespace {

/// A sparse gradient, a packed matrix and deferred products.
constexpr auto recurrence = lg::value_and_grad<0, 1>([](auto table, auto w, auto ids) {
  auto step = [&](auto t, auto h) { return tanh(matmul(w, h) + gather(table, ids[t])); };
  return sum(lg::for_loop(0, ids.size(), step, lg::zeros<double, lg::dyn>(w.extent(0))));
});

/// State that grows, in a loop whose length is not known when it starts.
constexpr auto growth = lg::value_and_grad([](auto start, auto size) {
  auto step = [](auto v) { return concat(sin(v), slice(v, 0, 3)); };
  return sum(lg::while_loop([&](auto v) { return v.size() < size; }, step, start));
});

/// Three buffers of different sizes go round.
constexpr auto rotation = lg::compile([](auto a, auto b, auto c, auto trips) {
  auto step = [](auto, auto x, auto y, auto z) { return std::tuple{y, z, 0.5 * x}; };
  return lg::for_loop(0, trips, step, std::tuple{a, b, c});
});

/// Sparse accumulators pass through branches.
constexpr auto lookups = lg::grad<0, 1>([](auto first, auto second, auto ids) {
  auto step = [&](auto t, auto total) {
    return lg::cond(
        t % 8 == 0, [&] { return total + sum(gather(first, ids[t])); },
        [&] { return total * sum(gather(second, ids[t])); });
  };
  return lg::for_loop(0, ids.size(), step, 1.0);
});

constexpr auto checkpointed = lg::grad([](auto start, auto trips) {
  return sum(lg::for_loop(0, trips, [](auto, auto v) { return sin(v); }, start, {.checkpoints = 3}));
});

Ids spread_ids(std::int64_t count) {
  Ids ids;
  for (std::int64_t k = 0; k < count; ++k) ids.push_back(k * 37 % 200);
  return ids;
}

template <class F, class... Args>
void check_warm(F f, const std::tuple<Args...>& larger, const std::tuple<Args...>& smaller) {
  auto run = lg::prepare(f, Args{}...);
  const auto expected = std::apply(f, larger);
  CHECK(allocations_in([&] { std::apply(run, larger); }) > 0);
  for (int call = 2; call < 8; ++call) {
    CAPTURE(call);
    CHECK(allocations_in([&] { std::apply(run, call % 3 == 1 ? smaller : larger); }) == 0);
  }
  CHECK((std::apply(run, larger) == expected));
}

/// Whether the allocation at `position` in `action` was reached.
template <class Action>
bool fails_at(std::int64_t position, Action action) {
  Allocations::failing = Allocations::made + position;
  bool failed = false;
  try {
    action();
  } catch (const std::bad_alloc&) {
    failed = true;
  }
  Allocations::failing = Allocations::never;
  return failed;
}

/// Fails each allocation in turn: of a plain call, and of an executor that has to grow.
template <class F, class... Args>
void check_failures(F f, const std::tuple<Args...>& larger, const std::tuple<Args...>& smaller) {
  const auto expected_larger = std::apply(f, larger);
  const auto expected_smaller = std::apply(f, smaller);
  std::int64_t position = 0;
  for (bool failed = true; failed; ++position) {
    const std::int64_t live = Allocations::live;
    bool is_unharmed = true;
    {
      auto arguments = larger;
      auto run = lg::prepare(f, Args{}...);
      const auto& earlier = std::apply(run, smaller);
      failed = fails_at(position, [&] { std::apply(run, arguments); });
      is_unharmed = (!failed || earlier == expected_smaller) && std::apply(run, arguments) == expected_larger &&
                    std::apply(run, smaller) == expected_smaller;
      failed = fails_at(position, [&] { std::apply(f, arguments); }) || failed;
      is_unharmed = is_unharmed && arguments == larger;
    }
    const std::int64_t leaked = Allocations::live - live;
    CAPTURE(position);
    CHECK(leaked == 0);
    CHECK(is_unharmed);
  }
  CHECK(position > 1);
}

template <class F, class... Args>
void check_allocations(F f, const std::tuple<Args...>& larger, const std::tuple<Args...>& smaller) {
  SUBCASE("only the first call allocates") { check_warm(f, larger, smaller); }
  SUBCASE("any allocation may fail") { check_failures(f, larger, smaller); }
}

TEST_CASE("on static shapes and trip counts, not even the first call allocates") {
  constexpr auto slopes = lg::jacobian([](auto x, auto w) {
    return lg::for_loop(0, 20, [&](auto, auto y) { return y + 0.1 * tanh(matmul(w, y)); }, solve(w, x));
  });
  const auto x = wave(lg::Tensor<double, 24>(), 1);
  auto w = wave(lg::Tensor<double, 24, 24>(), 2, 0.1);
  for (int k = 0; k < 24; ++k) w(k, k) = 1;
  auto run = lg::prepare(slopes, x, w);
  for (int call = 0; call < 3; ++call) CHECK(allocations_in([&] { run(x, w); }) == 0);
}

TEST_CASE("prepare also makes room for units, for products that wait, and for long sums of floats") {
  static constexpr auto recurrent = lg::function([](auto w, auto b, auto xs) {
    const auto step = [&](auto, auto h) { return tanh(matmul(w, h)); };
    return sum(lg::for_loop(0, 200, step, w[0])) +
           sum(square(xs + b)) * sum(lg::vmap([&](auto x) { return exp(dot(x, b)); })(xs));
  });
  const lg::Tensor<float, 20, 20> w;
  const lg::Tensor<float, 150> b;
  const lg::Tensor<float, 200, 150> xs;
  auto run = lg::prepare(lg::grad<0, 1>(recurrent), w, b, xs);
  CHECK(allocations_in([&] { run(w, b, xs); }) == 0);
}

TEST_CASE("a recurrence over gathered rows") {
  check_allocations(recurrence, std::tuple{wave(Matrix(200, 12), 1), wave(Matrix(12, 12), 2, 0.3), spread_ids(70)},
                    std::tuple{wave(Matrix(200, 5), 3), wave(Matrix(5, 5), 4, 0.3), spread_ids(4)});
}

TEST_CASE("state that grows") {
  check_allocations(growth, std::tuple{wave(Vector(5), 1), 30}, std::tuple{wave(Vector(3), 2), 7});
}

TEST_CASE("states that change places") {
  check_allocations(rotation, std::tuple{wave(Vector(2), 1), wave(Vector(50), 2), wave(Vector(9), 3), 4},
                    std::tuple{wave(Vector(1), 4), wave(Vector(3), 5), wave(Vector(2), 6), 2});
}

TEST_CASE("gathers in branches") {
  check_allocations(lookups, std::tuple{wave(Matrix(200, 3), 1), wave(Matrix(200, 3), 2), spread_ids(60)},
                    std::tuple{wave(Matrix(200, 2), 3), wave(Matrix(200, 2), 4), spread_ids(3)});
}

TEST_CASE("checkpoints") {
  check_allocations(checkpointed, std::tuple{wave(Vector(20), 1), 25}, std::tuple{wave(Vector(2), 2), 2});
}

TEST_CASE("results that are fed back allocate nothing") {
  auto run = lg::prepare(rotation, Vector{}, Vector{}, Vector{}, 0);
  const auto& [a, b, c] = run(Vector{8}, Vector{16, 24}, Vector{32, 40, 48}, 3);
  CHECK(allocations_in([&, &a = a, &b = b, &c = c] {
          for (int call = 0; call < 6; ++call) run(a, b, c, 1);
        }) == 0);
  CHECK(a == Vector{1});
  CHECK(b == Vector{2, 3});
  CHECK(c == Vector{4, 5, 6});
}

TEST_CASE("a result that is fed back survives a failed allocation") {
  constexpr auto doubled = lg::compile([](auto a, auto b) { return std::tuple{concat(b, b), concat(a, a)}; });
  int position = 0;
  for (bool failed = true; failed; ++position) {
    auto run = lg::prepare(doubled, Vector{}, Vector{});
    const auto& result = run(Vector{1}, Vector{2, 3});
    failed = fails_at(position, [&] { run(std::get<0>(result), std::get<1>(result)); });
    CHECK(std::get<0>(result) == (failed ? Vector{2, 3, 2, 3} : Vector{1, 1, 1, 1}));
    CHECK(std::get<1>(result) == (failed ? Vector{1, 1} : Vector{2, 3, 2, 3, 2, 3, 2, 3}));
  }
  CHECK(position > 2);
}

TEST_CASE("a call on small static shapes allocates nothing") {
  constexpr auto f = [](auto w, auto x) {
    return sum(lg::for_loop(0, 3, [&](auto, auto h) { return matmul(w, h); }, x));
  };
  const lg::Tensor<double, 2, 2> w{{2, 0}, {0, 3}};
  const lg::Tensor<double, 2> x{1, 1};
  std::tuple<double, lg::Tensor<double, 2, 2>, lg::Tensor<double, 2>> result;
  CHECK(allocations_in([&] { result = lg::value_and_grad<0, 1>(f)(w, x); }) == 0);
  CHECK(result == std::tuple{35, lg::Tensor<double, 2, 2>{{12, 19}, {19, 27}}, lg::Tensor<double, 2>{8, 27}});
}

}  // namespace
