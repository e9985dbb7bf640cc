// Roots of nonlinear equations, by Newton's method with a backtracking line search.
#pragma once

#include <loopgrad/solve/unknowns.hpp>
#include <tuple>

namespace loopgrad {

/// The options of `find_root`.
struct RootOptions {
  /// It stops once Newton's step is below this share of each unknown; 1e-10 by default, or 1e-5 in `float`.
  detail::Option<double> tolerance = {};
  /// Needing more throws `LimitError`; 200 by default.
  detail::Option<std::int64_t> max_iterations = {};
};

namespace detail::solvers {

/// The `x` for which `slope` times `x` is `value`.
template <class Slope, class V>
constexpr V divide_by(const Slope& slope, const V& value, Caller caller) {
  if constexpr (V::rank == 0)
    return value / slope;
  else
    return loopgrad::solve(slope, value, caller);
}

/// Changed by no more than rounding, so that a singular Jacobian fails in the line search, which knows the residual.
template <class T, std::size_t... Extents>
constexpr auto without_zero_pivots(const Expr<T, Extents...>& slope) {
  if constexpr (sizeof...(Extents) == 0)
    return slope;
  else
    return slope + diag((2 * epsilon<T>)*abs(diag(slope)) + tiny<T>);
}

/// The longest of 1, 1/2, 1/4... times `step` that shortens the residual, which is `size` long at `x`; 0 if none does.
template <class Residual, class V, class T>
constexpr Expr<T> backtrack(const Residual& residual, const V& x, const V& step, const Expr<T>& size) {
  constexpr T sufficient = 1e-4F;
  constexpr T shortest = by_precision<T>(1e-100, 1e-30F);
  const auto is_searching = [](auto /*share*/, auto has_ended) { return !has_ended; };
  const auto try_half = [&](auto last, auto /*has_ended*/) {
    const auto share = last / 2;
    const V trial = x - share * step;
    const auto is_better = norm(residual(trial)) < (1 - sufficient * share) * size;
    const auto is_hopeless = all(trial == x) || share < shortest;
    return std::tuple{where(is_hopeless, T{0}, share), is_better || is_hopeless};
  };
  return std::get<0>(loopgrad::while_loop(is_searching, try_half, std::tuple{T{2}, !all(isfinite(step))})) *
         cast<T>(all(isfinite(step)));
}

/// A root of `residual`, which maps a scalar to a scalar or a vector to a vector.
template <class Residual, class V>
constexpr V newton_root(const Residual& residual, const V& given, const RootOptions& options, Caller caller) {
  using T = typename V::value_type;
  const V guess = given.handle.form == Handle::Form::recorded ? given : solvers::recorded_with(given, residual(given));
  const Expr<T> tolerance = solvers::option_or(options.tolerance, by_precision<T>(1e-10, 1e-5F));
  const Index limit = solvers::option_or(options.max_iterations, Int{200});
  const Expr<T> reach = norm(guess);

  const auto goes_on = [&](auto /*x*/, auto /*size*/, auto is_found, auto is_stuck, auto count) {
    return !is_found && !is_stuck && count < limit;
  };
  const auto improve = [&](V x, auto /*size*/, auto /*is_found*/, auto /*is_stuck*/, auto count) {
    const auto [value, slope] = loopgrad::value_and_jacobian(residual)(x);
    const V step = solvers::divide_by(solvers::without_zero_pivots(slope), value, caller);
    const Expr<T> size = norm(value);
    // An infinite slope gives a short step anywhere. A root at 0 is never reached in relative terms.
    const auto is_trusted = all(isfinite(slope));
    const auto is_close = is_trusted && all(abs(step) <= tolerance * max(abs(x), tolerance * reach));
    const auto is_found = size == 0 || is_close;
    const Expr<T> share = loopgrad::cond(
        is_found, [&] { return cast<T>(is_close); }, [&] { return solvers::backtrack(residual, x, step, size); });
    const Expr<T> noise = by_precision<T>(1e-8, 3e-4F) * norm(x) + (100 * epsilon<T>)*max(reach, T{1});
    const auto is_rounding = share == 0 && is_trusted && norm(step) <= noise;
    return std::tuple{where(share > 0, x - share * step, x), size, is_found || is_rounding, share == 0, count + 1};
  };
  const auto start = std::tuple{guess, std::numeric_limits<T>::infinity(), false, false, 0};
  const auto [last, size, is_found, is_stuck, count] = stop_gradient(loopgrad::while_loop(goes_on, improve, start));

  V root = loopgrad::require<LimitError>(is_found || is_stuck,
                                         {"find_root: the residual is still {} after max_iterations = {}", caller},
                                         last, size, count);
  root = loopgrad::require(is_found, {"find_root: no step reduces the residual of {} at {}", caller}, root, size, last);
  const auto slope = stop_gradient(loopgrad::jacobian(residual)(root));
  return loopgrad::implicit_solution([&](V x) { return x - solvers::divide_by(slope, residual(x), caller); }, root,
                                     caller);
}

}  // namespace detail::solvers

/// The `x` near `guess` at which `residual(x)` is 0. Captures are differentiated at that root, and `guess` gets zero.
template <TracedFunction Residual, Unknowns Guess>
constexpr auto find_root(Residual residual, Guess guess, const RootOptions& options = {},
                         detail::Caller caller = detail::Caller::here()) {
  namespace solvers = detail::solvers;
  using X = detail::Lifted<Guess>;
  const X start = detail::lift_leaves(guess);
  if constexpr (detail::FloatingScalar<X>) {
    return solvers::newton_root([&](X x) { return solvers::checked_result(residual(x), x, caller); }, start, options,
                                caller);
  } else {
    const solvers::OnVectors<Residual, X> on_vectors{residual, start, caller};
    return solvers::shaped_like(solvers::newton_root(on_vectors, solvers::as_vector(start), options, caller), start);
  }
}

}  // namespace loopgrad
