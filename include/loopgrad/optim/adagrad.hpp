#pragma once

#include <algorithm>
#include <cstdint>
#include <loopgrad/optim/optimiser.hpp>

namespace loopgrad {

struct AdagradOptions {
  double learning_rate = 0.01;
  double initial_accumulator = 0;
  double epsilon = 1e-10;
};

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

  template <class Dense, class Parameters>
  static State<Dense> start(const Parameters& parameters, const Options& options) {
    State<Dense> state{0, optim::zeros_shaped_as(parameters)};
    if (options.initial_accumulator != 0) {
      detail::for_each_leaf(state.accumulator, [&]<class A>(A& leaf) {
        std::fill_n(leaf_access::elements(leaf), leaf_access::size_of(leaf),
                    static_cast<ElementType<A>>(options.initial_accumulator));
      });
    }
    return state;
  }

  template <class T>
  struct Kernel {
    Batch<T> rate;
    Batch<T> epsilon;

    Kernel(const Options& options, std::int64_t /*steps*/)
        : rate(setting<T>(options.learning_rate)), epsilon(setting<T>(options.epsilon)) {}

    [[gnu::always_inline]] void operator()(Batch<T> gradient, Batch<T>& parameter, Batch<T>& accumulator) const {
      accumulator = simd::fma(gradient, gradient, accumulator);
      parameter -= rate * gradient / (optim::square_root(accumulator) + epsilon);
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
