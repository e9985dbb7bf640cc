// Steps on a grid, beside plain loops.
#include "expect.hpp"
#include "graphs.hpp"

namespace {

namespace pass = lg::detail::pass;

constexpr int additions(const graphs::Graph& g) { return graphs::count_of<lg::op::AddInto>(g); }

constexpr auto roughness = [](auto u) {
  const auto window = [&](int i, int j) {
    return lg::slice<1>(lg::slice<0>(u, i, u.extent(0) - 2 + i), j, u.extent(1) - 2 + j);
  };
  return sum(square(window(0, 1) + window(2, 1) + window(1, 0) + window(1, 2))) / 2;
};

TEST_CASE("the gradient of a stencil is gathered in one pass") {
  constexpr auto gradient = lg::grad(roughness);
  static_assert(graphs::ask<pass::FuseLoops, decltype(gradient), Matrix>(additions) + 2 ==
                graphs::ask<pass::ConvertIfs, decltype(gradient), Matrix>(additions));
  for (const auto& [rows, columns] : {std::pair{7, 21}, {3, 3}, {2, 5}}) {
    const Matrix u = wave(Matrix(rows, columns), 1);
    Matrix expected(rows, columns);
    for (int i = 1; i < rows - 1; ++i)
      for (int j = 1; j < columns - 1; ++j) {
        const double total = u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1);
        for (double* const slope : {&expected(i - 1, j), &expected(i + 1, j), &expected(i, j - 1), &expected(i, j + 1)})
          *slope += total;
      }
    CHECK(digest(gradient(u)) == near(digest(expected)));
  }
  CHECK_THROWS_AS(gradient(Matrix(1, 5)), lg::IndexError);
}

TEST_CASE("a scatter goes into the dense term that it is added to, unless it reads its own zeros") {
  using Long = lg::Tensor<double, 20'000>;
  constexpr auto f = [](auto x, auto ids) {
    auto zeros = lg::grad([&](auto /*unused*/) { return sum(x); })(x);
    return std::tuple{(scatter_add(zeros, ids, zeros) + x)[0], lg::grad([&](auto y) {
                        auto dense = sum(square(y));
                        return dense + sum(gather(y, ids));
                      })(x)[0]};
  };
  CHECK(lg::compile(f)(filled(Long(), 1), lg::Tensor<std::int64_t, 20'000>()) == std::tuple{1.0, 20'002.0});
}

using Grid = lg::Tensor<double, 130, 140>;

constexpr auto framed = lg::compile([](auto grid) {
  auto step = [](auto, auto u) {
    auto side = lg::zeros<double, 128, 1>() + 1;
    auto edge = lg::zeros<double, 1, 140>() + 2;
    return lg::concat<0>(edge, lg::concat<1>(side, 3 * lg::slice<0, 138, 1>(lg::slice<0, 128>(u)), side), edge);
  };
  return lg::for_loop(0, 2, step, grid);
});

TEST_CASE("a concat of a concat is written in place") {
  static_assert(lg::Program<decltype(framed), Grid>::copies == 0);
  const Grid u = wave(Grid(), 1);
  const Grid found = framed(u);
  CHECK(found(0, 0) == 2);
  CHECK(found(129, 139) == 2);
  CHECK(found(5, 139) == 1);
  CHECK(found(1, 7) == 6);
  CHECK(found(7, 1) == 3);
  CHECK(found(128, 138) == near(9 * u(126, 136)));
}

}  // namespace
