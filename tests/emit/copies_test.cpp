// The statements that move rows and blocks with kernels of their own, beside plain loops.
#include "expect.hpp"

namespace {

template <class Op, class F, class... Args>
constexpr bool uses = contains<Op, typename lg::Program<F, Args...>::Kernels>;

constexpr auto pushed = lg::compile([](auto x, auto from, auto to) {
  auto d = gather(x, from) - gather(x, to);
  return x + segment_sum(d * lg::expand_dims<1>(sqrt(lg::sum<1>(d * d))), to, x.extent(0));
});

template <class T, std::size_t Length>
using Rows = lg::Tensor<T, lg::dyn, Length>;

TEST_CASE_TEMPLATE("short rows are gathered and scattered", Table, Rows<float, 3>, Rows<float, 2>, Rows<double, 4>) {
  static_assert(LOOPGRAD_HAS_XSIMD == 0 || uses<lg::op::ScatterRows, decltype(pushed), Table, Ids, Ids>);
  constexpr int rows = 9;
  Table x(rows);
  for (std::int64_t k = 0; k < std::ssize(x); ++k) x.data()[k] = static_cast<float>(k % 7) - 2;
  const std::int64_t length = x.extent(1);
  for (const int count : {0, 3, 4, 131, 1500}) {
    Ids from(count);
    Ids to(count);
    std::vector<double> expected(x.begin(), x.end());
    for (int e = 0; e < count; ++e) {
      from[e] = e * e % 23 % rows;
      to[e] = e % 5 == 0 ? rows - 1 : e % 2;
      const auto d = [&](int i) { return x(from[e], i) - x(to[e], i); };
      double squares = 0;
      for (int i = 0; i < length; ++i) squares += d(i) * d(i);
      for (int i = 0; i < length; ++i) expected[(to[e] * length) + i] += d(i) * std::sqrt(squares);
    }
    const Table found = pushed(x, from, to);
    for (std::int64_t k = 0; k < std::ssize(x); ++k) CHECK(found.data()[k] == near(expected[k], 1e-4));
  }
  for (int place = 0; place < 6; ++place)
    for (const int outside : {-1, rows}) {
      Ids bad(6);
      bad[place] = outside;
      CHECK_THROWS_AS(pushed(x, bad, Ids(6)), lg::IndexError);
      CHECK_THROWS_AS(pushed(x, Ids(6), bad), lg::IndexError);
    }
  CHECK_THROWS_AS(pushed(Table(0), Ids(8), Ids(8)), lg::IndexError);
}

static_assert(LOOPGRAD_HAS_XSIMD == 0 || uses<lg::op::GatherRows, decltype(pushed), Rows<float, 3>, Ids, Ids>);
static_assert(pushed(Rows<float, 2>{{3, 5}, {0, 1}}, Ids{0, 0}, Ids{1, 0}) == Rows<float, 2>{{3, 5}, {15, 21}});

TEST_CASE("all of a row may be added to one cell") {
  constexpr auto slopes = lg::grad([](auto x, auto ids, auto weights) {
    const auto add = [&](auto k, auto total) { return total + sum(lg::slice<1, 2>(x[ids[k]]) * weights[k]); };
    return sum(x) + lg::for_loop(0, ids.size(), add, 0.0);
  });
  const Rows<double, 3> weights{{1, 2, 3}, {10, 20, 30}, {100, 200, 300}};
  CHECK(slopes(Rows<double, 2>(2), Ids{1, 0, 1}, weights) == Rows<double, 2>{{1, 61}, {1, 607}});
}

TEST_CASE("a block goes into zeros, whatever an earlier call left around it") {
  using Cube = lg::Tensor<double, lg::dyn, lg::dyn, lg::dyn>;
  constexpr auto gradient = lg::grad([](auto x, auto begin, auto end) {
    return sum(square(lg::slice<2>(lg::slice<0>(x, begin, end), 1, end + 1))) / 2;
  });
  static_assert(uses<lg::op::ClearAround, decltype(gradient), Cube, int, int>);
  const Cube x = wave(Cube(4, 2, 6), 1);
  auto executor = lg::prepare(gradient, x, 0, 4);
  for (const auto& [begin, end] : {std::pair{0, 4}, {0, 4}, {1, 3}, {3, 4}, {2, 2}, {0, 0}, {0, 1}}) {
    Cube expected(4, 2, 6);
    for (int i = begin; i < end; ++i)
      for (int j = 0; j < 2; ++j)
        for (int k = 1; k <= end; ++k) expected(i, j, k) = x(i, j, k);
    CHECK(executor(x, begin, end) == expected);
  }
}

TEST_CASE("a stack that outgrows the cache holds every state") {
  constexpr int steps = 130;
  constexpr auto gradient = lg::grad([](auto rate, auto x) {
    return sum(lg::for_loop(0, steps, [&](auto, auto y) { return rate[0] * lg::reverse<0>(y); }, x));
  });
  const Vector x = wave(Vector(10'001), 1);
  double total = 0;
  for (const double element : x) total += element;
  CHECK(lg::to_dense(gradient(Vector{1}, x))[0] == near(steps * total, 1e-9));
}

}  // namespace
