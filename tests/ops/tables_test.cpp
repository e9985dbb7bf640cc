// cummax, take_along, pad, roll, update_slice, searchsorted and interp.
#include <algorithm>

#include "check_operations.hpp"
#include "in_constructs.hpp"

namespace {

using plain::generate;

Real largest_so_far(const plain::Line& line, std::size_t place) {
  return *std::max_element(line.begin(), line.begin() + static_cast<std::ptrdiff_t>(place) + 1);
}

Real interpolated(Real x, const plain::Line& xs, const plain::Line& ys) {
  if (x < xs.front()) return ys.front();
  for (std::size_t k = 1; k < xs.size(); ++k)
    if (x < xs[k]) return ys[k - 1] + ((x - xs[k - 1]) * (ys[k] - ys[k - 1]) / (xs[k] - xs[k - 1]));
  return ys.back();
}

}  // namespace

TEST_CASE_TEMPLATE("pad, roll and update_slice", F, FORMS(DynFloat)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<2, 5>>, std::int64_t>([](auto a, auto k) {
    return std::tuple{lg::pad<1>(a, k, 1), lg::roll<1>(a, 7 - (6 * k)),
                      lg::update_slice<1>(a, k, -lg::slice<0, 2, 1>(a))};
  });
  const auto reference = [](const Arrays& x) -> Arrays {
    const Array& a = x[0];
    const auto k = static_cast<std::int64_t>(x[1].values[0]);
    const std::int64_t n = a.shape[1];
    return {generate({a.shape[0], n + k + 1},
                     [&](const Index& i) { return i[1] < k || i[1] >= n + k ? 0 : a({i[0], i[1] - k}); }),
            generate(a.shape, [&](const Index& i) { return a({i[0], (i[1] + (7 * n) - 7 + (6 * k)) % n}); }),
            generate(a.shape, [&](const Index& i) { return i[1] < k || i[1] >= k + 2 ? a(i) : -a({i[0], i[1] - k}); })};
  };
  for (const Index& shape : F::sizes({{2, 5}, {1, 19}, {0, 7}}))
    for (const int k : {0, 2, 3}) check_operations(traced, reference, {spread(shape, 1), plain::scalar(k)});
  const Array a = spread({2, 5}, 1);
  CHECK_THROWS_AS(traced.run({a, plain::scalar(4)}, {a}, {spread({2, 10}, 1), a, a}), lg::IndexError);
  CHECK_THROWS_AS(traced.run({a, plain::scalar(-1)}, {a}, {spread({2, 6}, 1), a, a}), lg::Error);
}

TEST_CASE_TEMPLATE("cummax and take_along", F, FORMS(StaticDouble)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<2, 4>>, typename F::template Ids<2, 3>>(
      [](auto a, auto ids) { return std::tuple{cummax(a), lg::take_along<1>(a, ids)}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {plain::along(x[0], 1, largest_so_far),
            generate(x[1].shape, [&](const Index& i) { return x[0]({i[0], static_cast<std::int64_t>(x[1](i))}); })};
  };
  const Array a = spread({2, 4}, 1, -2, -1);
  check_operations(traced, reference, {a, {{2, 3}, {3, 0, 3, 1, 2, 0}}});
  const Array beyond = plain::filled({2, 3}, 4);
  CHECK_THROWS_AS(traced.run({a, beyond}, {a}, {a, beyond}), lg::IndexError);
}

TEST_CASE_TEMPLATE("interp is differentiated by the points and by both columns of its table", F, FORMS(DynDouble)) {
  using Column = typename F::template Tensor<4>;
  const auto traced = operations<std::tuple<typename F::template Tensor<9>, Column, Column>>(
      [](auto x, auto xs, auto ys) { return std::tuple{interp(x, xs, ys)}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {generate(x[0].shape, [&](const Index& i) { return interpolated(x[0](i), x[1].values, x[2].values); })};
  };
  for (const Index& n : F::sizes({{9, 4}, {3, 1}, {0, 2}})) {
    const Array knots = generate({n[1]}, [](const Index& i) { return static_cast<Real>(i[0] * (i[0] + 2)) / 8; });
    check_operations(traced, reference, {spread({n[0]}, 1, -0.5, 2.5), knots, spread({n[1]}, 3)});
  }
}

TEST_CASE("interp at its knots, at a step, and at points that are not finite") {
  const auto run = [](double x, const Vector& xs, const Vector& ys = {0.1, 1.1, 5, 3}) {
    return lg::value_and_grad([](auto point, auto knots, auto values) { return interp(point, knots, values); })(x, xs,
                                                                                                                ys);
  };
  const Vector xs{0, 1, 1, 3};
  CHECK(run(0, xs) == std::tuple{0.1, near(1)});
  CHECK(run(1, xs) == std::tuple{5, -1});
  CHECK(run(3, xs) == std::tuple{3, -1});
  CHECK(run(HUGE_VAL, xs) == std::tuple{3, 0});
  CHECK(std::isnan(std::get<0>(run(std::nan(""), xs))));
  CHECK_THROWS_WITH_AS(run(0, {0, 2, 1, 3}),
                       doctest::Contains("interp: the table is not sorted: element 2 is below element 1"),
                       lg::DomainError);
  CHECK_THROWS_AS(run(0, {0, 1, 2}), lg::ShapeError);
  CHECK_THROWS_AS(run(0, Vector(0), Vector(0)), lg::ShapeError);
}

TEST_CASE("searchsorted agrees with lower_bound") {
  constexpr auto search = lg::compile([](auto table, auto x) { return searchsorted(table, x); });
  const Vector points{-1, 0, 0.5, 1, 2, 3, 4, 9};
  std::vector<double> table;
  for (const double next : {0, 1, 1, 1, 2, 4, 4, 5}) {
    const auto found = search(Vector(table), points);
    for (std::int64_t k = 0; k < points.size(); ++k)
      CHECK(found[k] == std::lower_bound(table.begin(), table.end(), points[k]) - table.begin());
    table.push_back(next);
  }
  CHECK_THROWS_AS(search(Vector{1, 0}, points), lg::DomainError);
}

namespace {

/// Whether `Op` is within a loop of a typed tree.
template <class Op, class Tree>
constexpr bool repeats = false;
template <class Op, class Top, class... Children>
constexpr bool repeats<Op, lg::Node<Top, Children...>> =
    std::same_as<Top, lg::op::While> ? (contains<Op, Children> || ...) : (repeats<Op, Children> || ...);

}  // namespace

TEST_CASE("a loop neither checks nor copies its table, and changes a slice in place") {
  constexpr auto f = [](auto ys, auto xs, auto n) {
    const auto trip = [&](auto i, auto state) {
      const auto next = lg::cond(i % 2 == 0, [&] { return interp(state[i], xs, ys); }, [&] { return state[i]; });
      return update_slice(state, i + 1, lg::stack(next, next));
    };
    return lg::for_loop(0, n, trip, lg::zeros<double, lg::dyn>(n + 2))[n];
  };
  using Program = lg::Program<decltype(lg::grad(f)), Vector, Vector, std::int64_t>;
  static_assert(Program::copies == 0);
  static_assert(repeats<lg::op::Bracket, Program::Kernels> && !repeats<lg::op::FirstDescent, Program::Kernels>);
  // y0 = 0.5 is reached first, and then y0 + (y1 - y0) y0.
  CHECK(lg::grad(f)(Vector{0.5, 2}, Vector{0, 1}, std::int64_t{3}) == Vector{2, 0.5});
}
