// The solutions are closed forms.
#include <cmath>
#include <limits>
#include <loopgrad/interop/ipopt.hpp>
#include <tuple>
#include <vector>

#include "expect.hpp"

namespace {

constexpr double none = std::numeric_limits<double>::infinity();

constexpr auto distance = [](auto x, auto target, auto ids) {
  return sum(square(gather(x, ids) - target)) + lg::require(x[0] > -5, "too low", x[0] * 0);
};

/// The second constraint reads an element that the variables choose.
constexpr auto on_sphere = [](auto x, auto /*target*/, auto /*ids*/) {
  return std::tuple{dot(x, x), x[lg::cast<int>(x[0] > x[1])]};
};

auto nearest_point(const lg::IpoptBounds& bounds) {
  return lg::ipopt_problem(distance, on_sphere, std::vector{0.5, 0.1, 0.1}, bounds, Vector{2, 3, 6}, Ids{0, 1, 2});
}

const lg::IpoptBounds unit_sphere{.constraint_lower = {1, -none}, .constraint_upper = {1, none}};

Ipopt::SmartPtr<Ipopt::IpoptApplication> quiet_solver() {
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> solver = IpoptApplicationFactory();
  solver->Options()->SetIntegerValue("print_level", 0);
  solver->Options()->SetStringValue("sb", "yes");
  REQUIRE(solver->Initialize() == Ipopt::Solve_Succeeded);
  return solver;
}

TEST_CASE("the nearest point on a sphere, and again with other data and bounds") {
  const auto problem = nearest_point(unit_sphere);
  const auto solver = quiet_solver();
  REQUIRE(problem->solve(*solver) == Ipopt::Solve_Succeeded);
  CHECK(problem->cost == near(36, 1e-7));
  CHECK(problem->variables[2] == near(6.0 / 7, 1e-7));
  CHECK(problem->multipliers[0] == near(6, 1e-6));
  CHECK(problem->jacobian_non_zeros() == 6);
  CHECK(problem->hessian_non_zeros() == 3);

  problem->data = {Vector{0, 4, 4}, Ids{1, 0, 2}};
  problem->bounds.upper = {0.6, none, none};
  solver->Options()->SetStringValue("warm_start_init_point", "yes");
  REQUIRE(solver->OptimizeTNLP(GetRawPtr(problem)) == Ipopt::Solve_Succeeded);
  CHECK(problem->variables[0] == near(0.6, 1e-6));
  CHECK(problem->variables[2] == near(0.8, 1e-6));
  CHECK(problem->upper_multipliers[0] == near(2, 1e-5));
}

TEST_CASE("bad bounds and data throw") {
  CHECK_THROWS_AS(nearest_point({.lower = {0, 0}}), lg::ShapeError);
  CHECK_THROWS_AS(nearest_point({.constraint_upper = {0, 0, 0}}), lg::ShapeError);
  CHECK_THROWS_AS(nearest_point({.lower = {1}, .upper = {2, 0, 2}}), lg::DomainError);
  const auto problem = nearest_point(unit_sphere);
  std::get<1>(problem->data)[0] = 3;
  CHECK_THROWS_AS(problem->solve(*quiet_solver()), lg::IndexError);
}

TEST_CASE("outside the domain, an evaluation fails without an error") {
  const auto problem = nearest_point(unit_sphere);
  double value = 0;
  CHECK_FALSE(problem->eval_f(3, Vector{-6, 0, 0}.data(), true, value));
  CHECK(problem->eval_f(3, Vector{0, 0, 0}.data(), true, value));
  CHECK(value == 49);
}

}  // namespace
