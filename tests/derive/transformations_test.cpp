// vjp, jvp, vmap and with_aux, and named groups through all of them.
#include "expect.hpp"

namespace {

using Slices = lg::IndexedSlices<double, lg::dyn>;

template <class Table, class Scale>
struct Model {
  Table table;
  Scale scale;
};

template <class Count, class Total>
struct Tally {
  Count count;
  Total total;
};

TEST_CASE("a group's gradient is that group, with sparse members") {
  constexpr auto loss = [](auto model, auto ids) {
    auto step = [&](auto t, auto x) { return x * model.scale + gather(model.table, ids[t]); };
    auto x = lg::for_loop(0, ids.size(), step, 0.0);
    return lg::with_aux(x, ids.size(), model.table * 2);
  };
  const Model<Vector, double> model{{1, 2, 3, 4}, 10};
  const auto [values, gradient] = lg::value_and_grad(loss)(model, Ids{3, 0, 3});
  static_assert(std::same_as<decltype(gradient), const Model<Slices, double>>);
  CHECK(values == std::tuple{414, 3, Vector{2, 4, 6, 8}});
  CHECK(gradient.table == Slices({0, 3}, {10, 101}, 4));
  CHECK(gradient.scale == 81);
}

TEST_CASE("groups as loop state, with a member that comes back as it went") {
  constexpr auto f = [](auto start) {
    auto step = [](auto i, auto model, auto tally) {
      tally.count += 1;
      tally.total += model.scale * gather(model.table, i);
      model.scale *= 2;
      return std::tuple{model, tally};
    };
    auto tally = std::get<1>(lg::for_loop(1, 3, step, std::tuple{start, Tally<int, double>{0, 0.0}}));
    return tally.total / tally.count;
  };
  const auto [value, gradient] = lg::value_and_grad(f)(Model<Vector, double>{{1, 2, 3, 4}, 10});
  CHECK(value == 40);
  CHECK(gradient.table == Slices({1, 2}, {5, 10}, 4));
  CHECK(gradient.scale == 4);
}

TEST_CASE("a group is the whole state, and is trained in the loop") {
  constexpr auto train = [](auto start) {
    auto loss = [](auto model) { return square(gather(model.table, 1)) + square(model.scale); };
    auto step = [&](auto, auto model) {
      auto slope = lg::grad(loss)(model);
      return decltype(model){model.table - 0.25 * slope.table, model.scale - 0.25 * slope.scale};
    };
    return lg::for_loop(0, 2, step, start);
  };
  const Model<Vector, double> start{{4, 8}, 16};
  const auto [trained, tangent] = lg::jvp(train)(start, Model<Vector, double>{{1, 1}, 2});
  CHECK(trained.table == Vector{4, 2});
  CHECK(trained.scale == 4);
  CHECK(tangent.table == Vector{1, 0.25});
  CHECK(tangent.scale == 0.5);
}

TEST_CASE("an integer member gets zero") {
  constexpr auto f = [](auto tally) { return tally.total * tally.count; };
  const auto gradient = lg::grad(f)(Tally<int, float>{3, 2});
  CHECK(gradient.count == 0);
  CHECK(gradient.total == 3);
}

TEST_CASE("scan over a group collects a group") {
  constexpr auto f = [](auto rows) {
    auto step = [](auto total, auto row) {
      auto next = total + sum(row.table) * row.scale;
      return std::tuple{next, Tally<decltype(next), decltype(row.table)>{next, row.table * total}};
    };
    return std::get<1>(lg::scan(step, 1.0, rows));
  };
  const Model<Matrix, Vector> rows{{{1, 2}, {3, 4}}, {10, 100}};
  const auto ys = lg::compile(f)(rows);
  CHECK(ys.count == Vector{31, 731});
  CHECK(ys.total == Matrix{{1, 2}, {93, 124}});
  const auto gradient = lg::vjp(f)(rows, Tally<Vector, Matrix>{{0, 1}, {{0, 0}, {1, 0}}});
  CHECK(gradient.table == Matrix{{40, 40}, {131, 100}});
  CHECK(gradient.scale == Vector{12, 7});
  CHECK_THROWS_AS(lg::compile(f)(Model<Matrix, Vector>{rows.table, {1}}), lg::ShapeError);
}

TEST_CASE("dy may hold slices") {
  constexpr auto f = [](auto x) { return lg::for_loop(0, 2, [&](auto, auto y) { return y * x; }, x); };
  CHECK(lg::vjp(f)(Vector{1, 2, 3}, Slices({2}, {10}, 3)) == Vector{0, 0, 270});
  CHECK_THROWS_AS(lg::vjp(f)(Vector{1, 2, 3}, Slices({2}, {10}, 4)), lg::ShapeError);
  constexpr auto slope = lg::grad([](auto table) { return pow(gather(table, 1), 3); });
  CHECK(lg::vjp(slope)(Vector{1, 2, 3}, slope(Vector{1, 2, 3})) == Slices({1}, {144}, 3));
}

TEST_CASE("a tangent or seed of the wrong extent throws") {
  constexpr auto f = [](auto x) { return x * x; };
  CHECK(lg::jvp(f)(Vector{1, 2}, Vector{1, 3}) == std::tuple{Vector{1, 4}, Vector{2, 12}});
  CHECK_THROWS_AS(lg::jvp(f)(Vector{1, 2}, Vector{1}), lg::ShapeError);
  CHECK_THROWS_AS(lg::vjp(f)(Vector{1, 2}, Vector{1}), lg::ShapeError);
}

constexpr auto power_past = [](auto x, auto bound) {
  return lg::while_loop([&](auto y) { return y < bound; }, [&](auto y) { return y * x; }, x);
};

TEST_CASE("vmap gives each row its own number of trips") {
  CHECK(lg::vmap(lg::value_and_grad(power_past))(Vector{2, 3, 10}, 8.0) ==
        std::tuple{Vector{8, 9, 10}, Vector{12, 6, 1}});
  const auto both = lg::vmap<0, 1>(power_past);
  CHECK(both(Vector{2, 2}, Vector{3, 5}) == Vector{4, 8});
  CHECK(both(Vector{}, Vector{}) == Vector{});
  CHECK_THROWS_AS(both(Vector{2, 2}, Vector{3}), lg::ShapeError);
}

TEST_CASE("vmap nests, and a shared table stays sparse") {
  constexpr auto loss = [](auto table, auto ids) {
    auto look_up = [](auto rows, auto id) { return square(gather(rows, id)); };
    return sum(lg::vmap<1>(lg::vmap<1>(look_up))(table, ids));
  };
  const lg::Tensor<std::int64_t, lg::dyn, 2> ids{{3, 1}, {1, 1}};
  CHECK(lg::grad(loss)(Vector{1, 2, 3, 4}, ids) == Slices({1, 3}, {12, 8}, 4));
}

TEST_CASE("rows whose extent is computed must agree") {
  constexpr auto prefixes = lg::vmap<1>([](auto x, auto length) { return square(slice(x, 0, length)); });
  const Vector x{1, 2, 3};
  CHECK(prefixes(x, Ids{2, 2}) == Matrix{{1, 4}, {1, 4}});
  CHECK_THROWS_AS(prefixes(x, Ids{2, 3}), lg::ShapeError);
  CHECK(lg::vjp(prefixes)(x, Ids{2, 2}, Matrix{{1, 0}, {1, 1}}) == Vector{4, 4, 0});
}

TEST_CASE("scatter_add and segment_sum in a loop") {
  constexpr auto f = [](auto start, auto from, auto to) {
    auto spread = [&](auto, auto x) { return scatter_add(x, to, square(gather(x, from))); };
    auto pass = [&](auto, auto x) { return segment_sum(gather(x, from), to, x.size()); };
    return sum(lg::for_loop(0, 1, pass, lg::for_loop(0, 2, spread, start)));
  };
  // Edges 0 → 1, 1 → 2 and 0 → 2. The sum is 2 x0 + (x1 + 2 x0²).
  const Ids from{0, 1, 0};
  const Ids to{1, 2, 2};
  CHECK(lg::value_and_grad(f)(Vector{3, 5, 7}, from, to) == std::tuple{29, Vector{14, 1, 0}});
  CHECK(lg::hvp(f)(Vector{3, 5, 7}, from, to, Vector{1, 1, 1}) == Vector{4, 0, 0});
}

}  // namespace
