// Patterns are written out by hand. Values come from closed forms, differences or the dense Jacobian.
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "sparsity/against_dense.hpp"

namespace {

constexpr auto banded_with_total = [](auto x) {
  const auto n = x.extent(0);
  auto visit = [&](auto i, auto y, auto total) {
    return std::tuple{update(y, i, sqrt(x[i]) + (x[i + 1] * x[i + 1])), total + (3 * x[i])};
  };
  return lg::for_loop(0, n - 1, visit, std::tuple{zeros_like(x), 0.0});
};

TEST_CASE("a loop with updates gives a band, and its total one long row") {
  auto run = lg::prepare(lg::sparse_jacobian(banded_with_total), Vector());
  CHECK(picture(run(Vector{1, 4, 16, 5})) == "xx.. .xx. ..xx .... xxx.");
  check_entries(run(Vector{1, 4, 0.25}), Matrix{{0.5, 8, 0}, {0, 0.25, 0.5}, {0, 0, 0}, {3, 3, 0}});
  CHECK(picture(run(Vector{1})) == ". .");
  CHECK(run(Vector()).rows() == 1);

  const Sparse& large = run(filled(Vector(5000), 4));
  CHECK(large.non_zeros() == 3 * 4999);
  CHECK(run.colours() == 3);
  CHECK(large.values().front() == 0.25);
  CHECK(large.values().back() == 3);
  CHECK(large == lg::sparse_jacobian(banded_with_total)(filled(Vector(5000), 4)));
}

TEST_CASE("an infinite slope stays in its own entry") {
  Vector x = filled(Vector(20), 4);
  x[1] = 0;
  const Matrix found = lg::to_dense(lg::sparse_jacobian(banded_with_total)(x));
  CHECK(found(1, 1) == std::numeric_limits<double>::infinity());
  CHECK(found(1, 2) == 8);
  CHECK(found(20, 1) == 3);
  x[1] = -1;
  CHECK(std::isnan(lg::to_dense(lg::sparse_jacobian(banded_with_total)(x))(1, 1)));
}

TEST_CASE("the pattern follows integers, and covers both sides of a test on floating data") {
  constexpr auto f = [](auto x, auto ids, auto mode) {
    auto by_data = lg::cond(x[0] > 0, [&] { return x[1] * x[1]; }, [&] { return x[mode + 2]; });
    auto by_integer = lg::cond(mode == 0, [&] { return x[0]; }, [&] { return floor(x[1]) * x[2]; });
    return std::tuple{gather(x, ids), mode, by_data, by_integer};
  };
  auto run = lg::prepare(lg::sparse_jacobian(f), Vector(), Ids(), 0);
  Ids ids{3, 0};
  CHECK(picture(run(Vector{1, 2, 3, 4}, ids, 0)) == "...x x... .xx. x...");
  check_entries(run(Vector{-1, 2, 3, 4}, ids, 0), Matrix{{0, 0, 0, 1}, {1, 0, 0, 0}, {0, 0, 1, 0}, {1, 0, 0, 0}});
  CHECK(run.patterns_found() == 1);
  ids[1] = 2;
  CHECK(picture(run(Vector{1, 2, 3, 4}, ids, 0)) == "...x ..x. .xx. x...");
  CHECK(picture(run(Vector{1, 2, 3, 4}, ids, 1)) == "...x ..x. .x.x ..x.");
  CHECK(picture(run(Vector{1, 2, 3, 4}, ids, 7)) == "...x ..x. .x.. ..x.");
  CHECK_THROWS_AS(run(Vector{-1, 2, 3, 4}, ids, 7), lg::IndexError);
  CHECK_THROWS_AS(run(Vector{1, 2, 3, 4}, Ids{4}, 0), lg::IndexError);
  CHECK(picture(run(Vector{1, 2, 3, 4}, ids, 7)) == "...x ..x. .x.. ..x.");
}

TEST_CASE("an index or a trip count from floating data gives a new pattern on each call") {
  constexpr auto f = [](auto at, auto x) {
    auto goes_on = [&](auto t, auto /*y*/) { return t < at; };
    auto spread = [](auto t, auto y) { return std::tuple{t + 1, y * concat(slice(y, 1, 4), slice(y, 3, 4))}; };
    return std::tuple{x[lg::cast<int>(at)], std::get<1>(lg::while_loop(goes_on, spread, std::tuple{0.0, x}))[0]};
  };
  const Vector x{2, 3, 5, 7};
  auto run = lg::prepare(lg::sparse_jacobian<1>(f), 0.0, x);
  CHECK(picture(run(0.5, x)) == "x... xx..");
  CHECK(picture(run(1.5, x)) == ".x.. xxx.");
  check_entries(run(1.5, x), Matrix{{0, 1, 0, 0}, {45, 60, 18, 0}});
  CHECK(run.patterns_found() == 3);
}

#ifdef LOOPGRAD_LONG_TESTS

TEST_CASE("products, solves and fixed points") {
  constexpr auto f = [](auto x) {
    constexpr lg::Tensor<double, 2, 4> picks{{0, 2, 0, 0}, {0.5, 0, 0, 1}};
    auto root = lg::fixed_point([&](auto y) { return 0.5 * cos(y + x); }, x);
    auto system = (3 * lg::eye<double, 2>()) + x[0];
    return concat(matmul(picks, x), root, solve(system, slice<2, 4>(x)));
  };
  using Four = lg::Tensor<double, 4>;
  const Vector x{0.2, 0.3, 0.5, 0.7};
  const Sparse found = lg::sparse_jacobian(f)(Four(x));
  CHECK(picture(found) == ".x.. x..x x... .x.. ..x. ...x x.xx x.xx");
  check_differences(found, x, [&](const Vector& at) { return lg::compile(f)(Four(at)); });
}

TEST_CASE("a group is flattened, in its own precision") {
  constexpr auto f = [](auto group) {
    auto [scale, count, table] = group;
    return scale * lg::cast<float>(count) * sum<0>(transpose(table));
  };
  const lg::SparseMatrix<float> found =
      lg::sparse_jacobian(f)(std::tuple{2.0F, 3, lg::Tensor<float, 2, 2>{{1, 2}, {3, 4}}});
  CHECK(lg::to_dense(found) == lg::Tensor<float, lg::dyn, lg::dyn>{{9, 6, 6, 0, 0}, {21, 0, 0, 6, 6}});
  CHECK(found.non_zeros() == 6);
}

#endif

struct Doubled {
  static constexpr auto results(auto a) { return zeros_like(a); }
  static void value(lg::TensorView<const double, 2> a, lg::TensorView<double, 2> twice) {
    for (int k = 0; k < 2; ++k) twice[k] = 2 * a[k];
  }
};

TEST_CASE("a unit is seen through, outside code is not, and a sort is followed") {
  constexpr auto f = [](auto x) {
    constexpr auto twice = [](auto a) { return lg::external<Doubled>(a); };
    constexpr auto doubled = lg::custom_gradient(
        twice, [](auto /*a*/, auto /*y*/, auto dy) { return lg::external<Doubled>(dy); },
        [](auto /*a*/, auto /*y*/, auto da) { return lg::external<Doubled>(da); });
    constexpr auto unit = lg::function([](auto a) { return a * lg::stop_gradient(sum(a)); });
    return std::tuple{unit(x), doubled(slice<0, 2>(x)), lg::sort(x)};
  };
  auto run = lg::prepare(lg::sparse_jacobian(f), Vector());
  CHECK(picture(run(Vector{1, 3, 2})) == "x.. .x. ..x xx. xx. x.. ..x .x.");
  check_entries(run(Vector{3, 1, 2}),
                Matrix{{6, 0, 0}, {0, 6, 0}, {0, 0, 6}, {2, 0, 0}, {0, 2, 0}, {0, 1, 0}, {0, 0, 1}, {1, 0, 0}});
}

TEST_CASE("a full pattern is found, unless it is too large") {
  constexpr auto f = [](auto x, auto is_running) {
    return lg::cond(is_running, [&] { return cumsum(x); }, [&] { return x * sum(x); });
  };
  auto run = lg::prepare(lg::sparse_jacobian(f), Vector(), true);
  const Vector x = wave(Vector(150), 1);
  for (const bool is_running : {false, true}) {
    CHECK(run(x, is_running).non_zeros() == (is_running ? 150 * 151 / 2 : 150 * 150));
    Matrix expected(150, 150);
    const double total = std::accumulate(x.begin(), x.end(), 0.0);
    for (int i = 0; i < 150; ++i)
      for (int j = 0; j < 150; ++j) expected(i, j) = is_running ? (j <= i ? 1 : 0) : x[i] + (i == j ? total : 0);
    check_entries(run(x, is_running), expected);
    CHECK_THROWS_AS(run(Vector(50'000), is_running), lg::LimitError);
  }
  run.set_memory_limit(100'000);
  CHECK_THROWS_AS(run(x, true), lg::LimitError);
}

}  // namespace
