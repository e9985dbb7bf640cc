// Ordinary differential equations, by Dormand and Prince's explicit method of order 5.
#pragma once

#include <loopgrad/solve/integrate.hpp>

namespace loopgrad {
namespace detail::solvers {

template <class T>
struct DormandPrince {
  static constexpr int stages = 7;
  static constexpr T error_order = 5;
  static constexpr T most_growth = 10;
  /// The error is overstated, to leave room for that of the derivatives, which no step measures.
  static constexpr T caution = 4;
  static constexpr const char* too_many_steps =
      "solve_ode: it reached only t = {} of {} within max_steps = {}; if the problem is stiff, use solve_stiff_ode";
  static constexpr const char* vanishing_steps =
      "solve_ode: no step is short enough at t = {}, where y is {}; the solution or its rates may not be finite";

  static constexpr auto nodes = coefficients<T, stages>({0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1});

  /// The last row also gives the solution, so the last slope of a step is the first of the next.
  static constexpr auto weights = coefficients<T, stages, stages>({
      {},
      {1.0 / 5},
      {3.0 / 40, 9.0 / 40},
      {44.0 / 45, -56.0 / 15, 32.0 / 9},
      {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
      {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
      {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84},
  });

  static constexpr auto error_weights =
      coefficients<T, stages>({71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40});

  /// Shampine's interpolant: each stage's weight, as a polynomial with the powers 1 to 4 of the share of the step.
  static constexpr auto dense_weights = coefficients<T, stages, 4>({
      {1, -8048581381.0 / 2820520608, 8663915743.0 / 2820520608, -12715105075.0 / 11282082432},
      {},
      {0, 131558114200.0 / 32700410799, -68118460800.0 / 10900136933, 87487479700.0 / 32700410799},
      {0, -1754552775.0 / 470086768, 14199869525.0 / 1410260304, -10690763975.0 / 1880347072},
      {0, 127303824393.0 / 49829197408, -318862633887.0 / 49829197408, 701980252875.0 / 199316789632},
      {0, -282668133.0 / 205662961, 2019193451.0 / 616988883, -1453857185.0 / 822651844},
      {0, 40617522.0 / 29380423, -110615467.0 / 29380423, 69997945.0 / 29380423},
  });

  template <class Rates, class V>
  static constexpr auto attempt(const Rates& rates, const Expr<T>& t, const Expr<T>& h, const V& y, const V& slope,
                                const Tolerances<T>& /*tolerances*/) {
    const auto add_stage = [&](auto i, auto slopes, V /*point*/) {
      const V point = y + h * matmul(gather(weights, i), slopes);
      return std::tuple{update(slopes, i, rates(t + h * gather(nodes, i), point)), point};
    };
    const auto first = update(solvers::zero_rows<stages>(stages, y), 0, slope);
    const auto [slopes, next] = loopgrad::for_loop(1, stages, add_stage, std::tuple{first, y});
    return Attempt<std::remove_const_t<decltype(first)>, V>{slopes, next,
                                                            (caution * h) * matmul(error_weights, slopes)};
  }
};

}  // namespace detail::solvers

/// The solution of `y' = rates(t, y)`, with a row for each of `times`, of which the first is `y0`.
template <TracedFunction Rates, Unknowns Y, Times Ts>
constexpr auto solve_ode(Rates rates, Y y0, Ts times, const OdeOptions& options = {},
                         detail::Caller caller = detail::Caller::here()) {
  return detail::solvers::integrate_any<detail::solvers::DormandPrince>(rates, y0, times, options, caller);
}

}  // namespace loopgrad
