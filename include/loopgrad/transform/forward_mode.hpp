// `jvp` and `hvp`.
#pragma once

#include <loopgrad/transform/reverse_mode.hpp>

namespace loopgrad {
namespace detail {

/// Copies a replayed function with tangents. Returns its outputs, and then their tangents in each direction;
/// `seed(k, direction)` is the tangent of input `k`, or none.
template <class Seed>
constexpr Nodes push_forward(Builder& g, const Replayed& call, int directions, SeedZeros zeros, Seed seed) {
  const int site = g.site;
  Nodes seeds;
  for (int k = 0; k < directions * call.inputs.size; ++k) seeds.push(seed(k % call.inputs.size, k / call.inputs.size));
  Forward forward(g, call.outputs, call.inputs, directions);
  for (int k = 0; k < seeds.size; ++k)
    forward.set_tangent(call.inputs[k % call.inputs.size], k / call.inputs.size, seeds[k]);
  if (zeros == SeedZeros::structural) forward.mask_seeds(call.inputs);
  forward.visit_region(call.region, call.first_node);
  g.site = site;
  Nodes results;
  for (const NodeId output : call.outputs) results.push(forward.primal(output));
  for (int direction = 0; direction < directions; ++direction)
    for (const NodeId output : call.outputs) results.push(forward.dense_tangent(output, direction));
  return results;
}

constexpr NodeId expand_jvp(Replay& replay, const Entry& entry) {
  const Replayed call(replay, entry);
  Nodes seeds = replay.operands(entry, call.next_operand);
  conform_seeds(replay.g, seeds, call.inputs);
  const Nodes results =
      push_forward(replay.g, call, 1, SeedZeros::numbers, [&](int k, int /*direction*/) { return seeds[k]; });
  Nodes values;
  values.append(results.items, call.outputs.size);
  return give_checked(replay, entry, values, results);
}

template <class F, class Chosen>
struct Jvp : Stored<F> {
  using Stored<F>::Stored;

  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    return detail::split_arguments<Chosen::size()>(
        [this](auto seeds, auto&... own) { return this->differentiate(seeds, own...); }, args...);
  }

 private:
  template <class Seeds, class... Args>
  constexpr auto differentiate(const Seeds& seeds, Args&... args) const {
    if constexpr (!check_derivative<F, Args...>(Chosen{})) {
      return placeholders<Late<F, std::tuple<double, double>>>();
    } else {
      using Chose = Selection<F, Chosen, Args...>;
      using Both = std::tuple<OutputOf<F, Args...>, OutputOf<F, Args...>>;
      if constexpr (check_seeds<typename Chose::Inputs, Seeds>()) {
        const F& f = this->stored();
        const auto add_seeds = [&](Construct& construct) {
          detail::intern_as<typename Chose::Inputs>(construct.recording, seeds, construct.operands,
                                                    {"jvp", nullptr, 0});
        };
        return Chose(f, args...).template record<Both>(expand_jvp, "jvp", add_seeds, seeds);
      } else {
        return placeholders<Both>();
      }
    }
  }
};

template <class F, std::size_t I>
struct Hvp : Stored<F> {
  using Stored<F>::Stored;

  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    using Slope = Grad<F, Positions<I>, false>;
    return detail::densified(std::get<1>(Jvp<Slope, Positions<I>>(Slope(this->stored()))(args...)));
  }
};

}  // namespace detail

/// `std::tuple{y, dy}` in forward mode. It takes one tangent for each of `Is` after the function's own arguments.
template <std::size_t... Is, Transformable F>
constexpr auto jvp(F f) {
  return detail::Function(detail::Jvp<F, detail::Positions<Is...>>(f));
}

/// The Hessian with respect to argument `I` times a vector, which follows the function's own arguments.
template <std::size_t I = 0, Transformable F>
constexpr auto hvp(F f) {
  return detail::Function(detail::Hvp<F, I>(f));
}

}  // namespace loopgrad
