// What the solvers of differential equations share: the choice of steps, dense output and failure.
#pragma once

#include <loopgrad/solve/unknowns.hpp>
#include <tuple>

namespace loopgrad {

/// The options of `solve_ode` and `solve_stiff_ode`.
struct OdeOptions {
  /// Each step's error is kept below this share of each element; 1e-8 by default, or 1e-5 in `float`.
  detail::Option<double> relative_tolerance = {};
  /// The error that is allowed besides; 1e-10 by default, or 1e-7 in `float`.
  detail::Option<double> absolute_tolerance = {};
  /// Needing more, rejected steps included, throws `LimitError`; 100,000 by default.
  detail::Option<std::int64_t> max_steps = {};
  /// A first derivative keeps at most this many states.
  detail::Option<std::int64_t> checkpoints = {};
};

/// A `Traceable` vector of times.
template <class V>
concept Times = Traceable<V> && detail::rank_in<V> == 1;

namespace detail::solvers {

template <class T>
struct Tolerances {
  Expr<T> relative;
  Expr<T> absolute;

  /// The largest element of `change`, in units of the error that is allowed where the solution is `size` large.
  template <class V>
  [[nodiscard]] constexpr Expr<T> measure(const V& change, const V& size) const {
    return stop_gradient(max(abs(change) / (absolute + relative * size)));
  }
};

/// One try at a step. `slopes` has a row for each stage, and the last is the slope at `next`.
template <class Slopes, class V>
struct Attempt {
  Slopes slopes;
  V next;
  V error;
};

template <class T>
constexpr Tolerances<T> checked_tolerances(const Expr<T>& relative, const Expr<T>& absolute, Caller caller) {
  const auto checked =
      loopgrad::require(min(relative, absolute) >= 0 && isfinite(relative + absolute),
                        {"an ODE's tolerances must be finite and at least 0, but are {} and {}", caller},
                        std::tuple{relative, absolute}, relative, absolute);
  return {max(std::get<0>(checked), 4 * epsilon<T>), max(std::get<1>(checked), tiny<T>)};
}

template <class T, std::size_t Count>
constexpr Expr<T, Count> checked_times(const Expr<T, Count>& times, Caller caller) {
  const Index count = times.size();
  const auto gaps = slice(times, 1, count) - slice(times, 0, count - 1);
  return loopgrad::require(all(isfinite(times)) && (all(gaps >= 0) || all(gaps <= 0)),
                           {"an ODE's times must be finite and in order, but are {}", caller}, times, times);
}

/// A solution that does not move shows no error, and would let the steps grow until its derivatives were wrong.
/// So while it stays near `y0`, steps are those that the motion of a neighbouring solution would need.
template <class V, class T = typename V::value_type>
class RestingSteps {
 public:
  template <class Rates>
  constexpr RestingSteps(const Rates& rates, const Expr<T>& t0, const V& y0, const V& slope, const Expr<T>& span,
                         const Tolerances<T>& tolerances, const Index& max_steps)
      : y0_(y0), tolerances_(tolerances) {
    const auto from_neighbour = [&] {
      const auto uneven = cast<T>(1 + loopgrad::iota(y0.size()) % 3);
      const V shift = by_precision<T>(1e-7, 1e-3F) * uneven * (abs(y0) + 1);
      const Expr<T> speed = norm(rates(t0, y0 + shift) - slope) / norm(shift);
      const Expr<T> time_scale = 1 / max(where(isfinite(speed), speed, T{0}), 10 / span);
      return max(2 * pow(tolerances.relative, T{0.2F}) * time_scale, 2 * span / cast<T>(max_steps));
    };
    longest_ = stop_gradient(loopgrad::cond(is_near(y0 + span * slope), from_neighbour, [&] { return span; }));
  }

  [[nodiscard]] constexpr Expr<T> limit(const Expr<T>& step, const V& y) const {
    return where(is_near(y), min(step, longest_), step);
  }

 private:
  [[nodiscard]] constexpr Expr<bool> is_near(const V& y) const {
    return square(tolerances_.measure(y - y0_, abs(y0_))) * tolerances_.relative <= 1;
  }

