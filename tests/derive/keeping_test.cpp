// What a gradient keeps and repeats, read from its program.
#include "expect.hpp"

namespace {

/// How often `Wanted`, an operation or a tree, appears in a tree.
template <class Wanted, class Tree>
constexpr int count = std::same_as<Wanted, Tree> ? 1 : 0;
template <class Wanted, class Op, class... Children>
constexpr int count<Wanted, lg::Node<Op, Children...>> =
    std::same_as<Wanted, lg::Node<Op, Children...>> ? 1 : (count<Wanted, Op> + ... + count<Wanted, Children>);

template <class Wanted, class Tree>
constexpr int count_in_loops = 0;
template <class Wanted, class Op, class... Children>
constexpr int count_in_loops<Wanted, lg::Node<Op, Children...>> =
    std::same_as<Op, lg::op::While> ? count<Wanted, lg::Node<Op, Children...>>
                                    : (0 + ... + count_in_loops<Wanted, Children>);

template <class... Args, class Fn>
constexpr int stacks(Fn /*fn*/) {
  return lg::Program<Fn, Args...>::stacks;
}

TEST_CASE("state is kept only if a derivative reads it") {
  constexpr auto scaled = [](auto v, auto n) { return lg::for_loop(0, n, [&](auto, auto x) { return v * x; }, 1.0); };
  CHECK(stacks<double, int>(lg::grad(scaled)) == 1);
  constexpr auto doubled = [](auto v, auto n) { return lg::for_loop(0, n, [](auto, auto x) { return 2 * x; }, v); };
  CHECK(stacks<double, int>(lg::grad(doubled)) == 0);
  CHECK(stacks<double, int, double>(lg::jvp(scaled)) == 0);
}

TEST_CASE("invariants, constants, the counter, unchanged state and rows of a table are never kept") {
  constexpr auto f = [](auto v, auto a, auto table, auto ids) {
    auto step = [&](auto i, auto x, auto same) {
      return std::tuple{x * exp(a) * 3 * i * same * table[i] * gather(table, ids[i]), same};
    };
    return std::get<0>(lg::for_loop(1, ids.size(), step, std::tuple{v, a}));
  };
  CHECK(stacks<double, double, Vector, Ids>(lg::grad(f)) == 0);
  CHECK(stacks<double, double, Vector, Ids>(lg::grad<1, 2>(f)) == 1);
}

TEST_CASE("what scan collects is not kept again") {
  constexpr auto after = [](auto v, auto xs) {
    return sum(std::get<1>(lg::scan([](auto p, auto x) { return std::tuple{p * x, p * x}; }, v, xs)));
  };
  constexpr auto before = [](auto v, auto xs) {
    return sum(std::get<1>(lg::scan([](auto p, auto x) { return std::tuple{p * x, p}; }, v, xs)));
  };
  constexpr auto carried_along = [](auto v, auto xs) {
    auto [last, ys] = lg::scan([](auto p, auto x) { return std::tuple{p * x, p * x}; }, v, xs);
    return lg::with_aux(last, ys);
  };
  CHECK(stacks<double, Vector>(lg::value_and_grad<1>(after)) == 1);
  CHECK(stacks<double, Vector>(lg::value_and_grad<1>(before)) == 1);
  CHECK(stacks<double, Vector>(lg::value_and_grad<1>(carried_along)) == 1);
}

TEST_CASE("a sum of independent terms, a fixed point and checkpoints keep no stack") {
  constexpr auto terms = [](auto w, auto xs) {
    return lg::for_loop(0, xs.extent(0), [&](auto i, auto y) { return y + sum(tanh(matmul(w, xs[i]))); }, 0.0);
  };
  CHECK(stacks<Matrix, Matrix>(lg::value_and_grad(terms)) == 0);
  constexpr auto settled = [](auto a) { return lg::fixed_point([&](auto x) { return a * cos(x); }, a); };
  CHECK(stacks<double>(lg::grad(settled)) == 0);
  constexpr auto stepped = [](auto rate, auto start) {
    auto step = [&](auto i, auto x) { return lg::cond(i % 2 == 0, [&] { return rate * sin(x); }, [&] { return x; }); };
    return sum(lg::for_loop(0, 1000, step, start, {.checkpoints = 5}));
  };
  CHECK(stacks<Vector, Vector>(lg::grad(stepped)) == 0);
}

template <class Fn, class... Args>
void check_packed_and_deferred() {
  using Kernels = typename lg::Program<Fn, Args...>::Kernels;
  CHECK(count<lg::op::Pack, Kernels> == 2);
  CHECK(count_in_loops<lg::op::Pack, Kernels> == 0);
  CHECK(count<lg::op::DeferMatMul, Kernels> == 1);
}

TEST_CASE("run-time extents that are checked to agree give uniform stacks, and a packed matrix") {
  constexpr auto f = [](auto w, auto table, auto ids) {
    auto step = [&](auto t, auto h) { return tanh(matmul(w, h) + gather(table, ids[t])); };
    return sum(lg::for_loop(0, ids.size(), step, lg::zeros<double, lg::dyn>(table.extent(1))));
  };
  using Fn = decltype(lg::grad<0, 1>(f));
  using Program = lg::Program<Fn, Matrix, Matrix, Ids>;
  CHECK(Program::stacks == 1);  // one number stands for what goes into tanh and what comes out
  CHECK(count<lg::op::GrowStack, Program::Kernels> == 0);
  check_packed_and_deferred<Fn, Matrix, Matrix, Ids>();
  CHECK(std::get<0>(Fn{}(Matrix(1, 2), Matrix(4, 3), Ids{})) == Matrix(1, 2));
  CHECK_THROWS_AS(Fn{}(Matrix(1, 3), Matrix(4, 3), Ids{0}), lg::ShapeError);
  CHECK_THROWS_AS(Fn{}(Matrix(3, 2), Matrix(4, 3), Ids{0}), lg::ShapeError);
}

TEST_CASE("an extent that nothing ties down may still change") {
  constexpr auto f = [](auto w, auto start, auto n) {
    return sum(lg::for_loop(0, n, [&](auto, auto h) { return matmul(w, h); }, start));
  };
  using Fn = decltype(lg::grad<0, 1>(f));
  check_packed_and_deferred<Fn, Matrix, Vector, int>();
  CHECK(Fn{}(Matrix{{1, 2}}, Vector{3, 4}, 1) == std::tuple{Matrix{{3, 4}}, Vector{1, 2}});
  CHECK_THROWS_AS(Fn{}(Matrix{{1, 2}}, Vector{3, 4}, 2), lg::ShapeError);
}

constexpr std::int64_t table_size = 12'345;
using Table = lg::Tensor<double, table_size>;

/// No statement in a loop goes over the whole table.
template <class... Args, class Fn>
void check_in_place(Fn /*fn*/) {
  using Program = lg::Program<Fn, Table, Args...>;
  using WholeTable = lg::Node<lg::op::List, std::integral_constant<std::int64_t, table_size>>;
  CHECK(Program::copies == 0);
  CHECK(count<WholeTable, typename Program::Kernels> > 0);
  CHECK(count_in_loops<WholeTable, typename Program::Kernels> == 0);
}

constexpr auto look_up = [](auto table, auto ids, auto start) {
  auto inner = [&](auto t, auto x) {
    return lg::cond(x > 0, [&] { return x * gather(table, ids[t]); }, [&] { return x + table[t]; });
  };
  return lg::for_loop(0, 2, [&](auto, auto x) { return lg::for_loop(0, ids.size(), inner, x); }, start);
};

TEST_CASE("a table with a dense and a sparse gradient costs its size once") {
  check_in_place<Ids>(lg::grad([](auto table, auto ids) { return look_up(table, ids, 1.0) + sum(square(table)); }));
  check_in_place<Ids>(lg::grad([](auto table, auto ids) { return look_up(table, ids, sum(square(table))); }));
  check_in_place<Ids>(lg::grad([](auto table, auto ids) { return look_up(exp(table), ids, 1.0); }));
}

TEST_CASE("a table under update, a branch and scatter_add is never copied, at two orders") {
  constexpr auto f = [](auto start, auto ids) {
    auto step = [&](auto i, auto table) {
      auto changed = [&] { return update(table, i, table[i] * gather(table, ids[i])); };
      auto next = lg::cond(table[i] > 0, changed, [&] { return table; });
      return scatter_add(next, ids, sin(gather(next, ids)));
    };
    return lg::for_loop(0, ids.size(), step, start)[0];
  };
  check_in_place<Ids>(lg::value_and_grad(f));
  check_in_place<Ids, Table>(lg::hvp(f));
}

TEST_CASE("soft dynamic time warping keeps three numbers a cell") {
  constexpr auto soft_dtw = [](auto a, auto b) {
    auto fill_row = [&](auto i, auto rows) {
      auto fill_cell = [&](auto j, auto r) {
        auto best = -logaddexp(logaddexp(-r[i][j], -r[i][j + 1]), -r[i + 1][j]);
        return update(r, i + 1, j + 1, square(a[i] - b[j]) + best);
      };
      return lg::for_loop(0, b.size(), fill_cell, rows);
    };
    auto start = update(lg::full<double, lg::dyn, lg::dyn>(1e300, a.size() + 1, b.size() + 1), 0, 0, 0.0);
    return lg::for_loop(0, a.size(), fill_row, start)[a.size()][b.size()];
  };
  constexpr auto fn = lg::value_and_grad<0, 1>(soft_dtw);
  CHECK(lg::Program<decltype(fn), Vector, Vector>::copies == 0);
  const Vector a = wave(Vector(100), 1);
  const Vector b = wave(Vector(200), 2);
  auto run = lg::prepare(fn, a, b);
  run.set_memory_limit(3 * sizeof(double) * 101 * 200);
  CHECK(std::isfinite(std::get<0>(run(a, b))));
}

TEST_CASE("the kind of a sum") {
  using lg::Dense, lg::Masked, lg::Slices, lg::Zero;
  const auto row = []<class Old, class... Sums>(Old, Sums...) {
    return std::same_as<
        std::tuple<typename lg::Accumulate<Old, Zero>::type, typename lg::Accumulate<Old, Dense>::type,
                   typename lg::Accumulate<Old, Slices>::type, typename lg::Accumulate<Old, Masked>::type>,
        std::tuple<Sums...>>;
  };
  CHECK(row(Zero{}, Zero{}, Dense{}, Slices{}, Masked{}));
  CHECK(row(Dense{}, Dense{}, Dense{}, Dense{}, Dense{}));
  CHECK(row(Slices{}, Slices{}, Dense{}, Slices{}, Dense{}));
  CHECK(row(Masked{}, Masked{}, Dense{}, Dense{}, Masked{}));
}

}  // namespace
