// Stiff differential equations, by the Radau IIA method of order 5, which is implicit and L-stable.
#pragma once

#include <loopgrad/solve/integrate.hpp>

namespace loopgrad {
namespace detail::solvers {

/// (4 ∓ √6) / 10, and 1.
inline constexpr double radau_nodes[] = {0.15505102572168219018, 0.64494897427831780982, 1};

/// The coefficient of the power `power` + 1 in the integral of Lagrange's polynomial for the node `stage`.
constexpr double radau_coefficient(int stage, int power) {
  const double p = radau_nodes[(stage + 1) % 3];
  const double q = radau_nodes[(stage + 2) % 3];
  const double numerators[] = {p * q, -(p + q) / 2, 1.0 / 3, 0};
  return numerators[power] / ((radau_nodes[stage] - p) * (radau_nodes[stage] - q));
}

/// That integral for `stage`, from 0 to the node `end`.
constexpr double radau_weight(int end, int stage) {
  double total = 0;
  for (int power = 2; power >= 0; --power) total = (total + radau_coefficient(stage, power)) * radau_nodes[end];
  return total;
}

template <class T, int Columns, double (*Element)(int, int)>
constexpr Tensor<T, 3, Columns> radau_table() {
  Tensor<T, 3, Columns> table;
  for (int i = 0; i < 3; ++i)
    for (int j = 0; j < Columns; ++j) table(i, j) = static_cast<T>(Element(i, j));
  return table;
}

template <class T>
struct Radau {
  static constexpr int stages = 3;
  static constexpr T error_order = 4;
  static constexpr T most_growth = 5;
  static constexpr const char* too_many_steps = "solve_stiff_ode: it reached only t = {} of {} within max_steps = {}";
  static constexpr const char* vanishing_steps =
      "solve_stiff_ode: no step is short enough at t = {}, where y is {}; the solution or its rates may not be finite";

  static constexpr auto nodes = coefficients<T>(radau_nodes);
  static constexpr auto weights = radau_table<T, 3, radau_weight>();
  static constexpr auto dense_weights = radau_table<T, 4, radau_coefficient>();
  static constexpr auto last_weights = coefficients<T, 3>({radau_weight(2, 0), radau_weight(2, 1), radau_weight(2, 2)});
  /// They give the slope of the dense output at the start of a step.
  static constexpr auto start_weights =
      coefficients<T, 3>({radau_coefficient(0, 0), radau_coefficient(1, 0), radau_coefficient(2, 0)});

  template <class Rates, std::size_t Size>
  static constexpr auto attempt(const Rates& rates, const Expr<T>& t, const Expr<T>& h, const Expr<T, Size>& y,
                                const Expr<T, Size>& slope, const Tolerances<T>& tolerances) {
    constexpr int most_iterations = 6;
    constexpr T enough = 0.01F;
    using Slopes = Expr<T, stages, Size>;
    const auto times = t + h * nodes;
    const auto points = [&](const Slopes& slopes) { return y + h * matmul(weights, slopes); };
    const auto correction = [&](const auto& matrix, const Slopes& misfit) {
      return solvers::shaped_like(loopgrad::solve(matrix, solvers::as_vector(misfit)), misfit);
    };

    const auto goes_on = [&](auto /*slopes*/, auto /*matrix*/, auto change, auto count) {
      return change > enough && count < most_iterations;
    };
    const auto improve = [&](Slopes slopes, auto /*matrix*/, auto /*change*/, auto count) {
      const auto [values, jacobians] =
          loopgrad::vmap<0, 1>(loopgrad::value_and_jacobian<1>(rates))(times, points(slopes));
      const auto matrix = newton_matrix(h, jacobians);
      const Slopes step = correction(matrix, slopes - values);
      const Slopes better = slopes - step;
      return std::tuple{better, matrix, tolerances.measure(h * step, max(abs(y), abs(points(better)))), count + 1};
    };
    const Slopes guess = solvers::zero_rows<stages>(stages, y) + slope;
    const auto start =
        std::tuple{guess, zeros_like(outer(solvers::as_vector(guess), solvers::as_vector(guess))), T{1}, 0};
    const auto solved = stop_gradient(loopgrad::while_loop(goes_on, improve, start));

    const auto newton_step = [&](Slopes slopes) {
      return slopes - correction(std::get<1>(solved), slopes - loopgrad::vmap<0, 1>(rates)(times, points(slopes)));
    };
    const Slopes slopes = loopgrad::implicit_solution(newton_step, std::get<0>(solved));
    // The jump in slope from the last step measures the error of the dense output, in stiff components too.
    const auto jump = (T{0.1F} * h) * (matmul(start_weights, slopes) - slope);
    const auto error = where(std::get<2>(solved) <= enough, jump, std::numeric_limits<T>::quiet_NaN());
    return Attempt<Slopes, Expr<T, Size>>{slopes, y + h * matmul(last_weights, slopes), error};
  }

 private:
  /// The Jacobian of the stages' equations by their slopes.
  template <std::size_t Size>
  static constexpr auto newton_matrix(const Expr<T>& h, const Expr<T, stages, Size, Size>& jacobians) {
    constexpr std::size_t order = Size == dyn ? dyn : stages * Size;
    const Index count = stages * jacobians.extent(1);
    const auto blocks = loopgrad::reshape<stages, 1, stages, 1>(h * weights) * loopgrad::expand_dims<2>(jacobians);
    return Expr<T, order, order>(loopgrad::eye<T, dyn>(count) - loopgrad::reshape<dyn, dyn>(blocks, count, count));
  }
};

}  // namespace detail::solvers

/// As `solve_ode`, by an implicit method whose steps the fastest decay does not limit. It forms dense Jacobians.
template <TracedFunction Rates, Unknowns Y, Times Ts>
constexpr auto solve_stiff_ode(Rates rates, Y y0, Ts times, const OdeOptions& options = {},
                               detail::Caller caller = detail::Caller::here()) {
  return detail::solvers::integrate_any<detail::solvers::Radau>(rates, y0, times, options, caller);
}

}  // namespace loopgrad
