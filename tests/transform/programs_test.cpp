// Whole programs, against values from JAX and SciPy.
#include "expect.hpp"

namespace {

template <std::size_t Width>
constexpr auto recurrent_loss = [](auto table, auto w, auto ids) {
  auto step = [&](auto t, auto h, auto total) {
    auto next = tanh(matmul(w, h) + gather(table, ids[t]));
    return std::tuple{next, total + dot(next, next)};
  };
  if constexpr (Width == lg::dyn)
    return std::get<1>(lg::for_loop(0, ids.size(), step, std::tuple{lg::zeros<double, lg::dyn>(table.extent(1)), 0.0}));
  else
    return std::get<1>(lg::for_loop(0, ids.size(), step, std::tuple{lg::zeros<double, Width>(), 0.0}));
};

template <class F, class Table, class Weights>
void check_recurrent_loss(F loss, const Table& table, const Weights& w) {
  Ids ids;
  for (int t = 0; t < 30; ++t) ids.push_back(t * t % 50);
  const auto [value, by_table, by_w] = lg::value_and_grad<0, 1>(loss)(wave(table, 1), wave(w, 2, 0.3), ids);
  static_assert(lg::is_sparse<decltype(by_table)>);
  CHECK(value == near(92.0000874306576));
  CHECK(digest(by_table) == near(2.91246930593932));
  CHECK(digest(by_w) == near(1.97253984790217));
}

TEST_CASE("a recurrent network over a table") {
  check_recurrent_loss(recurrent_loss<8>, lg::Tensor<double, lg::dyn, 8>(50), lg::Tensor<double, 8, 8>());
  check_recurrent_loss(recurrent_loss<lg::dyn>, Matrix(50, 8), Matrix(8, 8));
}

constexpr auto soft_dtw = [](auto a, auto b) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  auto fill_row = [&](auto i, auto rows) {
    auto fill_cell = [&](auto j, auto r) {
      auto best = -logaddexp(logaddexp(-r[i][j], -r[i][j + 1]), -r[i + 1][j]);
      return update(r, i + 1, j + 1, square(a[i] - b[j]) + best);
    };
    return lg::for_loop(0, b.size(), fill_cell, rows);
  };
  auto start = update(lg::full<double, lg::dyn, lg::dyn>(infinity, a.size() + 1, b.size() + 1), 0, 0, 0.0);
  return lg::for_loop(0, a.size(), fill_row, start)[a.size()][b.size()];
};

TEST_CASE("soft dynamic time warping fills its table in place") {
  const auto [value, by_a, by_b] = lg::value_and_grad<0, 1>(soft_dtw)(wave(Vector(9), 1), wave(Vector(12), 2));
  CHECK(value == near(-4.54759108623338));
  CHECK(digest(by_a) == near(0.252841089902675));
  CHECK(digest(by_b) == near(-0.264199710347848));
}

constexpr auto pendulum = [](auto g, auto c) {
  constexpr double h = 0.001;
  auto force = [&](auto q, auto w) { return -g * sin(q) - c * w; };
  auto step = [&](auto t, auto q, auto w) {
    auto a1 = force(q, w);
    auto w2 = w + h / 2 * a1;
    auto a2 = force(q + h / 2 * w, w2);
    auto w3 = w + h / 2 * a2;
    auto a3 = force(q + h / 2 * w2, w3);
    auto w4 = w + h * a3;
    auto a4 = force(q + h * w3, w4);
    return std::tuple{t + h, q + h / 6 * (w + 2 * w2 + 2 * w3 + w4), w + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)};
  };
  auto [t, q, w] = lg::while_loop([](auto time, auto, auto) { return time < 100; }, step, std::tuple{0.0, 1.0, 0.0});
  return q * q + w * w;
};

TEST_CASE("a pendulum over 100,000 steps") {
  const auto [value, by_g, by_c] = lg::value_and_grad<0, 1>(pendulum)(9.81, 0.01);
  CHECK(value == near(1.03908369892, 1e-9));
  CHECK(by_g == near(-38.2905135508, 1e-9));
  CHECK(by_c == near(-1394.57140969, 1e-9));
}

}  // namespace
