#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/optim/groups.hpp>
#include <loopgrad/optim/updater.hpp>

namespace loopgrad::detail::optim {

/// What every optimiser does. A `Rule` supplies:
///   `Options`, and `check(options, site)`;
///   `State<Dense>`, a group of the step count and then one `Dense` for each value kept, and `start(...)` to make it;
///   `Kernel<T>(options, steps)`, whose `update` changes one batch, and which may be `Squaring`.
template <class Rule, MissingRows Missing, class Dense>
class Optimiser {
 public:
  using Options = typename Rule::Options;
  using State = typename Rule::template State<Dense>;

  /// May be changed between steps, as a learning-rate schedule does.
  Options options;

  /// Takes the shapes of `parameters` and keeps no reference to them.
  template <GradientGroup Parameters>
  explicit Optimiser(const Parameters& parameters, const Options& settings = {}, Caller caller = Caller::here())
      : options(checked(settings, caller)), state_(Rule::template start<Dense>(parameters, options)) {}

  /// Moves `parameters` against `gradient_scale` times `gradients`. If it throws, nothing has changed.
  template <ParameterGroup Parameters, GradientGroup Gradients>
  void step(Parameters&& parameters, const Gradients& gradients, double gradient_scale = 1,
            Caller caller = Caller::here()) {
    const Site site = caller.in(Rule::name);
    Rule::check(options, site);
    check_not_negative(site, "the gradient's scale", gradient_scale);
    optim::check_shapes(parameters, gradients, "gradient", site);
    detail::unpack_group(state_, [&](std::int64_t& steps, auto&... kept) {
      (optim::check_shapes(parameters, kept, "optimiser state", site), ...);
      if (steps < 0 || steps == INT64_MAX) raise<DomainError>(site, "the state's count of steps is {}", steps);
      ++steps;
      detail::zip_leaves([&](auto&... leaves) { this->update_leaf(gradient_scale, leaves...); }, gradients, parameters,
                         kept...);
    });
  }

  /// Everything that the next step depends on besides `options`, as a group that can be saved and loaded.
  [[nodiscard]] State& state() noexcept { return state_; }
  [[nodiscard]] const State& state() const noexcept { return state_; }

 private:
  static const Options& checked(const Options& settings, Caller caller) {
    Rule::check(settings, caller.in(Rule::name));
    return settings;
  }

  template <class GradientType, class... Arrays>
  void update_leaf(double gradient_scale, const GradientType& gradient, Arrays&... arrays) const {
    using T = ElementType<GradientType>;
    using Kernel = typename Rule::template Kernel<T>;
    const Updater<T, Kernel, sizeof...(Arrays)> updater(Kernel(options, state_.steps), gradient_scale,
                                                        {leaf_access::elements(arrays)...});
    if constexpr (is_sparse<GradientType>)
      updater.template sparse<Missing>(gradient);
    else
      updater.dense(leaf_access::elements(gradient), leaf_access::size_of(gradient));
  }

  State state_;
};

}  // namespace loopgrad::detail::optim
