#include <ceres/gradient_problem.h>
#include <ceres/gradient_problem_solver.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

// glog, which Ceres includes, has macros of the same names as doctest's.
#undef CHECK
#undef CHECK_EQ
#undef CHECK_NE
#undef CHECK_LT
#undef CHECK_LE
#undef CHECK_GT
#undef CHECK_GE

#include <array>
#include <loopgrad/interop/ceres.hpp>
#include <loopgrad/interop/eigen.hpp>
#include <span>

#include "expect.hpp"

namespace {

TEST_CASE("least squares finds the certified parameters of NIST's BoxBOD") {
  constexpr auto misfit = [](auto days, auto demand, auto limit, auto rate) {
    return demand - limit * (1 - exp(-rate * days));
  };
  const std::vector<double> days{1, 2, 3, 5, 7, 10};
  const std::vector<double> demand{109, 149, 149, 191, 213, 224};
  double limit = 100;
  double rate = 0.75;

  // Eight residual blocks share one function between threads. Its blocks are not in the order of the arguments.
  ceres::Problem problem;
  ceres::CostFunction* shared = lg::ceres_cost_function<3, 2>(misfit, days, demand, limit, rate).release();
  for (int copy = 0; copy < 8; ++copy) problem.AddResidualBlock(shared, nullptr, &rate, &limit);
  ceres::Solver::Options options;
  options.num_threads = 2;
  options.function_tolerance = 1e-15;
  options.parameter_tolerance = 1e-12;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);

  CHECK(summary.termination_type == ceres::CONVERGENCE);
  CHECK(limit == near(213.80940889, 1e-7));
  CHECK(rate == near(0.54723748542, 1e-7));
  CHECK(2 * summary.final_cost / 8 == near(1168.0088766, 1e-9));

  CHECK_THROWS_AS(void(lg::ceres_cost_function<3, 2>(misfit, days, std::vector{1.0, 2.0}, limit, rate)),
                  lg::ShapeError);
  CHECK_THROWS_WITH_AS(void(lg::ceres_cost_function<3, 2>(misfit, Vector(), Vector(), limit, rate)),
                       doctest::Contains("the residuals"), lg::ShapeError);
}

TEST_CASE("Jacobians are row-major, and one that Ceres does not ask for is skipped") {
  const auto product = lg::ceres_cost_function<0, 1>([](auto a, auto x) { return matmul(a, x); },
                                                     lg::Tensor<double, 2, 3>(), std::array<double, 3>{});
  CHECK(product->parameter_block_sizes() == std::vector{6, 3});
  const std::array<double, 6> a{1, 2, 3, 4, 5, 6};
  const std::array<double, 3> x{7, 8, 9};
  const double* const blocks[] = {a.data(), x.data()};
  std::array<double, 2> residuals{};
  std::array<double, 12> by_a{};
  std::array<double, 6> by_x{};

  double* only_x[] = {nullptr, by_x.data()};
  REQUIRE(product->Evaluate(blocks, residuals.data(), only_x));
  CHECK(residuals == std::array<double, 2>{50, 122});
  CHECK(by_x == a);
  double* only_a[] = {by_a.data(), nullptr};
  REQUIRE(product->Evaluate(blocks, residuals.data(), only_a));
  CHECK(by_a == std::array<double, 12>{7, 8, 9, 0, 0, 0, 0, 0, 0, 7, 8, 9});
}

TEST_CASE("an error, or another number of residuals, fails the evaluation") {
  const auto repeated =
      lg::ceres_cost_function([](auto x) { return lg::full<double, lg::dyn>(x, lg::cast<std::int64_t>(x)); }, 2.0);
  const auto works_at = [&](double x) {
    const double* const block = &x;
    std::array<double, 2> residuals{};
    std::array<double, 2> by_x{};
    double* jacobian = by_x.data();
    const bool works = repeated->Evaluate(&block, residuals.data(), nullptr);
    CHECK(repeated->Evaluate(&block, residuals.data(), &jacobian) == works);
    return works;
  };
  CHECK(works_at(2.5));
  CHECK_FALSE(works_at(3.5));
  CHECK_FALSE(works_at(-2));
}

