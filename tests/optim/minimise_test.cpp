// L-BFGS finds known minima, backs away from where a function is not defined, and says why it stopped.
#include <loopgrad/optim/optim.hpp>
#include <sstream>

#include "expect.hpp"

namespace {

template <class Table, class Shift>
struct Model {
  Table table;
  Shift shift;
};

/// scale * (x - log x), which is NaN below 0, and throws below -1 and above `wall`.
constexpr auto barrier = [](auto x, auto scale, auto wall) {
  return scale * (x - log(require(x > -1 && x < wall, "{} is out of bounds", x, x)));
};

/// A released program's own function of this name.
int minimise(auto /*f*/, const Vector& /*x*/) { return 7; }

}  // namespace

TEST_CASE("Rosenbrock's function") {
  constexpr auto rosenbrock = [](auto x) {
    const auto head = slice(x, 0, x.size() - 1);
    return sum(100 * square(slice(x, 1, x.size()) - square(head)) + square(1 - head));
  };
  Vector x(100);
  CHECK(minimise(rosenbrock, x) == 7);
  const auto cut_short = lg::minimise({.max_iterations = 5}, rosenbrock, x);
  CHECK(!cut_short);
  CHECK(cut_short.iterations == 5);
  CHECK(cut_short.reason == lg::StopReason::max_iterations);
  CHECK(cut_short.value < 99);

  x.fill(0);
  const auto report = lg::minimise(rosenbrock, x);
  CHECK(report.converged);
  for (const double element : x) CHECK(element == near(1, 1e-6));
  // SciPy's L-BFGS-B takes 585.
  CHECK(report.evaluations <= 1.2 * 585);
  CHECK((std::ostringstream() << report).str().starts_with("converged after"));
  CHECK(lg::minimise(rosenbrock, x).converged);
  CHECK_THROWS_AS(lg::minimise({.history = 0}, rosenbrock, x), lg::DomainError);
}

TEST_CASE("a group of floats with a sparse gradient") {
  constexpr auto loss = [](auto model, auto ids, auto targets) {
    return lg::with_aux(sum(square(gather(model.table, ids) + model.shift - targets)) + square(model.shift - 2), ids);
  };
  Model<std::vector<float>, float> model{{9, 9, 9, 9}, 0};
  const std::vector<float> targets{1, 5, 2};
  CHECK(lg::minimise(loss, model, Ids{3, 0, 3}, targets).converged);
  CHECK(model.shift == near(2, 1e-3));
  CHECK(model.table[0] == near(3, 1e-3));
  CHECK(model.table[1] == 9);
  CHECK(model.table[3] == near(-0.5, 1e-3));
  CHECK_THROWS_AS(lg::minimise(loss, model, Ids{4, 0, 3}, targets), lg::IndexError);
}

TEST_CASE("it backs away from NaN and from errors, at any scale") {
  for (const double scale : {1e-12, 1.0, 1e12})
    for (const double start : {1e-9, 0.9, 1.7, 50.0, 1e6}) {
      double x = start;
      CHECK(lg::minimise(barrier, x, scale, 1e300).converged);
      CHECK(x == near(1, 1e-4));
    }
}

TEST_CASE("it does not call a wall, a fall without end or a bad start a minimum") {
  double x = 0.1;
  const auto at_wall = lg::minimise(barrier, x, 1.0, 0.5);
  CHECK(at_wall.reason == lg::StopReason::no_descent);
  CHECK(at_wall.to_string().find("is out of bounds") != std::string::npos);
  CHECK(x == near(0.5, 1e-6));
  CHECK(at_wall.value == near(x - std::log(x)));

  x = 2;
  CHECK(!lg::minimise(barrier, x, -1.0, HUGE_VAL).converged);
  CHECK(std::isfinite(x));
  for (const double start : {-0.5, -2.0}) {
    x = start;
    CHECK(lg::minimise(barrier, x, 1.0, 9.0).reason == lg::StopReason::undefined_start);
    CHECK(x == start);
  }
}
