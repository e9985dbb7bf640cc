// The gradient of a table that is only gathered from stays sparse.
#include "expect.hpp"

namespace {

using Slices = lg::IndexedSlices<double, lg::dyn>;

constexpr auto scaled = [](auto table, auto trips) {
  return lg::for_loop(0, trips, [&](auto, auto x) { return x * sum(gather(table, {1, 3})); }, 1.0);
};

TEST_CASE("a captured table") {
  const auto gradient = lg::grad(scaled)(filled(Vector(5), 1), 3);
  static_assert(std::same_as<decltype(gradient), const Slices>);
  CHECK(gradient == Slices({1, 3}, {12, 12}, 5));
}

TEST_CASE("no trips give no rows") { CHECK(lg::grad(scaled)(filled(Vector(5), 1), 0) == Slices(Ids{}, Vector{}, 5)); }

TEST_CASE("nested loops") {
  constexpr auto f = [](auto table) {
    auto inner = [&](auto, auto y) { return y + sum(gather(table, {1, 2})); };
    return lg::for_loop(0, 2, [&](auto, auto y) { return lg::for_loop(0, 3, inner, y); }, 0.0);
  };
  CHECK(lg::grad(f)(filled(Vector(4), 1)) == Slices({1, 2}, {6, 6}, 4));
}

TEST_CASE("a table that is carried as state") {
  constexpr auto f = [](auto table) {
    auto step = [](auto, auto x, auto carried) { return std::tuple{x * sum(gather(carried, {1, 3})), carried}; };
    return std::get<0>(lg::for_loop(0, 3, step, std::tuple{1.0, table}));
  };
  CHECK(lg::grad(f)(filled(Vector(5), 1)) == Slices({1, 3}, {12, 12}, 5));
}

TEST_CASE("a dense use makes it dense") {
  constexpr auto f = [](auto table) { return sum(square(gather(table, 1))) + sum(square(table)); };
  CHECK(lg::grad(f)(filled(Matrix(3, 5), 1)) == Matrix{{2, 2, 2, 2, 2}, {4, 4, 4, 4, 4}, {2, 2, 2, 2, 2}});
}

TEST_CASE("repeated rows are summed") {
  constexpr auto f = [](auto table) { return gather(table, {0, 0}); };
  CHECK(lg::vjp(f)(Vector(3), Vector{0.25, 0.5}) == Slices({0}, {0.75}, 3));
  CHECK(lg::vjp(f)(Vector(3), Vector{0.2, 0.3}) == Slices({0}, {0.5}, 3));
}

TEST_CASE("a gather from computed state is dense") {
  constexpr auto f = [](auto start) {
    return gather(lg::for_loop(0, 2, [](auto, auto x) { return x * x; }, start), 0);
  };
  CHECK(lg::grad(f)(Vector{2}) == Vector{32});
}

TEST_CASE("only the branch that runs has rows") {
  constexpr auto f = [](auto table, auto p) {
    return lg::cond(p, [&] { return sum(gather(table, {1, 2})); }, [] { return 0.0; });
  };
  const lg::Tensor<double, lg::dyn, 2> table(4);
  CHECK(lg::grad(f)(table, true) == lg::IndexedSlices<double, lg::dyn, 2>({1, 2}, {{1, 1}, {1, 1}}, 4));
  CHECK(rows_of(lg::grad(f)(table, false)).empty());
}

TEST_CASE("the later of two writes wins") {
  constexpr auto f = [](auto a, auto b) { return sum(update(update(lg::zeros<double, 2>(), 0, a), 0, b)); };
  CHECK(lg::grad<0, 1>(f)(3.0, 4.0) == std::tuple{0, 1});
}

TEST_CASE("scan and branches within it stay sparse") {
  constexpr auto f = [](auto table, auto ids) {
    auto step = [&](auto x, auto id) {
      auto next = lg::cond(id % 2 == 1, [&] { return x * gather(table, id); }, [&] { return x; });
      return std::tuple{next, next};
    };
    return sum(std::get<1>(lg::scan(step, 1.0, ids)));
  };
  // 2 t1 + t1 t3
  CHECK(lg::grad(f)(Vector{9, 2, 9, 5}, Ids{1, 2, 3}) == Slices({1, 3}, {7, 2}, 4));
}

TEST_CASE("a table of 2^40 rows costs only the rows that are read") {
  const std::array<double, 2> first_rows{2, 3};
  const lg::TensorView<const double, lg::dyn> table(first_rows.data(), std::int64_t{1} << 40);
  constexpr auto f = [](auto rows) {
    return lg::for_loop(0, 2, [&](auto i, auto x) { return x * gather(rows, i); }, 1.0);
  };
  CHECK(lg::grad(f)(table) == Slices({0, 1}, {3, 2}, std::int64_t{1} << 40));
}

}  // namespace
