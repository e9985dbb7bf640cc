#pragma once

#include <cmath>
#include <cstdint>
#include <loopgrad/optim/optimiser.hpp>

namespace loopgrad {

struct AdamOptions {
  double learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// Decoupled from the gradient, as in AdamW.
  double weight_decay = 0;
};

template <class Steps, class FirstMoment, class SecondMoment>
struct AdamState {
  Steps steps;
  FirstMoment first_moment;
  SecondMoment second_moment;
};

namespace detail::optim {

struct AdamRule {
  static constexpr const char* name = "Adam";
  using Options = AdamOptions;
  template <class Dense>
  using State = AdamState<std::int64_t, Dense, Dense>;

  static void check(const Options& options, Site site) {
    check_not_negative(site, "learning_rate", options.learning_rate);
    check_decay_rate(site, "beta1", options.beta1);
    check_decay_rate(site, "beta2", options.beta2);
    check_epsilon(site, options.epsilon);
    check_not_negative(site, "weight_decay", options.weight_decay);
  }

  template <class Dense, class Parameters>
  static State<Dense> start(const Parameters& parameters, const Options& /*options*/) {
    return {0, optim::zeros_shaped_as(parameters), optim::zeros_shaped_as(parameters)};
  }

  /// The share of an average's weight that `steps` gradients have filled; the rest is its starting zero.
  static double filled_share(double beta, std::int64_t steps) { return 1 - std::pow(beta, static_cast<double>(steps)); }

  template <class T>
  struct Kernel {
    Batch<T> first_weight;
    Batch<T> second_weight;
    Batch<T> corrected_rate;
    Batch<T> root_correction;
    Batch<T> epsilon;
    Batch<T> retained;

    Kernel(const Options& options, std::int64_t steps)
        : first_weight(setting<T>(1 - options.beta1)),
          second_weight(setting<T>(1 - options.beta2)),
          corrected_rate(setting<T>(options.learning_rate / filled_share(options.beta1, steps))),
          root_correction(setting<T>(1 / std::sqrt(filled_share(options.beta2, steps)))),
          epsilon(setting<T>(options.epsilon)),
          retained(setting<T>(1 - (options.learning_rate * options.weight_decay))) {}

    [[gnu::always_inline]] void operator()(Batch<T> gradient, Batch<T>& parameter, Batch<T>& first,
                                           Batch<T>& second) const {
      first = flush_subnormal<T>(simd::fma(first_weight, gradient - first, first));
      second = flush_subnormal<T>(simd::fma(second_weight, (gradient * gradient) - second, second));
      const Batch<T> spread = simd::fma(optim::square_root(second), root_correction, epsilon);
      parameter = (parameter * retained) - (corrected_rate * first / spread);
    }
  };
};

}  // namespace detail::optim

/// Exact Adam. Rows that a sparse gradient leaves out keep moving, so a step visits them all.
template <ParameterGroup Dense>
class Adam : public detail::optim::Optimiser<detail::optim::AdamRule, detail::optim::MissingRows::update, Dense> {
 public:
  using Adam::Optimiser::Optimiser;
};
template <class Parameters>
Adam(const Parameters&, const AdamOptions& = {}) -> Adam<detail::optim::DenseGroup<Parameters>>;

/// `Adam`, except that rows which a sparse gradient leaves out stay as they are, moments included.
template <ParameterGroup Dense>
class LazyAdam : public detail::optim::Optimiser<detail::optim::AdamRule, detail::optim::MissingRows::skip, Dense> {
 public:
  using LazyAdam::Optimiser::Optimiser;
};
template <class Parameters>
LazyAdam(const Parameters&, const AdamOptions& = {}) -> LazyAdam<detail::optim::DenseGroup<Parameters>>;

}  // namespace loopgrad
