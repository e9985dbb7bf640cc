// Sums of many floats are within 1e-5 of the sum of magnitudes. The terms are equal, which is when the rounding of a
// running sum adds up: with `count` of them it would be wrong by 1e-4 or more.
#include <string>

#include "expect.hpp"

namespace {

using lg::dyn;
template <std::size_t... Extents>
using Floats = lg::Tensor<float, Extents...>;

#ifdef LOOPGRAD_LONG_SWEEP
constexpr std::int64_t count = 10'000'000;
#else
constexpr std::int64_t count = 200'000;
#endif
constexpr auto term = static_cast<double>(0.1F);
constexpr auto all = static_cast<double>(count);

template <class Result>
double worst_error(const Result& result, double expected) {
  if constexpr (std::is_arithmetic_v<Result>) {
    return std::abs((static_cast<double>(result) / expected) - 1);
  } else {
    const auto dense = lg::to_dense(result);
    REQUIRE(dense.size() > 0);
    double worst = 0;
    for (const float element : dense)
      if (const double error = worst_error(element, expected); !(error <= worst)) worst = error;
    return worst;
  }
}

#define CHECK_SUM(expected, ...) CHECK(worst_error(__VA_ARGS__, expected) < 1e-5)

template <class Tensor>
Tensor terms(Tensor tensor) {
  return filled(std::move(tensor), term);
}

}  // namespace

TEST_CASE("a line is summed accurately, in batches or element by element") {
  const auto x = terms(Floats<dyn>((10 * count) + 3));
  const auto size = static_cast<double>(x.size());
  CHECK_SUM(term, lg::compile([](auto v) { return mean(v); })(x));
  CHECK_SUM(size * term * term, lg::compile([](auto v) { return dot(v, v); })(x));
  CHECK_SUM(size * std::sqrt(term), lg::compile([](auto v) { return sum(sqrt(v)); })(x));
  const std::vector<std::int32_t> ones(count, 1);
  CHECK_SUM(all * term, lg::compile([](auto v) { return sum(lg::cast<float>(v) * 0.1F); })(ones));
}

TEST_CASE("sums along outer axes are accurate") {
  CHECK_SUM(all * term, lg::compile([](auto x) { return lg::sum<0>(x); })(terms(Floats<dyn, 3>(count))));
  CHECK_SUM(all * term, lg::compile([](auto x) { return lg::sum<0>(x); })(terms(Floats<count, 2>())));
  const auto middle = lg::compile([](auto x) { return lg::sum<1>(x); });
  CHECK_SUM(all * term, middle(terms(Floats<dyn, dyn, dyn>(2, count, 1))));
  CHECK_SUM(300 * term, middle(terms(Floats<dyn, dyn, dyn>(2, 300, 150))));
  const auto stretched = lg::compile([](auto x, auto w) { return sum(x * w); });
  CHECK_SUM(3 * all * term * term, stretched(terms(Floats<dyn, 3>(count)), terms(Floats<3>())));
}

TEST_CASE("the gradient of a broadcast is accurate, over axes that are short one by one") {
  const auto slope = lg::grad([](auto b, auto x) { return sum(x * b); });
  const auto x = terms(Floats<dyn, 2, dyn, 2, dyn>(60, 60, 60));
  CHECK_SUM(60 * 60 * 60 * term, slope(Floats<2, 1, 2, 1>(), x));
  CHECK_SUM(60 * 60 * 60 * 2 * term, slope(Floats<2, 1, 1, 1>(), x));
}

TEST_CASE("sums that share a sweep are accurate") {
  constexpr auto moments = [](auto x) { return std::tuple{lg::sum<0>(x), lg::sum<1>(x), sum(x * x)}; };
  static_assert(contains<lg::op::JointSweep, lg::Program<decltype(lg::compile(moments)), Floats<dyn, dyn>>::Kernels>);
  for (const auto& [rows, columns] : {std::pair{count, std::int64_t{3}}, {std::int64_t{1}, (10 * count) + 1}}) {
    const auto [down, across, squares] = lg::compile(moments)(terms(Floats<dyn, dyn>(rows, columns)));
    CHECK_SUM(static_cast<double>(rows) * term, down);
    CHECK_SUM(static_cast<double>(columns) * term, across);
    CHECK_SUM(static_cast<double>(rows * columns) * term * term, squares);
  }
}

