// Linear systems that are given by their products, solved by restarted GMRES.
#pragma once

#include <loopgrad/control/linear_solution.hpp>
#include <loopgrad/solve/gmres.hpp>
#include <loopgrad/solve/unknowns.hpp>
#include <tuple>

namespace loopgrad {

/// The options of `solve_linear`.
struct LinearOptions {
  /// It stops once the residual is below this share of the right side; 1e-12 by default, or 1e-6 in `float`.
  detail::Option<double> tolerance = {};
  /// Needing more throws `LimitError`; 10,000 by default.
  detail::Option<std::int64_t> max_iterations = {};
};

namespace detail::solvers {

/// Runs `Gmres` to its end. The outer loop provides the room for a basis, and one more pair that may be overwritten.
template <class Multiply, class T, std::size_t Size>
constexpr Expr<T, Size> gmres(const Multiply& multiply, const Expr<T, Size>& b, const LinearOptions& options,
                              Caller caller) {
  const Expr<T> tolerance = solvers::option_or(options.tolerance, by_precision<T>(1e-12, 1e-6F));
  const Index limit = solvers::option_or(options.max_iterations, Int{10'000});
  const Expr<T, dyn> right_side = b;

  const auto with_room = [&](auto first_counts, auto first_reals, auto first_vectors) {
    const Index room = first_counts[GmresCount::room];
    const auto has_room = [&](auto counts, auto... /*rest*/) { return counts[GmresCount::room] == room; };
    const auto advance = [&](auto counts, auto reals, auto vectors, auto basis) {
      const Expr<T, dyn> product = multiply(vectors[GmresRow::next]);
      const auto after =
          loopgrad::external<Gmres<T>>(right_side, product, tolerance, limit, counts, reals, vectors, basis);
      return std::tuple{std::get<0>(after), std::get<1>(after), std::get<2>(after),
                        loopgrad::update(basis, counts[GmresCount::used], std::get<3>(after))};
    };
    const auto basis = loopgrad::zeros<T, dyn, 2, dyn>(room + 1, b.size());
    const auto last =
        loopgrad::while_loop(has_room, advance, std::tuple{first_counts, first_reals, first_vectors, basis});
    return std::tuple{std::get<0>(last), std::get<1>(last), std::get<2>(last)};
  };
  const auto [counts, reals, vectors] =
      loopgrad::while_loop([](auto counts, auto... /*rest*/) { return counts[GmresCount::room] >= 0; }, with_room,
                           std::tuple{loopgrad::zeros<Int, GmresCount::count>(), loopgrad::zeros<T, GmresReal::count>(),
                                      loopgrad::zeros<T, GmresRow::count, dyn>(b.size())});

  const auto is_solved = counts[GmresCount::is_solved] == 1;
  const auto iterations = counts[GmresCount::iterations];
  const auto residual = reals[GmresReal::relative_residual];
  const auto in_time = loopgrad::require<LimitError>(
      is_solved || iterations < limit,
      {"solve_linear: the relative residual is still {} after max_iterations = {}", caller},
      vectors[GmresRow::solution], residual, iterations);
  return loopgrad::require(
      is_solved || iterations >= limit,
      {"solve_linear: the relative residual stays at {} after {} iterations; the system may be singular or not finite",
       caller},
      in_time, residual, iterations);
}

}  // namespace detail::solvers

/// The `x` for which the linear function `product(x)` is `b`, with no matrix formed. It is differentiated there.
template <TracedFunction Product, Unknowns B>
constexpr auto solve_linear(Product product, B b, const LinearOptions& options = {},
                            detail::Caller caller = detail::Caller::here()) {
  namespace solvers = detail::solvers;
  using X = detail::Lifted<B>;
  const X like = detail::lift_leaves(b);
  const solvers::OnVectors<Product, X> on_vectors{product, like, caller};
  const auto search = [&](auto multiply, auto vector) { return solvers::gmres(multiply, vector, options, caller); };
  return solvers::shaped_like(loopgrad::linear_solution(on_vectors, solvers::as_vector(like), search, caller), like);
}

}  // namespace loopgrad
