#pragma once

#include <loopgrad/prologue.inc>

#include <cmath>
#include <cstdint>
#include <loopgrad/optim/optimiser.hpp>

namespace loopgrad {

/// The options of `Adam` and `LazyAdam`.
struct AdamOptions {
  double learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// Decoupled from the gradient, as in AdamW.
  double weight_decay = 0;
};

/// What `Adam` and `LazyAdam` keep: the count of steps, and running means of each gradient and of its square.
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

  static double retained_share(const Options& options) { return 1 - (options.learning_rate * options.weight_decay); }

  template <class T>
  struct Kernel {
    Options options;
    double rate;
    double correction;
    MovingAverage<T> first_average{options.beta1};
    MovingAverage<T> second_average{options.beta2};
    // The bias correction magnifies a root by up to 1 / sqrt(1 - beta2).
    SquareStorage<T> squares{negligible_beside<T>(options.epsilon) * std::sqrt(1 - options.beta2)};
    Batch<T> corrected_rate = setting<T>(rate);
    Batch<T> root_correction = setting<T>(correction);
    Batch<T> epsilon = setting<T>(options.epsilon);
    Batch<T> retained = setting<T>(retained_share(options));

    Kernel(const Options& settings, std::int64_t steps)
        : options(settings),
          rate(options.learning_rate / filled_share(options.beta1, steps)),
          correction(1 / std::sqrt(filled_share(options.beta2, steps))) {}

    [[nodiscard, gnu::always_inline]] bool update(Batch<T> gradient, Batch<T>& parameter, Batch<T>& first,
                                                  Batch<T>& second) const {
      const Batch<T> mean_square = second_average.with_square(second, gradient);
      if (!squares.fits(second, gradient, mean_square)) return false;
      first = flush_subnormal<T>(first_average.with(first, gradient));
      second = flush_positive_subnormal<T>(mean_square);
      const Batch<T> spread = simd::fma(optim::square_root(second), root_correction, epsilon);
      parameter = (parameter * retained) - (corrected_rate * first / spread);
      return true;
    }

    void update_wide(Wide gradient, T& parameter, T& first, T& second) const {
      const Wide mean = (widen(options.beta1) * widen(first)) + (widen(1 - options.beta1) * gradient);
      const Wide mean_square =
          (widen(options.beta2) * squares.decode(second)) + (widen(1 - options.beta2) * gradient * gradient);
      const Wide spread = (std::sqrt(mean_square) * widen(correction)) + widen(options.epsilon);
      parameter = static_cast<T>((widen(parameter) * widen(retained_share(options))) - (widen(rate) * mean / spread));
      first = static_cast<T>(mean);
      second = squares.encode(mean_square);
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

#include <loopgrad/epilogue.inc>