TEST_CASE("a deep product is accurate in every layout") {
  const auto plain = lg::compile([](auto a, auto b) { return matmul(a, b); });
  const auto flipped = lg::compile([](auto a, auto b) { return matmul(transpose(a), b); });
  constexpr std::int64_t k = count / 4;
  for (const auto& [m, n] : {std::pair{1, 1}, {1, 3}, {9, 1}, {2, 2}, {7, 9}, {1, 70}, {33, 2}}) {
    const std::string shape = std::to_string(m) + " by " + std::to_string(n);
    CAPTURE(shape);
    const auto b = terms(Floats<dyn, dyn>(k, n));
    CHECK_SUM(k * term * term, plain(terms(Floats<dyn, dyn>(m, k)), b));
    CHECK_SUM(k * term * term, flipped(terms(Floats<dyn, dyn>(k, m)), b));
  }
  const auto packed = lg::compile([](auto w, auto xs) { return lg::vmap([&](auto x) { return matmul(x, w); })(xs); });
  CHECK_SUM(k * term * term, packed(terms(Floats<dyn, 2>(k)), terms(Floats<2, dyn>(k))));
}

TEST_CASE("the gradient of what vmap captures is accurate") {
  const auto xs = terms(Floats<dyn, 2>(count));
  const auto small = lg::grad<0, 1, 2>([](auto a, auto w, auto table, auto rows) {
    return sum(lg::vmap([&](auto x) { return (a * x[0]) + dot(w, x) + (table[0] * x[1]); })(rows));
  });
  const auto [d_a, d_w, d_table] = small(0.0F, Floats<2>(), Floats<dyn>(1), xs);
  CHECK_SUM(all * term, d_a);
  CHECK_SUM(all * term, d_w);
  CHECK_SUM(all * term, d_table);

  const auto layer = lg::grad<0, 1>(
      [](auto w, auto b, auto rows) { return sum(lg::vmap([&](auto x) { return 0.1F * (matmul(w, x) + b); })(rows)); });
  const auto [d_matrix, d_bias] = layer(Floats<dyn, dyn>(3, 2), Floats<dyn>(3), xs);
  CHECK_SUM(all * term * term, d_matrix);
  CHECK_SUM(all * term, d_bias);
}

TEST_CASE("what every trip adds to each whole row of a table is summed accurately") {
  constexpr auto slopes = lg::grad([](auto table, auto xs) {
    const auto over_rows = [&](auto i, auto total) {
      const auto add_row = [&](auto j, auto partial) { return partial + sum(table[j] * xs[i]); };
      return lg::for_loop(0, table.extent(0), add_row, total);
    };
    return lg::for_loop(0, xs.extent(0), over_rows, 0.0F);
  });
  CHECK_SUM(all * term, slopes(Floats<dyn, dyn>(3, 5), terms(Floats<dyn>(count))));
}

TEST_CASE("many repeats of one id are summed accurately") {
  Ids ids(2 * count);
  for (std::size_t k = 0; k < ids.size(); ++k) ids[k] = static_cast<std::int64_t>(k % 2);
  const auto rows = terms(Floats<dyn, 3>(2 * count));
  CHECK_SUM(all * term, lg::compile([](auto x, auto at) { return segment_sum(x, at, 2); })(rows, ids));
  CHECK_SUM(all * term, lg::grad([](auto t, auto at) { return 0.1F * sum(gather(t, at)); })(Floats<dyn, 3>(2), ids));
  CHECK_SUM(all * term, lg::grad([](auto t, auto at) { return 0.1F * sum(gather(exp(t), at)); })(Floats<dyn>(2), ids));
  static constexpr auto histogram = [](auto x, auto at) { return segment_sum(x, at, 2); };
  const auto weights = terms(Floats<dyn>(2 * count));
  CHECK_SUM(all * term, lg::compile(histogram)(weights, ids));
  CHECK_SUM(2 * all * term, lg::grad([](auto x, auto at) { return sum(square(histogram(x, at))); })(weights, ids));
  CHECK_SUM(all * term, lg::IndexedSlices<float, dyn, 3>(ids, rows, 2));
}

