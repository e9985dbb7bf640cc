#pragma once

#include <loopgrad/prologue.inc>

#include <cstdint>
#include <loopgrad/optim/optimiser.hpp>

namespace loopgrad {

/// The options of `Sgd`.
struct SgdOptions {
  double learning_rate = 0.01;
};

/// What `Sgd` keeps: the count of steps.
template <class Steps>
struct SgdState {
  Steps steps;
};

/// The options of `Momentum` and `LazyMomentum`.
struct MomentumOptions {
  double learning_rate = 0.01;
  double momentum = 0.9;
  bool nesterov = false;
};

/// What `Momentum` and `LazyMomentum` keep: the count of steps, and each parameter's velocity.
template <class Steps, class Velocity>
struct MomentumState {
  Steps steps;
  Velocity velocity;
};

namespace detail::optim {

struct SgdRule {
  static constexpr const char* name = "Sgd";
  using Options = SgdOptions;
  template <class Dense>
  using State = SgdState<std::int64_t>;

  static void check(const Options& options, Site site) {
    check_not_negative(site, "learning_rate", options.learning_rate);
  }

  template <class Dense, class Parameters>
  static State<Dense> start(const Parameters& /*parameters*/, const Options& /*options*/) {
    return {0};
  }

  template <class T>
  struct Kernel {
    Batch<T> rate;

    Kernel(const Options& options, std::int64_t /*steps*/) : rate(setting<T>(options.learning_rate)) {}

    [[gnu::always_inline]] void update(Batch<T> gradient, Batch<T>& parameter) const { parameter -= rate * gradient; }
  };
};

struct MomentumRule {
  static constexpr const char* name = "Momentum";
  using Options = MomentumOptions;
  template <class Dense>
  using State = MomentumState<std::int64_t, Dense>;

  static void check(const Options& options, Site site) {
    check_not_negative(site, "learning_rate", options.learning_rate);
    check_decay_rate(site, "momentum", options.momentum);
  }

  template <class Dense, class Parameters>
  static State<Dense> start(const Parameters& parameters, const Options& /*options*/) {
    return {0, optim::zeros_shaped_as(parameters)};
  }

  template <class T>
  struct Kernel {
    Batch<T> rate;
    Batch<T> momentum;
    bool nesterov;

    Kernel(const Options& options, std::int64_t /*steps*/)
        : rate(setting<T>(options.learning_rate)), momentum(setting<T>(options.momentum)), nesterov(options.nesterov) {}

    [[gnu::always_inline]] void update(Batch<T> gradient, Batch<T>& parameter, Batch<T>& velocity) const {
      velocity = flush_subnormal<T>(simd::fma(momentum, velocity, gradient));
      parameter -= rate * (nesterov ? simd::fma(momentum, velocity, gradient) : velocity);
    }
  };
};

}  // namespace detail::optim

/// Plain gradient descent. A sparse step is exact and costs only its rows.
template <ParameterGroup Dense>
class Sgd : public detail::optim::Optimiser<detail::optim::SgdRule, detail::optim::MissingRows::skip, Dense> {
 public:
  using Sgd::Optimiser::Optimiser;
};
template <class Parameters>
Sgd(const Parameters&, const SgdOptions& = {}) -> Sgd<detail::optim::DenseGroup<Parameters>>;

/// Gradient descent with momentum. Rows that a sparse gradient leaves out keep moving, so a step visits them all.
template <ParameterGroup Dense>
class Momentum
    : public detail::optim::Optimiser<detail::optim::MomentumRule, detail::optim::MissingRows::update, Dense> {
 public:
  using Momentum::Optimiser::Optimiser;
};
template <class Parameters>
Momentum(const Parameters&, const MomentumOptions& = {}) -> Momentum<detail::optim::DenseGroup<Parameters>>;

/// `Momentum`, except that rows which a sparse gradient leaves out stay as they are, velocity included.
template <ParameterGroup Dense>
class LazyMomentum
    : public detail::optim::Optimiser<detail::optim::MomentumRule, detail::optim::MissingRows::skip, Dense> {
 public:
  using LazyMomentum::Optimiser::Optimiser;
};
template <class Parameters>
LazyMomentum(const Parameters&, const MomentumOptions& = {}) -> LazyMomentum<detail::optim::DenseGroup<Parameters>>;

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
