// Linear systems that are given by their products, solved by restarted GMRES.
#pragma once

#include <loopgrad/solve/linear_solution.hpp>
#include <loopgrad/solve/unknowns.hpp>

namespace loopgrad {

/// The options of `solve_linear`.
struct LinearOptions {
  /// It stops once the residual is below this share of the right side; 1e-12 by default, or 1e-6 in `float`.
  detail::Option<double> tolerance = {};
  /// Needing more throws `LimitError`; 10,000 by default.
  detail::Option<std::int64_t> max_iterations = {};
};

namespace detail::solvers {

template <class Product, class V>
constexpr V record_linear_solution(const Product& product, const V& b, const LinearOptions& options, Caller caller) {
  using T = typename V::value_type;
  const Site site = caller.in("solve_linear");
  const Site failures[] = {
      {"solve_linear: the relative residual is still {} after max_iterations = {}", caller.file, caller.line,
       raise_text<LimitError>},
      {"solve_linear: the relative residual stays at {} after {} iterations; the system may be singular or not finite",
       caller.file, caller.line, raise_text<DomainError>}};
  const auto gather = [&](Construct& construct) {
    detail::take_body<V>(construct, product, site);
    construct.take(b, solvers::option_or(options.tolerance, by_precision<T>(1e-12, 1e-6F)),
                   solvers::option_or(options.max_iterations, Int{10'000}));
    // The number keeps the two entries apart.
    for (Int k = 0; k < 2; ++k)
      construct.operands.push(
          construct.recording.add(EntryKind::value, expand_site, Type::int64, failures[k], nullptr, 0, &k, 1));
  };
  return detail::record_construct<V>(EntryKind::construct, expand_linear_solution<T>, site, gather, b);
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
  return solvers::shaped_like(solvers::record_linear_solution(on_vectors, solvers::as_vector(like), options, caller),
                              like);
}

}  // namespace loopgrad