TEST_CASE("spilled rows go back to their own places, call after call") {
  constexpr auto add_rows = [](auto table, auto at, auto x) { return scatter_add(table, at, x); };
  auto table = filled(Floats<dyn, dyn>(5, 50), 1);
  Ids ids(1000);
  for (std::size_t k = 0; k < ids.size(); ++k) ids[k] = k % 10 == 0 ? 1 : 4;
  Floats<dyn, dyn> rows(1000, 50);
  for (std::int64_t k = 0; k < rows.size(); ++k) rows.data()[k] = static_cast<float>(k % 50);
  auto executor = lg::prepare(lg::compile(add_rows), table, ids, rows);
  ids.back() = 5;
  CHECK_THROWS_AS(executor(table, ids, rows), lg::IndexError);
  ids.back() = 4;
  constexpr std::int64_t repeats[] = {0, 100, 0, 0, 900};
  for (int call = 0; call < 2; ++call) {
    const auto& sums = executor(table, ids, rows);
    for (std::int64_t k = 0; k < sums.size(); ++k) {
      const std::int64_t expected = 1 + (repeats[k / 50] * (k % 50));
      CHECK(sums.data()[k] == static_cast<float>(expected));
    }
  }
}

TEST_CASE("an addition that a branch throws away is not kept by a spill") {
  const auto odd_trips = lg::compile([](auto n, auto x) {
    const auto step = [&](auto i, auto total) {
      const auto more = lg::for_loop(0, n, [&](auto, auto inner) { return inner + x; }, total);
      return lg::cond(i % 2 == 1, [&] { return more; }, [&] { return total; });
    };
    return lg::for_loop(0, n, step, x * 0);
  });
  CHECK_SUM(150 * 300, odd_trips(300, filled(Floats<dyn>(2), 1)));
}

TEST_CASE("cumsum and its gradient are accurate") {
  const auto running = lg::compile([](auto x) { return cumsum(x); })(terms(Floats<dyn>(count)));
  CHECK_SUM(all * term, running[count - 1]);
  const auto slopes = lg::grad([](auto x) { return 0.1F * sum(lg::cumsum<0>(x)); })(Floats<dyn, dyn>(count / 10, 19));
  CHECK_SUM(all / 10 * term, slopes.data()[0]);
  CHECK_SUM(all / 10 * term, slopes.data()[18]);
}

TEST_CASE("cumsum down the rows of a matrix is accurate in every row") {
  constexpr std::int64_t rows = count / 10;
  const auto running = lg::compile([](auto x) { return lg::cumsum<0>(x); })(terms(Floats<dyn, dyn>(rows, 19)));
  for (const std::int64_t row : {std::int64_t{0}, std::int64_t{63}, std::int64_t{64}, std::int64_t{129}, rows - 1}) {
    CHECK_SUM(static_cast<double>(row + 1) * term, running(row, 0));
    CHECK_SUM(static_cast<double>(row + 1) * term, running(row, 18));
  }
}

TEST_CASE("scatter_add into a vector is accurate with fewer ids than elements, and with more") {
  const auto add = lg::compile([](auto x, auto ids, auto values) { return scatter_add(x, ids, values); });
  constexpr std::int64_t repeats = count / 10;
  for (const std::int64_t size : {std::int64_t{3}, 2 * repeats}) {
    const auto sums = add(filled(Floats<dyn>(size), 2), Ids(repeats), terms(Floats<dyn>(repeats)));
    CHECK_SUM(2 + (all / 10 * term), sums[0]);
    CHECK(sums[size - 1] == 2);
  }
}

TEST_CASE("sums spill in a constant expression") {
  // A running sum stays at 2^24, where adding 1 changes nothing.
  constexpr auto is_near = [](float sum) { return sum > 0x1p24F + 250 && sum <= 0x1p24F + 400; };
  constexpr auto large_then_ones = [] {
    Floats<400, 2> x;
    x.fill(1);
    x.data()[0] = 0x1p24F;
    return x;
  };
  static_assert(is_near(lg::compile([](auto x) { return lg::sum<0>(x)[0]; })(large_then_ones())));
  static_assert(is_near(lg::compile([](auto x) { return sum(x); })(large_then_ones()) - 400));
  constexpr auto segments = [](auto x) { return segment_sum(x, lg::zeros<std::int64_t, 400>(), 1)[0][0]; };
  static_assert(is_near(lg::compile(segments)(large_then_ones())));
  CHECK(is_near(lg::compile(segments)(large_then_ones())));
}
