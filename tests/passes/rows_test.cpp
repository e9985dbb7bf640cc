// Chains of tensor operations that run row by row, and loops that run in SIMD registers, beside plain loops.
#include <array>

#include "expect.hpp"
#include "graphs.hpp"

namespace {

namespace pass = lg::detail::pass;
using graphs::Graph;

template <class T>
using Points = lg::Tensor<T, lg::dyn, 3>;

constexpr auto energy = [](auto x, auto m) {
  auto d = lg::expand_dims<0>(x) - lg::expand_dims<1>(x);
  auto r2 = lg::sum<2>(d * d) + 0.1;
  return sum(lg::sum<1>(d * lg::expand_dims<2>(m / r2)) * x);
};

/// The gradient by `x`, written out.
Points<double> energy_gradient(const auto& x, const auto& m) {
  Points<double> g(x.extent(0));
  for (std::int64_t i = 0; i < x.extent(0); ++i)
    for (std::int64_t j = 0; j < x.extent(0); ++j) {
      std::array<double, 3> d{};
      double r2 = 0.1;
      double along = 0;
      for (int k = 0; k < 3; ++k) {
        d[k] = static_cast<double>(x(j, k)) - x(i, k);
        r2 += d[k] * d[k];
        along += d[k] * x(i, k);
      }
      for (int k = 0; k < 3; ++k) {
        const double by_d = m[j] * ((x(i, k) / r2) - (2 * along * d[k] / (r2 * r2)));
        g(j, k) += by_d;
        g(i, k) += (m[j] * d[k] / r2) - by_d;
      }
    }
  return g;
}

/// Whether anything that is stored has two extents that are known only at run time.
constexpr bool stores_a_matrix(const Graph& g) {
  for (const auto nodes = graphs::all_of<lg::op::AddInto>(g); const auto node : nodes)
    if (lg::detail::count_long_axes(g, g[node].shape) >= 2) return true;
  return false;
}

TEST_CASE_TEMPLATE("a sum over pairs of points stores no matrix", T, float, double) {
  using Masses = lg::Tensor<T, lg::dyn>;
  constexpr auto gradient = lg::grad(energy);
  static_assert(graphs::ask<pass::ConvertIfs, decltype(gradient), Points<T>, Masses>(stores_a_matrix));
  static_assert(!graphs::ask<pass::FuseRows, decltype(gradient), Points<T>, Masses>(stores_a_matrix));
  auto run = lg::prepare(gradient, Points<T>(0), Masses(0));
  for (const int n : {37, 0, 1, 16, 150}) {
    const auto x = wave(Points<T>(n), 1);
    const auto m = wave(Masses(n), 2);
    const auto expected = energy_gradient(x, m);
    const auto& found = run(x, m);
    for (int k = 0; k < 3 * n; ++k) CHECK(found.data()[k] == near(expected.data()[k], sizeof(T) == 4 ? 2e-4 : 1e-11));
  }
  CHECK_THROWS_AS(run(Points<T>(3), Masses(4)), lg::ShapeError);
}

TEST_CASE("pairs of points whose dimension is known only at run time fill the lanes") {
  constexpr auto gradient = lg::grad(energy);
  static_assert(graphs::ask<pass::Vectorise, decltype(gradient), Matrix, Vector>(graphs::count_of<lg::op::Reshape>) >
                0);
  auto run = lg::prepare(gradient, Matrix(0, 0), Vector(0));
  // Further coordinates of 0 change nothing. With 20 of them, 9 points go one by one.
  for (const auto& [n, dimension] : {std::pair{37, 3}, {0, 3}, {2, 3}, {150, 5}, {9, 20}}) {
    const auto x = wave(Points<double>(n), 1);
    const auto m = wave(Vector(n), 2);
    Matrix padded(n, dimension);
    for (int k = 0; k < 3 * n; ++k) padded(k / 3, k % 3) = x.data()[k];
    const auto expected = energy_gradient(x, m);
    const auto& found = run(padded, m);
    for (int k = 0; k < dimension * n; ++k)
      CHECK(found.data()[k] == near(k % dimension < 3 ? expected(k / dimension, k % dimension) : 0, 1e-11));
  }
}

TEST_CASE("a long sum of floats over the rows of pairs stays accurate") {
  constexpr int many = 2'000'000;
  const auto x = filled(Points<float>(2), 0.1);
  const auto y = filled(Points<float>(many), 0.4);
  constexpr auto pull = [](auto a, auto b) {
    auto d = lg::expand_dims<0>(b) - lg::expand_dims<1>(a);
    return lg::sum<1>(d * lg::expand_dims<2>(lg::sum<2>(d * d)));
  };
  CHECK(lg::compile(pull)(x, y)(1, 2) == near(many * 0.3 * 0.27, 1e-5));
}

TEST_CASE("the gradient of a mean over rows computes each row's values once") {
  constexpr auto loss = [](auto w, auto xs) { return mean(lg::vmap([&](auto x) { return exp(w * x); })(xs)); };
  constexpr auto exponentials = [](const Graph& g) { return graphs::count_of<lg::op::Exp>(g); };
  using Both = decltype(lg::value_and_grad<0, 1>(loss));
  static_assert(graphs::ask<pass::Simplify, Both, double, Vector>(exponentials) == 2);
  static_assert(graphs::ask<pass::FuseLoops, Both, double, Vector>(exponentials) == 1);
  const auto [value, by_w, by_xs] = Both{}(2.0, Vector{0, 1});
  CHECK(value == near((1 + std::exp(2.0)) / 2));
  CHECK(by_w == near(std::exp(2.0) / 2));
  CHECK(by_xs[0] == near(1));
  CHECK(by_xs[1] == near(std::exp(2.0)));
}

/// Each element goes through the same map of two states, three times.
constexpr auto rotations = [](auto x) {
  auto step = [&](auto i, auto y) { return where(y > 0, y * x, sin(y)) / 3 + reverse(y) * lg::cast<double>(i); };
  return lg::for_loop(0, 3, step, x);
};

constexpr lg::Tensor<double, 13> start{1, -2, 3, -1, 0.5, 2, -3, 0.25, 1.5, -0.5, 2.5, -1.5, 0.75};

TEST_CASE("the directions of a Jacobian share registers") {
  constexpr auto in_registers = [](const Graph& g) { return graphs::count_of<lg::op::FromLanes>(g) > 0; };
  static_assert(graphs::ask<pass::Vectorise, decltype(lg::reverse_jacobian(rotations)), lg::Tensor<double, 13>>(
                    in_registers) == lg::detail::simd::has_lanes);
  const auto by_rows = lg::reverse_jacobian(rotations)(start);
  const auto by_columns = lg::forward_jacobian(rotations)(start);
  for (int j = 0; j < 13; ++j) {
    constexpr double step = 1e-6;
    auto above = start;
    auto below = start;
    above[j] += step;
    below[j] -= step;
    above = lg::compile(rotations)(above);
    below = lg::compile(rotations)(below);
    for (int i = 0; i < 13; ++i) {
      CHECK(by_rows(i, j) == near((above[i] - below[i]) / (2 * step), 1e-7));
      CHECK(by_columns(i, j) == near(by_rows(i, j)));
    }
  }
}

TEST_CASE("registers work in a constant expression") {
  constexpr auto f = [](auto x) { return max(x, 0.0) * reverse(x) + x[0]; };
  constexpr auto j = lg::jacobian(f)(start);
  static_assert(j(2, 2) == 2.5 && j(2, 10) == 3 && j(2, 0) == 1 && j(1, 1) == 0 && j(12, 0) == 1.75);
}

TEST_CASE("an entry of a Jacobian that is structurally zero is 0 beside an infinite slope") {
  constexpr auto root = [](auto x) { return 2 * sqrt(x + 0); };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const lg::Tensor<double, 2> pair{0, 4};
  const lg::Tensor<double, 2, 2> expected{{infinity, 0}, {0, 0.5}};
  CHECK(lg::forward_jacobian(root)(pair) == expected);
  CHECK(lg::reverse_jacobian(root)(pair) == expected);
  CHECK(lg::forward_jacobian(root)(Vector{0, 4}) == expected);
  CHECK(lg::jacobian(root)(Vector{0, 4}) == expected);
}

TEST_CASE("a Jacobian leaves out arithmetic on the constants 0, 1 and -1") {
  constexpr auto jacobian = lg::value_and_jacobian(
      [](auto x) { return stack(0 * exp(x[0]) + (1 * x[1] - 0), 0 - x[0] * -1, -(x[1] * 0) * x[0] - x[1]); });
  using Pair = lg::Tensor<double, 2>;
  static_assert(graphs::ask<pass::Derive, decltype(jacobian), Pair>(graphs::count_of<lg::op::Exp>) == 0);
  const auto [value, slopes] = jacobian(Pair{1000, 3});
  CHECK(value == lg::Tensor<double, 3>{3, 1000, -3});
  CHECK(slopes == lg::Tensor<double, 3, 2>{{0, 1}, {1, 0}, {0, -1}});

  constexpr auto on_the_cut = [](auto x) { return sqrt(conj(lg::Complex{x, decltype(x)(0.0)})).im; };
  CHECK(lg::jacobian(on_the_cut)(-4.0) == near(0.25));
  CHECK(std::get<0>(lg::value_and_jacobian([](auto y) { return atan2(0.0 - y, -1.0); })(0.0)) > 3);
}

TEST_CASE("a transposed copy of any size") {
  auto run = lg::prepare(lg::compile([](auto x) { return transpose(x); }), Matrix(0, 0));
  for (const auto& [rows, columns] : {std::pair{3, 40}, {16, 16}, {19, 33}}) {
    const auto x = wave(Matrix(rows, columns), 1);
    const auto& y = run(x);
    for (int k = 0; k < rows * columns; ++k) CHECK(y(k % columns, k / columns) == x.data()[k]);
  }
}

}  // namespace
