// Errors in the middle of a call, and the limit on what loops keep. LOOPGRAD_LONG_TESTS adds those that need 5 GB.
#include <string>
#include <tuple>

#include "expect.hpp"

namespace {

/// Every kind of error can interrupt either loop, with rows accumulated and products pending.
constexpr auto fragile = [](auto table, auto w, auto ids, auto divisors, auto most) {
  auto step = [&](auto t, auto h) { return matmul(w, h) + gather(table, ids[t]) * (6 / divisors[t]); };
  return sum(lg::for_loop(0, ids.size(), step, lg::zeros<double, lg::dyn>(w.extent(0)), {.max_iterations = most}));
};

TEST_CASE("an executor works again after each kind of error") {
  const Matrix table{{1, 2}, {3, 4}, {5, 6}};
  const Matrix w{{2, 0}, {0, 3}};
  const Ids ids{2, 0};
  const Ids divisors{6, 3};
  auto run = lg::prepare(lg::value_and_grad<0, 1>(fragile), table, w, ids, divisors, 9);
  const auto& result = run(table, w, ids, divisors, 9);
  SUBCASE("index") { CHECK_THROWS_AS(run(table, w, Ids{1, 3}, divisors, 9), lg::IndexError); }
  SUBCASE("domain") { CHECK_THROWS_AS(run(table, w, Ids{1, 1}, Ids{1, 0}, 9), lg::DomainError); }
  SUBCASE("shape") { CHECK_THROWS_AS(run(Matrix(3, 5), w, ids, divisors, 9), lg::ShapeError); }
  SUBCASE("iterations") { CHECK_THROWS_AS(run(table, w, Ids{1, 1}, divisors, 1), lg::LimitError); }
  SUBCASE("argument") { CHECK_THROWS_AS(run(table, w, ids, divisors, std::int64_t{1} << 40), lg::DomainError); }
  SUBCASE("memory") {
    run.set_memory_limit(8);
    CHECK_THROWS_AS(run(table, w, ids, divisors, 9), lg::LimitError);
    run.set_memory_limit(1000);
  }
  // The earlier result may have been an argument, so it too is as it was.
  for (int call = 0; call < 2; ++call) {
    CHECK(std::get<0>(result) == 34);
    CHECK(rows_of(std::get<1>(result)) == Ids{0, 2});
    CHECK(std::get<1>(result).values() == Matrix{{2, 2}, {2, 3}});
    CHECK(std::get<2>(result) == Matrix{{5, 6}, {5, 6}});
    run(table, w, ids, divisors, 9);
  }
}

TEST_CASE("products that were pending at an error are forgotten") {
  constexpr auto f = [](auto xs, auto ids) {
    auto add = [&](auto t, auto total) { return total + matmul(transpose(xs[ids[t]]), xs[ids[t]]); };
    return lg::for_loop(0, ids.size(), add, lg::zeros<double, lg::dyn, lg::dyn>(xs.extent(2), xs.extent(2)));
  };
  const lg::Tensor<double, lg::dyn, lg::dyn, lg::dyn> xs{{{1, 2}}, {{3, 4}}};
  auto run = lg::prepare(f, xs, Ids{});
  CHECK_THROWS_AS(run(xs, Ids{0, 1, 2}), lg::IndexError);
  CHECK(run(xs, Ids{0}) == Matrix{{1, 2}, {2, 4}});
}

/// Never ends from 0 or below.
constexpr auto until_large = lg::grad([](auto start) {
  return lg::while_loop([](auto x) { return x < 8.0; }, [](auto x) { return x * abs(x); }, start);
});

TEST_CASE("a loop that never ends meets the limit on memory") {
  auto run = lg::prepare(until_large, 0.0);
  run.set_memory_limit(100'000);
  std::string message;
  try {
    run(0.0);
  } catch (const lg::LimitError& error) {
    message = error.what();
  }
  CHECK(message.find("limit of 100000 bytes") != std::string::npos);
  CHECK(message.find("recovery_test.cpp:") != std::string::npos);
  CHECK(run(2.0) == 32);
}

/// x stays 1, and the derivative of each trip is 1 by x and 1 by `a`.
constexpr auto long_product =
    lg::grad([](auto a, auto trips) { return lg::for_loop(0, trips, [&](auto, auto x) { return x * a; }, 1.0); });

TEST_CASE("the limit counts what one call keeps") {
  auto run = lg::prepare(long_product, 1.0, std::int64_t{0});
  CHECK_THROWS_AS(run(1.0, std::int64_t{1} << 30), lg::LimitError);
  CHECK_THROWS_AS(run(1.0, INT64_MAX), lg::LimitError);
  CHECK(run(1.0, 2000) == 2000);
  run.set_memory_limit(1000 * sizeof(double));
  CHECK(run(1.0, 1000) == 1000);
  CHECK(run(1.0, 1000) == 1000);
  CHECK_THROWS_AS(run(1.0, 1001), lg::LimitError);
  CHECK_THROWS_AS(run.set_memory_limit(-1), lg::LimitError);
  run.set_memory_limit(0);
  CHECK(run(1.0, 0) == 0);
}

TEST_CASE("a loop inside a loop counts against the limit") {
  constexpr auto f = lg::grad([](auto a, auto trips) {
    auto inner = [&](auto i, auto x) { return lg::for_loop(0, i, [&](auto, auto y) { return y * a; }, x); };
    return lg::for_loop(0, trips, inner, 1.0);
  });
  auto run = lg::prepare(f, 1.0, 0);
  run.set_memory_limit(10'000);
  CHECK(run(1.0, 20) == 190);
  CHECK_THROWS_AS(run(1.0, 2000), lg::LimitError);
}

#ifdef LOOPGRAD_LONG_TESTS
TEST_CASE("a hundred million trips") { CHECK(long_product(1.0, std::int64_t{100'000'000}) == 1e8); }

TEST_CASE("a loop that never ends meets the default limit") { CHECK_THROWS_AS(until_large(0.0), lg::LimitError); }
#endif

TEST_CASE("temporaries do not count towards the limit") {
  constexpr auto f = [](auto x, auto ids) {
    return sum(gather(x, ids)) +
           lg::for_loop(0, ids.size(), [&](auto i, auto s) { return s + exp(sin(x[ids[i]])); }, 0.0);
  };
  auto run = lg::prepare(lg::value_and_grad(f), Vector{}, Ids{});
  run.set_memory_limit(0);
  CHECK(std::get<1>(run(Vector(4), Ids(1000, 3)))[3] == near(2000));
}

}  // namespace
