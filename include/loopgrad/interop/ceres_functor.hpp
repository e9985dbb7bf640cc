// Calls a functor that was written for Ceres's automatic differentiation from a traced function. ceres.hpp includes it.
#pragma once

#include <loopgrad/prologue.inc>

#include <ceres/jet.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <loopgrad/loopgrad.hpp>
#include <tuple>
#include <utility>

namespace loopgrad {
namespace detail::solver {

inline void require_success(bool has_succeeded) {
  if (!has_succeeded) raise<DomainError>({"ceres_functor", nullptr, 0}, "the functor returns false");
}

/// The `external` for a functor with `M` residuals, on blocks of `Ns` numbers.
template <class Functor, std::size_t M, std::size_t... Ns>
struct FunctorValue {
  static constexpr auto results(const auto&... /*operands*/) { return Expr<double, M>(); }

  static void value(const Functor& functor, TensorView<const double, Ns>... blocks, TensorView<double, M> residuals) {
    solver::require_success(functor(blocks.data()..., residuals.data()));
  }
};

/// The same for its Jacobian by each block.
template <class Functor, std::size_t M, std::size_t... Ns>
struct FunctorJacobians {
  static constexpr auto results(const auto&... /*operands*/) { return std::tuple{Expr<double, M, Ns>()...}; }

  static void value(const Functor& functor, TensorView<const double, Ns>... blocks,
                    TensorView<double, M, Ns>... jacobians) {
    std::array<Jet, count> parameters;
    int next = 0;
    // Braces order the calls.
    const std::array starts{seed(blocks, parameters, next)...};
    std::array<Jet, M> residuals;
    solver::require_success(std::apply([&](auto... start) { return functor(start..., residuals.data()); }, starts));
    next = 0;
    (collect(residuals, jacobians, next), ...);
  }

 private:
  static constexpr int count = static_cast<int>((Ns + ...));
  using Jet = ::ceres::Jet<double, count>;

  template <std::size_t N>
  static const Jet* seed(TensorView<const double, N> block, std::array<Jet, count>& parameters, int& next) {
    const Jet* const start = &parameters[next];
    for (const double number : block) {
      parameters[next] = Jet(number, next);
      ++next;
    }
    return start;
  }

  template <std::size_t N>
  static void collect(const std::array<Jet, M>& residuals, TensorView<double, M, N> jacobian, int& next) {
    double* target = jacobian.data();
    for (const Jet& residual : residuals) target = std::copy_n(residual.v.data() + next, N, target);
    next += static_cast<int>(N);
  }
};

template <std::size_t M, class Functor, std::size_t... Ns>
constexpr Expr<double, M> call_functor(const TracedOpaque<Functor>& functor, const Expr<double, Ns>&... blocks) {
  using Residuals = Expr<double, M>;
  using Jacobians = FunctorJacobians<Functor, M, Ns...>;
  const auto value = [&](const auto&... x) {
    return loopgrad::external<FunctorValue<Functor, M, Ns...>>(functor, x...);
  };
  const auto backward = [&](const Expr<double, Ns>&... x, const Residuals& /*y*/, const Residuals& dy) {
    return std::apply([&](const auto&... jacobian) { return std::tuple{loopgrad::matmul(dy, jacobian)...}; },
                      loopgrad::external<Jacobians>(functor, x...));
  };
  return loopgrad::custom_gradient(value, backward)(blocks...);
}

template <class V>
concept StaticBlock = Traceable<V> && std::same_as<ElementIn<V>, double> && rank_in<V> == 1 && shape_in<V>[0] != dyn;

}  // namespace detail::solver

/// The `M` residuals of a lent functor with `template <class T> bool operator()(const T* block..., T* out) const`.
/// `ceres::Jet` gives their first derivatives, and `false` throws `DomainError`.
template <std::size_t M, class Functor, Traceable... Blocks>
constexpr Expr<double, M> ceres_functor(const TracedOpaque<Functor>& functor, const Blocks&... blocks) {
  constexpr bool fit = M != dyn && sizeof...(Blocks) > 0 && (detail::solver::StaticBlock<Blocks> && ...);
  static_assert(fit,
                "loopgrad: ceres_functor takes vectors of doubles with static extents; give a dyn one its extent with "
                "Expr<double, N>(x), and make a scalar one with stack(x)");
  if constexpr (fit)
    return detail::solver::call_functor<M>(functor, detail::lift(blocks)...);
  else
    return detail::placeholder<Expr<double, M>>();
}

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