TEST_CASE("a line search minimises Rosenbrock's function through a loop with a sparse gradient") {
  constexpr auto rosenbrock = [](auto count, auto x) {
    auto add = [&](auto i, auto total) {
      return total + 100 * square(gather(x, i + 1) - square(gather(x, i))) + square(1 - gather(x, i));
    };
    return lg::for_loop(0, count - 1, add, 0.0);
  };
  std::vector<double> x{0, 0, 0, 0, 0, 0, 7};
  const ceres::GradientProblem problem(lg::ceres_first_order_function<1>(rosenbrock, 6, x).release());
  ceres::GradientProblemSolver::Options options;
  options.max_num_iterations = 500;
  options.logging_type = ceres::SILENT;
  ceres::GradientProblemSolver::Summary summary;
  ceres::Solve(options, problem, x.data(), &summary);

  CHECK(summary.initial_cost == 5);
  for (std::size_t i = 0; i < 6; ++i) CHECK(x[i] == near(1, 1e-5));
  CHECK(x[6] == 7);
  CHECK_THROWS_AS(void(lg::ceres_first_order_function<1>(rosenbrock, 8, x)), lg::IndexError);
}

TEST_CASE("data is copied whatever refers to it, unless a view or a span lends it") {
  Eigen::Vector2d source(1, 2);
  double array[2]{1, 2};
  double point[2]{0, 0};
  // Each argument has a decimal digit of the residuals to itself.
  constexpr auto digits = [](auto x, auto block, auto scaled, auto map, auto c_array, auto tied, auto view, auto span) {
    return x + block + 10 * scaled + 100 * map + 1e3 * c_array + 1e4 * std::get<0>(tied) + 1e5 * view + 1e6 * span;
  };
  const auto cost =
      lg::ceres_cost_function(digits, point, source.head<2>(), 2 * source, Eigen::Map<Eigen::Vector2d>(array), array,
                              std::tie(source), lg::TensorView<double, 2>(array), std::span(array));
  source.setConstant(7);
  array[0] = array[1] = 9;
  const double* const block = point;
  std::array<double, 2> residuals{};
  REQUIRE(cost->Evaluate(&block, residuals.data(), nullptr));
  CHECK(residuals == std::array<double, 2>{9'911'121, 9'922'242});
}

TEST_CASE("an objective takes a group, with sparse gradients and integers in it") {
  constexpr auto f = [](auto group) {
    const auto& [table, ids, scale] = group;
    return scale * sum(square(gather(table, ids)));
  };
  const auto objective = lg::ceres_first_order_function(f, std::tuple{Matrix(3, 2), Ids{2, 0}, 1.0});
  REQUIRE(objective->NumParameters() == 7);
  const std::array<double, 7> parameters{1, 2, 3, 4, 5, 6, 10};
  for (int call = 0; call < 2; ++call) {
    double cost = 0;
    std::array<double, 7> gradient{9, 9, 9, 9, 9, 9, 9};
    REQUIRE(objective->Evaluate(parameters.data(), &cost, gradient.data()));
    CHECK(cost == 660);
    CHECK(gradient == std::array<double, 7>{20, 40, 0, 0, 100, 120, 66});
  }
}

struct ScaledProduct {
  double scale;

  template <class T>
  bool operator()(const T* a, const T* b, T* out) const {
    out[0] = scale * a[0] * b[0];
    out[1] = a[1] + (b[0] * b[0]);
    return b[0] > 0.0;
  }
};

TEST_CASE("a functor has derivatives in both modes, and fails with an error") {
  constexpr auto f = [](auto a, auto b, auto functor) { return lg::ceres_functor<2>(functor, a, b); };
  using Pair = lg::Tensor<double, 2>;
  using Single = lg::Tensor<double, 1>;
  const ScaledProduct functor{10};
  const auto [y, dy] = lg::jvp<0, 1>(f)(Pair{2, 3}, Single{4}, lg::opaque(functor), Pair{1, 0.5}, Single{2});
  CHECK(y == Pair{80, 19});
  CHECK(dy == Pair{80, 16.5});
  auto run = lg::prepare(lg::vjp<0, 1>(f), Pair{}, Single{}, lg::opaque(functor), Pair{});
  CHECK_THROWS_AS(run(Pair{2, 3}, Single{-4}, lg::opaque(functor), Pair{1, 2}), lg::DomainError);
  CHECK(run(Pair{2, 3}, Single{4}, lg::opaque(functor), Pair{1, 2}) == std::tuple{Pair{40, 2}, Single{36}});
}

}  // namespace
