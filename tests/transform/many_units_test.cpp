// A program of many units, which is planned at the end of the file.
#include <utility>

#include "expect.hpp"

namespace {

constexpr int halvings = 7;
constexpr int unit_count = 9;

/// Its slope is 1 / 128.
template <int K>
constexpr auto towards = lg::function([](auto x) {
  for (int step = 0; step < halvings; ++step) x = 0.5 * x + K;
  return x;
});

template <int... Ks>
constexpr auto through_all(auto x, std::integer_sequence<int, Ks...> /*units*/) {
  ((x = towards<Ks + 1>(x) * 128.0), ...);
  return x;
}

constexpr auto gradient = lg::grad<0>([](auto table, auto ids, auto squarings) {
  const auto x = lg::for_loop(0, squarings, [](auto, auto y) { return y * y; }, sum(gather(table, ids)));
  return through_all(x, std::make_integer_sequence<int, unit_count>{});
});

using Table = lg::Tensor<double, 3>;
using Id = lg::Tensor<std::int64_t, 1>;

}  // namespace

TEST_CASE("a program of many units has the results, settings and errors of any other") {
  namespace detail = lg::detail;
  using Body = detail::Unwrapped<std::remove_const_t<decltype(gradient)>>::type;
  using Call = detail::pass::Record<Body, lg::Expr<double, 3>, lg::Expr<std::int64_t, 1>, lg::Expr<std::int64_t>>;
  static_assert(detail::PlannedLate<Call>);

  // Each unit and its factor have the slope 1, which leaves that of x^4.
  constexpr Table table{1, 3, 5};
  constexpr std::int64_t two = 2;
  static_assert(gradient(table, Id{2}, two).values().data()[0] == 500);

  auto run = lg::prepare(gradient, table, Id{2}, two);
  static_assert(lg::is_sparse<decltype(run)::result_type>);
  run.set_threads(2);
  CHECK(run(table, Id{1}, 2).indices()[0] == 1);
  CHECK(run(table, Id{1}, 2).values().data()[0] == 108);
  CHECK_THROWS_AS(run(table, Id{3}, 2), lg::IndexError);

  auto moved = std::move(run);
  moved.set_memory_limit(1000);
  CHECK_THROWS_AS(moved(table, Id{0}, 1000), lg::LimitError);
  CHECK(moved(table, Id{0}, 10).values().data()[0] == 1024);
}
