// Gathers and scatters that run in one loop with the work between them, beside plain loops.
#include "expect.hpp"
#include "graphs.hpp"

namespace {

namespace pass = lg::detail::pass;
using graphs::Graph;

template <class T>
using Points = lg::Tensor<T, lg::dyn, 3>;

constexpr auto pull = [](auto x, auto a, auto b) {
  auto d = gather(x, a) - gather(x, b);
  auto force = d * lg::expand_dims<1>(sqrt(lg::sum<1>(d * d) + 1));
  return segment_sum(force, b, x.extent(0)) - segment_sum(force, a, x.extent(0));
};

/// Its gradient is minus `pull`.
constexpr auto energy = [](auto x, auto a, auto b) {
  auto d = gather(x, a) - gather(x, b);
  return sum(pow(lg::sum<1>(d * d) + 1, 1.5)) / 3;
};

Points<double> plain_pull(const auto& x, const Ids& a, const Ids& b) {
  Points<double> forces(x.extent(0));
  for (std::int64_t e = 0; e < std::ssize(a); ++e) {
    const auto d = [&](int k) { return static_cast<double>(x(a[e], k)) - x(b[e], k); };
    const double length = std::sqrt((d(0) * d(0)) + (d(1) * d(1)) + (d(2) * d(2)) + 1);
    for (int k = 0; k < 3; ++k) {
      forces(b[e], k) += d(k) * length;
      forces(a[e], k) -= d(k) * length;
    }
  }
  return forces;
}

Ids ends(int count, int step, int points) {
  Ids ids(count);
  for (int e = 0; e < count; ++e) ids[e] = e * step % points;
  return ids;
}

TEST_CASE_TEMPLATE("work along the edges of a graph stores nothing for each edge", T, float, double) {
  constexpr auto stacks = graphs::count_of<lg::op::Stack>;
  constexpr auto forces = lg::compile(pull);
  static_assert(graphs::ask<pass::FuseLoops, decltype(forces), Points<T>, Ids, Ids>(stacks) == 2);
  static_assert(graphs::ask<pass::FuseRows, decltype(forces), Points<T>, Ids, Ids>(stacks) == 0);
  const auto x = wave(Points<T>(23), 1);
  for (const int count : {300, 0, 1, 128}) {
    const Ids a = ends(count, 5, 23);
    const Ids b = ends(count, 7, 11);
    const auto expected = plain_pull(x, a, b);
    const auto found = forces(x, a, b);
    const auto slopes = to_dense(lg::grad(energy)(x, a, b));
    const double tolerance = sizeof(T) == 4 ? 2e-4 : 1e-11;
    for (int k = 0; k < 3 * 23; ++k) {
      CHECK(found.data()[k] == near(expected.data()[k], tolerance));
      CHECK(slopes.data()[k] == near(-expected.data()[k], tolerance));
    }
  }
  CHECK_THROWS_AS(forces(x, Ids(200), Ids(3)), lg::ShapeError);
  CHECK_THROWS_AS(forces(x, Ids(3), Ids(200)), lg::ShapeError);
  CHECK_THROWS_AS(forces(x, Ids{0, 1}, Ids{1, 23}), lg::IndexError);
}

TEST_CASE("numbers that are looked up and added beside the rows have their gradients") {
  // The sum over edges of m[a] m[b] |x[a] - x[b]|^2.
  constexpr auto weighted = [](auto x, auto m, auto a, auto b) {
    auto d = gather(x, a) - gather(x, b);
    return dot(m, segment_sum(gather(m, a) * lg::sum<1>(d * d), b, m.size()));
  };
  const Points<double> x{{0, 0, 0}, {1, 2, 0}, {0, 0, 3}};
  const auto [by_x, by_m] = lg::grad<0, 1>(weighted)(x, Vector{2, 3, 5}, Ids{0, 0, 2}, Ids{1, 2, 0});
  CHECK(to_dense(by_x) == Points<double>{{-12, -24, -120}, {12, 24, 0}, {0, 0, 120}});
  CHECK(by_m == Vector{105, 10, 36});
}

TEST_CASE("the sum of floats at one end of many edges stays accurate") {
  constexpr int many = 2'000'000;
  const Points<float> x{{0.1F, 0, 0}, {0, 0, 0}};
  CHECK(lg::compile(pull)(x, Ids(many), Ids(many, 1))(1, 0) == near(many * 0.1 * std::sqrt(1.01), 1e-5));
}

TEST_CASE("a table that is looked up and then added to still changes in place") {
  constexpr auto relax = [](auto x, auto a) {
    const auto step = [&](auto, auto y) {
      auto rows = gather(y, a);
      return scatter_add(y, a, rows * lg::expand_dims<1>(lg::sum<1>(rows)));
    };
    return lg::for_loop(0, 2, step, x);
  };
  static_assert(lg::Program<decltype(lg::compile(relax)), Points<double>, Ids>::copies == 0);
  CHECK(lg::compile(relax)(Points<double>{{1, 0, 0}, {0, 1, 1}}, Ids{1, 1}) ==
        Points<double>{{1, 0, 0}, {0, 105, 105}});
}

}  // namespace
