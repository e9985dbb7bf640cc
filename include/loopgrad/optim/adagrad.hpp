#pragma once

#include <loopgrad/prologue.inc>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <loopgrad/optim/optimiser.hpp>

namespace loopgrad {

/// The options of `Adagrad`.
struct AdagradOptions {
  double learning_rate = 0.01;
  double initial_accumulator = 0;
  double epsilon = 1e-10;
};

/// What `Adagrad` keeps: the count of steps, and each parameter's summed squared gradients.
template <class Steps, class Accumulator>
struct AdagradState {
  Steps steps;
  Accumulator accumulator;
};

namespace detail::optim {

struct AdagradRule {
  static constexpr const char* name = "Adagrad";
  using Options = AdagradOptions;
  template <class Dense>
  using State = AdagradState<std::int64_t, Dense>;

  static void check(const Options& options, Site site) {
    check_not_negative(site, "learning_rate", options.learning_rate);
    check_not_negative(site, "initial_accumulator", options.initial_accumulator);
    check_epsilon(site, options.epsilon);
  }

  template <class T>
  static SquareStorage<T> square_storage(const Options& options) {
    return SquareStorage<T>(negligible_beside<T>(options.epsilon));
  }

  template <class Dense, class Parameters>
  static State<Dense> start(const Parameters& parameters, const Options& options) {
    State<Dense> state{0, optim::zeros_shaped_as(parameters)};
    if (options.initial_accumulator != 0) {
      detail::for_each_leaf(state.accumulator, [&]<class A>(A& leaf) {
        using T = ElementType<A>;
        const T initial = square_storage<T>(options).encode(widen(options.initial_accumulator));
        std::fill_n(leaf_access::elements(leaf), leaf_access::size_of(leaf), initial);
      });
    }
    return state;
  }

  template <class T>
  struct Kernel {
    Options options;
    SquareStorage<T> squares = square_storage<T>(options);
    Batch<T> rate = setting<T>(options.learning_rate);
    Batch<T> epsilon = setting<T>(options.epsilon);

    Kernel(const Options& settings, std::int64_t /*steps*/) : options(settings) {}

    [[nodiscard, gnu::always_inline]] bool update(Batch<T> gradient, Batch<T>& parameter, Batch<T>& accumulator) const {
      const Batch<T> total = simd::fma(gradient, gradient, accumulator);
      if (!squares.fits(accumulator, gradient, total)) return false;
      accumulator = total;
      parameter -= rate * gradient / (optim::square_root(total) + epsilon);
      return true;
    }

    void update_wide(Wide gradient, T& parameter, T& accumulator) const {
      const Wide total = squares.decode(accumulator) + (gradient * gradient);
      const Wide spread = std::sqrt(total) + widen(options.epsilon);
      parameter = static_cast<T>(widen(parameter) - (widen(options.learning_rate) * gradient / spread));
      accumulator = squares.encode(total);
    }
  };
};

}  // namespace detail::optim

/// Divides each step by the root of the summed squared gradients. A sparse step is exact and costs only its rows.
template <ParameterGroup Dense>
class Adagrad : public detail::optim::Optimiser<detail::optim::AdagradRule, detail::optim::MissingRows::skip, Dense> {
 public:
  using Adagrad::Optimiser::Optimiser;
};
template <class Parameters>
Adagrad(const Parameters&, const AdagradOptions& = {}) -> Adagrad<detail::optim::DenseGroup<Parameters>>;

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
