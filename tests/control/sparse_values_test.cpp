// Sparse values stay sparse through arithmetic, loops and branches. The tables here have more rows than memory could
// hold, wherever the program does not have to return one.
#include "expect.hpp"

namespace {

using Table = lg::Tensor<double, lg::dyn, 2>;
using Rows = lg::IndexedSlices<double, lg::dyn, 2>;
using Batches = lg::Tensor<std::int64_t, lg::dyn, 2>;

constexpr std::int64_t vast = std::int64_t{1} << 40;

constexpr auto loss = [](auto table, auto ids) { return sum(square(gather(table, ids) - 1)) / 2; };

TEST_CASE("arithmetic, reductions and lookups cost the rows alone") {
  const Rows a({3, vast - 1}, {{1, 2}, {3, 4}}, {vast, 2});
  const Rows b({3, 7}, {{1, 0}, {0, 5}}, {vast, 2});
  constexpr auto f = [](auto x, auto y, auto c) {
    auto z = cond(c > 0, [&] { return c * x - y / 0.5; }, [&] { return zeros_like(x); });
    return std::tuple{as_slices(-square(z)), sum(z), norm(x + y), sum(x * y), gather(z, 7), gather(z, 8)};
  };
  auto run = lg::prepare(lg::compile(f), a, b, 0.0);
  const auto [rows, total, length, product, present, absent] = run(a, b, 3.0);
  CHECK(rows == Rows({3, 7, vast - 1}, {{-1, -36}, {0, -100}, {-81, -144}}, {vast, 2}));
  CHECK(total == 18);
  CHECK(length == near(std::sqrt(58.0)));
  CHECK(product == 1);
  CHECK(present == lg::Tensor<double, 2>{0, -10});
  CHECK(absent == lg::Tensor<double, 2>{0, 0});
  CHECK(std::get<0>(run(a, b, -1.0)).indices().size() == 0);
  CHECK_THROWS_AS(run(a, Rows({}, Table(0), {9, 2}), 1.0), lg::ShapeError);
  // An executor for slices still takes a whole table.
  CHECK(std::get<1>(run(filled(Table(9), 1), filled(Table(9), 2), 1.0)) == -54);
}

TEST_CASE("a multiple of a sparse gradient is returned as a tensor, and dense work on it is right") {
  constexpr auto f = [](auto table, auto ids) {
    auto g = lg::grad(loss)(table, ids);
    return std::tuple{2 * g, exp(g) + g, g};
  };
  const auto [twice, mixed, same] = lg::compile(f)(Table{{2, 3}, {0, 0}}, Ids{0, 0});
  static_assert(!lg::is_sparse<decltype(twice)> && lg::is_sparse<decltype(same)>);
  CHECK(twice == Table{{4, 8}, {0, 0}});
  CHECK(mixed(0, 0) == near(std::exp(2.0) + 2));
  CHECK(mixed(1, 1) == 1);
}

TEST_CASE("where hides a singularity beside a sparse value") {
  constexpr auto f = [](auto x, auto rows) { return sum(where(x > 0, rows * sqrt(x) + (sqrt(x) - rows), 0.0)); };
  CHECK(lg::grad(f)(Table{{0, 4}, {0, 1}}, Rows({0}, {{2, 3}}, {2, 2})) == Table{{0, 1}, {0, 0.5}});
}

TEST_CASE("state that starts as zeros stays sparse beside a captured sparse value") {
  constexpr auto f = [](auto rows) {
    return sum(lg::for_loop(0, 2, [&](auto, auto v) { return 0.5 * (v + rows); }, zeros_like(rows)));
  };
  CHECK(lg::compile(f)(Rows({5}, {{1, 3}}, {vast, 2})) == 3);
}

TEST_CASE("a derivative by a sparse value has every row") {
  const lg::IndexedSlices<double, lg::dyn> x({1}, {5.0}, {3});
  constexpr auto f = [](auto v, auto w) { return dot(v, w); };
  CHECK(lg::grad(f)(x, Vector{1, 2, 3}) == Vector{1, 2, 3});
  CHECK(lg::value_and_grad<1>(f)(x, Vector{1, 2, 3}) == std::tuple{10.0, Vector{0, 5, 0}});
}

constexpr auto trained = [](auto rate, auto table, auto batches) {
  auto step = [&](auto k, auto t, auto velocity) {
    auto v = 0.5 * velocity + lg::grad(loss)(t, batches[k]);
    return std::tuple{t - rate * v, v};
  };
  return loss(std::get<0>(lg::for_loop(0, batches.extent(0), step, std::tuple{table, zeros_like(table)})), batches[0]);
};

double trained_plainly(double rate, Table table, const Batches& batches) {
  Table velocity(table.extent(0));
  for (std::int64_t k = 0; k < batches.extent(0); ++k) {
    for (double& v : velocity) v *= 0.5;
    for (int j = 0; j < 4; ++j) velocity(batches(k, j / 2), j % 2) += table(batches(k, j / 2), j % 2) - 1;
    for (std::int64_t j = 0; j < table.size(); ++j) table.data()[j] -= rate * velocity.data()[j];
  }
  double total = 0;
  for (int j = 0; j < 4; ++j) total += std::pow(table(batches(0, j / 2), j % 2) - 1, 2) / 2;
  return total;
}

TEST_CASE("a training loop is differentiated by its rate, and keeps only the rows that it touched") {
  const Table table = wave(Table(20'000), 1);
  const Batches batches{{4, 9}, {9, 9}, {0, 4}, {19'999, 9}, {4, 0}};
  constexpr double step = 1e-6;
  const double slope =
      (trained_plainly(0.2 + step, table, batches) - trained_plainly(0.2 - step, table, batches)) / (2 * step);
  auto run = lg::prepare(lg::value_and_grad(trained), 0.2, table, batches);
  run.set_memory_limit(20'000);
  const auto [value, gradient] = run(0.2, table, batches);
  CHECK(value == near(trained_plainly(0.2, table, batches)));
  CHECK(gradient == near(slope, 1e-7));
  CHECK(std::get<1>(lg::jvp(trained)(0.2, table, batches, 1.0)) == near(slope, 1e-7));
}

TEST_CASE("a sparse direction costs its rows") {
  const Rows table({2}, {{3, 5}}, {vast, 2});
  const Rows direction({2, 6}, {{1, 1}, {10, 0}}, {vast, 2});
  CHECK(lg::jvp(loss)(table, Ids{2, 6}, direction) == std::tuple{11.0, -4.0});
}

TEST_CASE("a row of floats that has spilled is read whole") {
  constexpr auto f = [](auto table, auto ids) {
    return gather(lg::grad([&](auto t) { return sum(gather(t, ids)); })(table), 1);
  };
  CHECK(lg::compile(f)(lg::Tensor<float, lg::dyn>(3), Ids(1000, 1)) == 1000);
}

}  // namespace
