// `grad`, `value_and_grad` and `vjp`.
#pragma once

#include <loopgrad/transform/selection.hpp>

namespace loopgrad {
namespace detail {

/// Gives the outputs and then the gradients. The seeds follow the inputs; with none, the first output is a loss.
template <bool WithValue>
constexpr NodeId expand_reverse_mode(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  Replayed call(replay, entry);
  Nodes seeds = replay.operands(entry, call.next_operand);
  if (seeds.size == 0) seeds.push(g.number(g[call.outputs[0]].type, 1));
  Nodes wanted;
  wanted.append(call.outputs.items, WithValue ? call.outputs.size : seeds.size);
  conform_seeds(g, seeds, wanted);
  Table<RepeatedCheck> repeats;
  const Nodes gradients = pull_back(g, wanted, seeds, call.inputs, SeedZeros::numbers, &repeats);
  call.outputs.append(gradients.items, gradients.size);
  return give_checked(replay, entry, wanted, call.outputs, repeats);
}

template <class F, class... Args>
constexpr bool check_loss() {
  constexpr bool is_loss = [] {
    if constexpr (Call<F, Args...>::has_aux)
      return FloatingScalar<std::tuple_element_t<0, OutputOf<F, Args...>>>;
    else
      return FloatingScalar<OutputOf<F, Args...>>;
  }();
  static_assert(is_loss,
                "loopgrad: grad needs a function that returns one floating scalar; reduce the result with sum, return "
                "with_aux(loss, extra...), or use vjp or jacobian");
  return is_loss;
}

template <class F, class Chosen, bool WithValue>
struct Grad : Stored<F> {
  using Stored<F>::Stored;

  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    if constexpr (!check_derivative<F, Args...>(Chosen{})) {
      return placeholder<Expr<double>>();
    } else {
      using Chose = Selection<F, Chosen, Args...>;
      using All = typename Prepended<OutputOf<F, Args...>, typename Chose::Inputs>::type;
      const F& f = this->stored();
      constexpr bool is_loss = check_loss<F, Args...>();
      const All all =
          is_loss ? Chose(f, args...).template record<All>(expand_reverse_mode<WithValue>, "grad", [](Construct&) {})
                  : placeholders<All>();
      if constexpr (WithValue)
        return all;
      else
        return detail::without_value(all);
    }
  }
};

template <class F, class Chosen>
struct Vjp : Stored<F> {
  using Stored<F>::Stored;

  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    return detail::split_arguments<1>([this](auto seeds, auto&... own) { return this->differentiate(seeds, own...); },
                                      args...);
  }

 private:
  template <class Seeds, class... Args>
  constexpr auto differentiate(const Seeds& seeds, Args&... args) const {
    if constexpr (!check_derivative<F, Args...>(Chosen{})) {
      return placeholder<Expr<double>>();
    } else {
      using Chose = Selection<F, Chosen, Args...>;
      using Outputs = std::tuple<OutputOf<F, Args...>>;
      using All = typename Prepended<OutputOf<F, Args...>, typename Chose::Inputs>::type;
      if constexpr (check_seeds<Outputs, Seeds>()) {
        const F& f = this->stored();
        const auto add_seeds = [&](Construct& construct) {
          detail::intern_as<Outputs>(construct.recording, seeds, construct.operands, {"vjp", nullptr, 0});
        };
        return detail::without_value(
            Chose(f, args...).template record<All>(expand_reverse_mode<false>, "vjp", add_seeds, seeds));
      } else {
        return detail::without_value(placeholders<All>());
      }
    }
  }
};

}  // namespace detail

/// The gradient of a scalar function with respect to the arguments at `Is`, the first by default.
/// For several it is a tuple.
template <std::size_t... Is, Transformable F>
constexpr auto grad(F f) {
  return detail::Function(detail::Grad<F, detail::Positions<Is...>, false>(f));
}

/// `std::tuple{value, gradients...}`.
template <std::size_t... Is, Transformable F>
constexpr auto value_and_grad(F f) {
  return detail::Function(detail::Grad<F, detail::Positions<Is...>, true>(f));
}

/// As `grad`, for any outputs: it takes one more argument in their form, which weights them.
template <std::size_t... Is, Transformable F>
constexpr auto vjp(F f) {
  return detail::Function(detail::Vjp<F, detail::Positions<Is...>>(f));
}

}  // namespace loopgrad