  const V& y0_;
  const Tolerances<T>& tolerances_;
  Expr<T> longest_ = T{0};
};

/// A hundredth of the time in which `y0` would change by its own size, and at most a thousandth of `span`.
template <class T, class V>
constexpr Expr<T> first_step(const V& y0, const V& slope, const Expr<T>& span, const Tolerances<T>& tolerances) {
  const Expr<T> time_scale = max(tolerances.measure(y0, abs(y0)), T{100}) / tolerances.measure(slope, abs(y0));
  return min(T{0.01F} * time_scale, T{0.001F} * span);
}

/// A row for each of `times`. A `Method` has `attempt`, the order of its error, and the weights of its dense output.
template <class Method, class Rates, class V, class T, std::size_t Count>
constexpr auto integrate(const Rates& rates, const V& start, const Expr<T, Count>& given_times,
                         const OdeOptions& options, Caller caller) {
  const V slope0 = rates(given_times[{0, caller.file, caller.line}], start);
  const auto given = solvers::recorded_with(
      std::tuple{start, given_times, solvers::option_or(options.relative_tolerance, by_precision<T>(1e-8, 1e-5F)),
                 solvers::option_or(options.absolute_tolerance, by_precision<T>(1e-10, 1e-7F)),
                 solvers::option_or(options.max_steps, Int{100'000})},
      slope0);
  const V y0 = std::get<0>(given);
  const Expr<T, Count> times = solvers::checked_times(std::get<1>(given), caller);
  const Tolerances<T> tolerances = solvers::checked_tolerances(std::get<2>(given), std::get<3>(given), caller);
  const Index max_steps = std::get<4>(given);
  const Index count = times.size();
  const Expr<T> t0 = times[0];
  const Expr<T> last = stop_gradient(times[count - 1]);
  // Times that are all equal still have a derivative, which takes a step.
  const Expr<T> end = where(last == t0, last + by_precision<T>(1e-8, 1e-4F) * (abs(last) + 1), last);
  const Expr<T> direction = where(end < t0, T{-1}, T{1});
  const Expr<T> span = stop_gradient(abs(end - t0));
  const RestingSteps<V> resting(rates, t0, y0, slope0, span, tolerances, max_steps);

  // Shorter steps could not be told apart in `t`.
  const auto shortest = [](auto t) { return max((4 * epsilon<T>)*abs(t), tiny<T>); };
  const auto goes_on = [&](auto t, auto /*y*/, auto /*slope*/, auto length, auto /*rows*/, auto done, auto steps) {
    return done < count && steps < max_steps && length >= shortest(t);
  };
  const auto step = [&](auto t, V y, V slope, auto length, auto rows, auto done, auto steps) {
    // The last step stretches a little, since a sliver would spoil the derivatives by the times.
    const auto is_last = T{1.1F} * length >= abs(end - t);
    const Expr<T> h = stop_gradient(where(is_last, end, t + direction * length) - t);
    const auto attempt = Method::attempt(rates, t, h, y, slope, tolerances);
    const Expr<T> excess = tolerances.measure(attempt.error, max(abs(y), abs(attempt.next)));
    const auto is_accepted = excess <= 1;

    const auto is_due = [&](auto /*rows*/, auto k) {
      return is_accepted && k < count && (is_last || direction * (times[min(k, count - 1)] - t) <= abs(h));
    };
    const auto interpolate = [&](auto filled, auto k) {
      const Expr<T> s = (times[k] - t) / h;
      const auto weights = matmul(Method::dense_weights, stack(s, square(s), s * square(s), square(square(s))));
      return std::tuple{update(filled, k, y + h * matmul(weights, attempt.slopes)), k + 1};
    };
    const auto [filled, now_done] = loopgrad::while_loop(is_due, interpolate, std::tuple{rows, done});

    const Expr<T> growth = clamp(T{0.9F} * pow(excess, T{-1} / Method::error_order), T{0.2F}, Method::most_growth);
    return std::tuple{where(is_accepted, t + h, t),
                      where(is_accepted, attempt.next, y),
                      where(is_accepted, attempt.slopes[Method::stages - 1], slope),
                      resting.limit(abs(h) * where(isnan(excess), T{0.2F}, growth), y),
                      filled,
                      now_done,
                      steps + 1};
  };
  const Expr<T> length0 = max(resting.limit(solvers::first_step(y0, slope0, span, tolerances), y0), 4 * shortest(t0));
  const auto first_row = update(solvers::zero_rows<Count>(count, y0), 0, y0);
  const auto [t, y, slope, length, rows, done, steps] =
      loopgrad::while_loop(goes_on, step, std::tuple{t0, y0, slope0, length0, first_row, 1, 0},
                           {.checkpoints = options.checkpoints}, caller);

  const auto ended = loopgrad::require<LimitError>(done == count || steps < max_steps, {Method::too_many_steps, caller},
                                                   rows, t, last, max_steps);
  return loopgrad::require(done == count, {Method::vanishing_steps, caller}, ended, t, y);
}

/// `integrate`, for a state of any shape.
template <template <class> class Method, class Rates, class Y, class Ts>
constexpr auto integrate_any(const Rates& rates, const Y& y0, const Ts& times, const OdeOptions& options,
                             Caller caller) {
  const Lifted<Y> like = detail::lift_leaves(y0);
  auto start = solvers::as_vector(like);
  using T = typename decltype(start)::value_type;
  const OnVectors<Rates, Lifted<Y>> on_vectors{rates, like, caller};
  const auto rows = solvers::integrate<Method<T>>(on_vectors, start, cast<T>(detail::lift(times)), options, caller);
  return solvers::rows_like(rows, like);
}

/// Coefficients in the precision of the state.
template <class T, std::size_t Count>
constexpr Tensor<T, Count> coefficients(const double (&numbers)[Count]) {
  Tensor<T, Count> rounded;
  for (std::size_t k = 0; k < Count; ++k) rounded[k] = static_cast<T>(numbers[k]);
  return rounded;
}

template <class T, std::size_t Rows, std::size_t Columns>
constexpr Tensor<T, Rows, Columns> coefficients(const double (&numbers)[Rows][Columns]) {
  Tensor<T, Rows, Columns> rounded;
  for (std::size_t i = 0; i < Rows; ++i)
    for (std::size_t j = 0; j < Columns; ++j) rounded(i, j) = static_cast<T>(numbers[i][j]);
  return rounded;
}

}  // namespace detail::solvers
}  // namespace loopgrad
