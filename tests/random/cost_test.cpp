// Reading or writing one element costs one element, however it is spelled.
#include "random/cost.hpp"

#include <string>
#include <tuple>

#include "expect.hpp"

namespace {

using Cube = lg::Tensor<double, lg::dyn, lg::dyn, lg::dyn>;

/// `call` takes a table. Each axis in turn is the long one.
template <class Table, class Call>
void check_each_axis(const std::string& what, Call call) {
  constexpr std::int64_t length = 200;
  for (std::size_t axis = 0; axis < Table::rank; ++axis) {
    const auto table = [&](std::int64_t extent) {
      typename Table::shape_type shape;
      shape.fill(3);
      shape[axis] = extent;
      return wave(Table::with_shape(shape), 1);
    };
    check_grows_tenfold(what + " along axis " + std::to_string(axis), call(table(length)), call(table(10 * length)));
  }
}

template <class Table, class F>
void check_gradient_is_linear(F f) {
  check_each_axis<Table>("grad", [&](const Table& c) { return cost_of(lg::value_and_grad(f), c); });
}

template <class Table, class F>
void check_all_are_linear(F f) {
  check_each_axis<Table>("the value", [&](const Table& c) { return cost_of(lg::compile(f), c); });
  check_each_axis<Table>("jvp", [&](const Table& c) { return cost_of(lg::jvp(f), c, c); });
  check_gradient_is_linear<Table>(f);
}

/// `cell(i, j, state...)` for each cell that has a neighbour above it and to its left.
constexpr auto over_cells(auto c, auto cell, auto start) {
  auto row = [&](auto i, auto... outer) {
    auto visit = [&](auto j, auto... state) { return cell(i, j, state...); };
    return lg::for_loop(1, c.extent(1), visit, decltype(start){outer...});
  };
  return lg::for_loop(1, c.extent(0), row, start);
}

TEST_CASE("the counters see work and memory that grow with the square") {
  const auto pairs = lg::compile([](auto x) { return sin(outer(x, x)); });
  const Cost small = cost_of(pairs, Vector(50));
  const Cost large = cost_of(pairs, Vector(500));
  CHECK(large.work > 50 * small.work);
  CHECK(large.bytes > 50 * small.bytes);

  const auto copy = [](const Vector& x) { return x; };
  CHECK(cost_of(copy, Vector(100'000)).work >= 100'000);
}

TEST_CASE("an element in a test and again in its branch") {
  check_all_are_linear<Matrix>([](auto c) {
    auto cell = [&](auto i, auto j, auto s) {
      return lg::cond(c[i][j] > 0, [&] { return s + log(c[i][j]); }, [&] { return s; });
    };
    return over_cells(c, cell, c[0][0]);
  });
}

TEST_CASE("the same at rank 3, and in the test and the body of a loop") {
  check_gradient_is_linear<Cube>([](auto c) {
    auto line = [&](auto i, auto j, auto total) {
      auto cell = [&](auto k, auto s) {
        auto shrink = [&] {
          return lg::while_loop([&](auto y) { return y > c[i][j][k]; }, [&](auto y) { return y * c[i][j][k]; }, 1.0,
                                {.stop_after = 1});
        };
        return s + lg::cond(c[i][j][k] > 0, shrink, [&] { return c[i][j][k]; });
      };
      return lg::for_loop(0, c.extent(2), cell, total);
    };
    return over_cells(c, line, c[0][0][0]);
  });
}

TEST_CASE("a table that starts as the costs which its loop reads") {
  check_gradient_is_linear<Matrix>([](auto c) {
    auto cell = [&](auto i, auto j, auto t) { return update(t, i, j, c[i][j] + min(t[i - 1][j], t[i][j - 1])); };
    return sum(over_cells(c, cell, c));
  });
}

TEST_CASE("a table that both branches read and update") {
  check_all_are_linear<Matrix>([](auto c) {
    auto cell = [&](auto i, auto j, auto t) {
      return lg::cond(
          c[i][j] > t[i][j - 1], [&] { return update(t, i, j, c[i][j] * t[i - 1][j - 1]); },
          [&] { return update(t, i, j, sin(t[i - 1][j] + t[i][j - 1])); });
    };
    return sum(over_cells(c, cell, zeros_like(c)));
  });
}

/// `cell(i, table, total)` along a vector. The gradient must also be right, since the old table is read in other ways.
template <class Cell>
void check_reads_old_table(Cell /*cell*/) {
  constexpr auto f = [](auto x) {
    auto [table, total] = lg::for_loop(1, x.size(), Cell{}, std::tuple{x, 0.0});
    return sum(table) + total;
  };
  check_all_are_linear<Vector>(f);
  CHECK(lg::check_gradient(f, wave(Vector(9), 1)));
}

constexpr auto old_element_in_branch = [](auto i, auto t, auto s) {
  auto next = update(t, i, sin(t[i] + s));
  return std::tuple{next, lg::cond(next[i] > 0, [&] { return s + t[i] * t[i - 1]; }, [&] { return s / 2; })};
};

TEST_CASE("the old table, in a branch after its update") {
  check_reads_old_table(old_element_in_branch);
  const auto run = lg::compile(
      [](auto x) { return std::get<1>(lg::for_loop(1, x.size(), old_element_in_branch, std::tuple{x, 0.0})); });
  CHECK(run(Vector{2, 1, 0.5}) == near(2 + (0.5 * std::sin(1.0))));
}

TEST_CASE("the old table, after a branch that updates it") {
  check_reads_old_table([](auto i, auto t, auto s) {
    auto next = lg::cond(t[i] > 0, [&] { return update(t, i, sin(t[i] + s)); }, [&] { return t; });
    return std::tuple{next, s / 2 + t[i - 1] * t[i]};
  });
}

TEST_CASE("the old table, at an index from the new one") {
  check_reads_old_table([](auto i, auto t, auto s) {
    auto next = update(update(t, i, sin(t[i] + s)), i - 1, s);
    return std::tuple{next, s / 2 + t[where(next[i] > 0, i, i - 1)]};
  });
}

TEST_CASE("an element that is written through its row") {
  check_all_are_linear<Cube>([](auto c) {
    auto line = [&](auto i, auto j, auto table) {
      auto cell = [&](auto k, auto t) {
        return update(t, i, j, update(t[i][j], k, sin(c[i][j][k] * t[i][j][k - 1] + t[i - 1][j][k])));
      };
      return lg::for_loop(1, c.extent(2), cell, table);
    };
    return sum(over_cells(c, line, c));
  });
}

TEST_CASE("a sparse state that is returned as a tensor costs the table once, and not in each trip") {
  constexpr auto train = [](auto table, auto steps) {
    auto step = [&](auto k, auto t, auto velocity) {
      auto next = 0.5 * velocity + lg::grad([&](auto y) { return sum(square(gather(y, k % 4))); })(t);
      return std::tuple{t - 0.25 * next, next};
    };
    return lg::for_loop(0, steps, step, std::tuple{table, zeros_like(table)});
  };
  const Matrix table = wave(Matrix(50'000, 2), 1);
  CHECK(cost_of(lg::compile(train), table, 100).work < 2 * cost_of(lg::compile(train), table, 1).work);
  const auto [trained, velocity] = lg::compile(train)(Matrix{{1}, {2}, {4}}, 2);
  CHECK(trained == Matrix{{0.25}, {1}, {4}});
  CHECK(velocity == Matrix{{1}, {4}, {0}});
}

TEST_CASE("two vectors that change places") {
  check_all_are_linear<Vector>([](auto x) {
    auto step = [&](auto i, auto a, auto b) { return std::tuple{update(b, i, sin(a[i - 1] * b[i])), a}; };
    auto [a, b] = lg::for_loop(1, x.size(), step, std::tuple{x, x});
    return dot(a, b);
  });
}

TEST_CASE("three tables that take turns") {
  check_gradient_is_linear<Matrix>([](auto c) {
    auto cell = [&](auto i, auto j, auto a, auto b, auto d) {
      return std::tuple{update(d, i, j, sin(a[i][j - 1] * b[i - 1][j] + d[i][j])), a, b};
    };
    auto [a, b, d] = over_cells(c, cell, std::tuple{c, c, zeros_like(c)});
    return sum(a * b + d);
  });
}

TEST_CASE("two tables that change places in one branch") {
  check_gradient_is_linear<Matrix>([](auto c) {
    auto cell = [&](auto i, auto j, auto a, auto b) {
      return lg::cond(
          c[i][j] > 0, [&] { return std::tuple{update(b, i, j, sin(a[i][j - 1] * b[i][j])), a}; },
          [&] { return std::tuple{a, b}; });
    };
    auto [a, b] = over_cells(c, cell, std::tuple{c, c});
    return sum(a * b);
  });
}

}  // namespace
