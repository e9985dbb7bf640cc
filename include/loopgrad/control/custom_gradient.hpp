// Steering derivatives from inside a traced function: `gradients`, `stop_gradient` and `custom_gradient`.
#pragma once

#include <array>
#include <loopgrad/control/loop.hpp>
#include <loopgrad/derive/kept_checks.hpp>
#include <loopgrad/derive/projections.hpp>
#include <loopgrad/derive/rule_modes.hpp>
#include <loopgrad/ops/reductions.hpp>
#include <loopgrad/trace/stored.hpp>
#include <tuple>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_stop_gradient(Replay& replay, const Entry& entry) {
  return stopped(replay.g, replay.operand(entry, 0));
}

/// Seeds in the shapes of `outputs`; an output that is not floating gets none.
constexpr void conform_seeds(Builder& g, Nodes& seeds, const Nodes& outputs) {
  for (int k = 0; k < seeds.size; ++k)
    seeds[k] = is_real(g[outputs[k]].type) ? conform(g, seeds[k], g[outputs[k]].shape) : no_node;
}

/// The operands are the inputs, the outputs and as many seeds; the number counts the inputs.
constexpr NodeId expand_gradients(Replay& replay, const Entry& entry) {
  const Nodes inputs = replay.operands(entry, 0, replay.small_number(entry, 0));
  const Nodes outputs = replay.operands(entry, inputs.size, (entry.operand_count - inputs.size) / 2);
  Nodes seeds = replay.operands(entry, inputs.size + outputs.size);
  conform_seeds(replay.g, seeds, outputs);
  Table<RepeatedCheck> repeats;
  --replay.g.derivation.pending;
  const Nodes gradients = pull_back(replay.g, outputs, seeds, inputs, SeedZeros::numbers, &repeats);
  ++replay.g.derivation.pending;
  return give_checked(replay, entry, outputs, gradients, repeats);
}

/// A group may hold integers beside what is differentiated; they get zeros.
template <class... Vs>
constexpr bool check_differentiable() {
  static_assert((any_floating<Vs> && ...),
                "loopgrad: there is no derivative by an integer or bool; pass a floating value, such as 2.0 for 2, or "
                "name another argument, as in grad<1>(f)");
  return (any_floating<Vs> && ...);
}

template <class V>
concept FloatingScalar = Traceable<V> && rank_in<V> == 0 && std::is_floating_point_v<ElementIn<V>>;

template <class Outputs, class Seeds>
constexpr bool check_seeds() {
  constexpr bool fits = Fit<Lifted<Outputs>, Seeds>::mismatch == Mismatch::none;
  static_assert(fits,
                "loopgrad: dy or dx must have the form, shapes and element types of the values that it goes with");
  return fits;
}

struct AnyValue {
  template <TraceableGroup V>
  constexpr AnyValue(const V& /*value*/) {}
};

constexpr NodeId rule_parameter(Builder& g, NodeId like, int position) {
  return g.unique(code<op::Parameter>, g[like].type, g[like].shape, no_node, no_node, no_node, position);
}

/// The operands are the function, its rules, which the number counts, and the arguments.
constexpr NodeId expand_custom(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const bool has_forward = replay.number(entry, 0) == 2;
  Nodes parameters = replay.operands(entry, has_forward ? 3 : 2);
  const int count = parameters.size;
  const NodeId arguments = g.list(parameters);
  Nodes constants;
  for (const NodeId argument : parameters) constants.push(stopped(g, argument));
  Nodes outputs = replay.call(entry, 0, constants);

  // Parameter k is output k. Their gradients follow, and then the arguments' tangents.
  const RegionId rule = open_rule(g);
  for (int k = 0; k < 2 * outputs.size; ++k) parameters.push(rule_parameter(g, outputs[k % outputs.size], k));
  Nodes gradients = replay.call(entry, 1, parameters);
  for (int k = 0; k < gradients.size; ++k) gradients[k] = conform(g, gradients[k], g[parameters[k]].shape);
  if (has_forward) {
    parameters.size = count + outputs.size;
    for (int k = 0; k < count; ++k) parameters.push(rule_parameter(g, parameters[k], (2 * outputs.size) + k));
    // The outputs' tangents follow the arguments' gradients.
    const Nodes tangents = replay.call(entry, 2, parameters);
    for (int k = 0; k < tangents.size; ++k) gradients.push(conform(g, tangents[k], g[outputs[k]].shape));
  }
  const NodeId custom = close_rule(g, rule, arguments, g.list(outputs), g.list(gradients));
  for (int k = 0; k < outputs.size; ++k)
    outputs[k] =
        g.make(code<op::CustomResult>, g[outputs[k]].type, g[outputs[k]].shape, custom, outputs[k], no_node, k);
  return replay.give(entry, outputs);
}

/// Runs the custom rules. `seed(k, output)` gives the gradient of output `k`, and `tangent(argument)` that argument's
/// tangent; either may be none.
template <class Seed, class Tangent>
constexpr Nodes run_rule(Cloner& cloner, NodeId custom, Seed seed, Tangent tangent) {
  Builder& g = cloner.g;
  const Nodes outputs = g.elements(cloner(g[custom].in[op::Custom::outputs]));
  for (const Nodes nodes = cloner.members(g.region_of(custom)); const NodeId node : nodes) {
    if (!g.is<op::Parameter>(node)) continue;
    const auto position = static_cast<int>(g[node].attribute);
    NodeId value = no_node;
    if (position < 2 * outputs.size) {
      const int k = position % outputs.size;
      const NodeId output = g.make(code<op::CustomResult>, g[outputs[k]].type, g[outputs[k]].shape, cloner(custom),
                                   outputs[k], no_node, k);
      value = position < outputs.size ? output : seed(k, output);
    } else {
      value = tangent(g.element(g[custom].in[op::Custom::arguments], position - (2 * outputs.size)));
    }
    // Equal zeros let the tangents of several outputs share their work.
    if (value == no_node) value = broadcast(g, g.constant(g[node].type, 0), cloner(g[node].shape));
    cloner.copies[node] = value;
  }
  cloner.inline_region(g.region_of(custom));
  return g.elements(cloner(g[custom].in[op::Custom::gradients]));
}

template <class Seed>
constexpr Nodes run_backward_rule(Cloner& cloner, NodeId custom, Seed seed) {
  Nodes gradients = run_rule(cloner, custom, seed, [](NodeId /*argument*/) { return no_node; });
  gradients.size = cloner.g.elements(cloner.g[custom].in[op::Custom::arguments]).size;
  return gradients;
}

struct NoForwardRule {};

template <class F, class Backward, class ForwardRule = NoForwardRule>
class CustomGradient : Stored<F, 0>, Stored<Backward, 1>, Stored<ForwardRule, 2> {
 public:
  constexpr CustomGradient() = default;
  constexpr CustomGradient(const F& f, const Backward& backward, const ForwardRule& forward = {})
      : Stored<F, 0>(f), Stored<Backward, 1>(backward), Stored<ForwardRule, 2>(forward) {}

  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    using Output = Lifted<std::invoke_result_t<const F&, Lifted<Args>&...>>;
    if constexpr (check_rule<Output, Lifted<Args>...>() && check_forward_rule<Output, Lifted<Args>...>()) {
      const Site site{"custom_gradient", nullptr, 0};
      const auto gather = [&](Construct& construct) {
        Recording& recording = construct.recording;
        construct.operands.push(record_lambda<Lifted<Args>...>(recording, [&](Table<Int>& results, auto&... x) {
          detail::intern_leaves(recording, Stored<F, 0>::stored()(x...), results);
        }));
        construct.operands.push(
            record_lambda<Lifted<Args>..., Output, Output>(recording, [&](Table<Int>& results, auto&... x) {
              const auto gradients = Stored<Backward, 1>::stored()(x...);
              detail::intern_as<Gradients<std::remove_const_t<decltype(gradients)>, Lifted<Args>...>>(
                  recording, gradients, results, site);
            }));
        if constexpr (has_forward) {
          construct.operands.push(
              record_lambda<Lifted<Args>..., Output, Lifted<Args>...>(recording, [&](Table<Int>& results, auto&... x) {
                detail::intern_as<Output>(recording, Stored<ForwardRule, 2>::stored()(x...), results, site);
              }));
        }
        construct.numbers.push(has_forward ? 2 : 1);
        construct.take(args...);
      };
      return detail::record_construct<Output>(EntryKind::construct, expand_custom, site, gather, args...);
    } else {
      return placeholders<Output>();
    }
  }

 private:
  static constexpr bool has_forward = !std::same_as<ForwardRule, NoForwardRule>;

  /// A single gradient need not come in a tuple.
  template <class Returned, class... Args>
  using Gradients =
      std::conditional_t<sizeof...(Args) == 1 && Fit<std::tuple<Args...>, Returned>::mismatch == Mismatch::structure,
                         std::tuple_element_t<0, std::tuple<Args..., void>>, std::tuple<Args...>>;

  template <class Output, class... Args>
  static constexpr bool check_rule() {
    constexpr bool callable = std::is_invocable_v<const Backward&, Args&..., Output&, Output&>;
    static_assert(callable, "loopgrad: custom_gradient's backward must take the arguments, then y, then dy");
    if constexpr (callable) {
      using Returned = std::remove_cvref_t<std::invoke_result_t<const Backward&, Args&..., Output&, Output&>>;
      constexpr bool fits = Fit<Gradients<Returned, Args...>, Returned>::mismatch == Mismatch::none;
      static_assert(
          fits,
          "loopgrad: custom_gradient's backward must return one gradient an argument, of that argument's type "
          "and shape; several go in a std::tuple");
      return fits;
    } else {
      return false;
    }
  }

  template <class Output, class... Args>
  static constexpr bool check_forward_rule() {
    constexpr bool fits = !has_forward || requires(const ForwardRule& forward, Output& y, Args&... x) {
      requires Fit<Output, std::remove_cvref_t<decltype(forward(x..., y, x...))>>::mismatch == Mismatch::none;
    };
    static_assert(fits,
                  "loopgrad: custom_gradient's forward must take the arguments, then y, then a tangent for each "
                  "argument, and return a tangent of y's type and shape");
    return fits;
  }
};

}  // namespace detail

/// `x`, treated as a constant.
template <TraceableGroup V>
constexpr auto stop_gradient(V x) {
  return detail::transform_leaves(x, []<class E>(const E& leaf) {
    return detail::record_call<E>(detail::expand_stop_gradient, {"stop_gradient", nullptr, 0}, {}, leaf);
  });
}

/// A tuple of the gradients of `ys`, weighted by `dys`, with respect to the computed values `xs`. It stops at each.
template <TraceableGroup Ys, TraceableGroup Xs, TraceableGroup Seeds>
constexpr auto gradients(Ys ys, Xs xs, Seeds dys, detail::Caller caller = detail::Caller::here()) {
  using Result = std::conditional_t<detail::is_std_tuple<Xs>, detail::Lifted<Xs>, std::tuple<detail::Lifted<Xs>>>;
  if constexpr (detail::check_differentiable<Xs>() && detail::check_seeds<Ys, Seeds>()) {
    const detail::Site site = caller.in("gradients");
    const auto gather = [&](detail::Construct& construct) {
      detail::for_each_leaf(xs, [&](const auto& x) {
        // A constant is copied in afresh at each use, so nothing could be found to depend on it.
        if (detail::lift(x).handle.form != detail::Handle::Form::recorded)
          construct.recording.fail(detail::Diagnostic::gradient_by_constant);
      });
      construct.take(xs, ys);
      detail::intern_as<detail::Lifted<Ys>>(construct.recording, dys, construct.operands, site);
      construct.numbers.push(detail::leaves_in<Xs>);
    };
    return detail::record_construct<Result>(detail::EntryKind::gradients, detail::expand_gradients, site, gather, xs,
                                            ys);
  } else {
    return detail::placeholders<Result>();
  }
}

template <TraceableGroup Ys, TraceableGroup Xs>
constexpr auto gradients(Ys ys, Xs xs) {
  static_assert(
      !Traceable<Ys> || detail::FloatingScalar<Ys>,
      "loopgrad: gradients needs dys unless y is a floating scalar; pass ones_like(y) for the gradient of its sum");
  return gradients(ys, xs, ones_like(ys));
}

/// `gradients(y, {x, a})`, for values of one type.
template <TraceableGroup Ys, Traceable X, std::size_t N, TraceableGroup... Seeds>
  requires(sizeof...(Seeds) <= 1)
constexpr auto gradients(Ys ys, const X (&xs)[N], Seeds... dys) {
  return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    return gradients(ys, std::tuple{xs[Is]...}, dys...);
  }(std::make_index_sequence<N>{});
}

/// Braces lose the types of values that differ, and so of their gradients.
template <TraceableGroup Ys, std::size_t N, TraceableGroup... Seeds>
constexpr auto gradients(Ys /*ys*/, const detail::AnyValue (& /*xs*/)[N], Seeds... /*dys*/) {
  static_assert(detail::never<Ys>,
                "loopgrad: braces take values of one type and shape; write gradients(y, std::tuple{x, a}) for others");
  return std::tuple_cat(std::array<Expr<double>, N>{});
}

/// `f`, with `backward(args..., y, dy)` for its derivative. `backward` returns a gradient for each argument.
template <TracedFunction F, TracedFunction Backward>
constexpr detail::CustomGradient<F, Backward> custom_gradient(F f, Backward backward) {
  return {f, backward};
}

/// The same, with `forward(args..., y, dargs...)` for forward mode. It returns the tangent of `y`.
template <TracedFunction F, TracedFunction Backward, TracedFunction ForwardRule>
constexpr detail::CustomGradient<F, Backward, ForwardRule> custom_gradient(F f, Backward backward,
                                                                           ForwardRule forward) {
  return {f, backward, forward};
}

template <>
struct Gradient<op::StopGradient> : NoGradient {};

template <>
struct Gradient<op::Parameter> : NoGradient {};

template <>
struct Gradient<op::Custom> {
  static constexpr void reverse(detail::Reverse& r, detail::NodeId custom) {
    using namespace detail;
    Builder& g = r.g;
    const Nodes reached = r.reached_results(custom);
    const Nodes gradients = run_backward_rule(r.cloner(), custom, [&](int k, NodeId output) {
      for (const NodeId node : reached)
        if (g[node].attribute == k) return r.cotangent(node);
      return detail::zeros_like(g, output);
    });
    const Nodes arguments = g.elements(g[custom].in[op::Custom::arguments]);
    for (int k = 0; k < gradients.size; ++k) r.add(arguments[k], gradients[k], r.gate_of(reached));
  }

  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId custom, int /*direction*/) {
    f.cloner().copy(custom);
    return detail::no_node;
  }
};

template <>
struct Gradient<op::CustomResult> : detail::ReversedByProducer {
  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId node, int direction) {
    using namespace detail;
    Builder& g = f.g;
    const NodeId custom = g[node].in[op::CustomResult::custom];
    const Int position = g[node].attribute;
    if (has_forward_rule(g, custom)) {
      const Nodes all = run_rule(
          f.cloner(), custom, [](int /*k*/, NodeId /*output*/) { return no_node; },
          [&](NodeId argument) { return f.tangent(argument, direction); });
      return all[g.elements(g[custom].in[op::Custom::arguments]).size + static_cast<int>(position)];
    }
    // The backward rule is linear in `dy`, so its own gradient by `dy` is the forward derivative.
    Nodes probe;
    probe.push(detail::zeros_like(g, f.primal(node)));
    const Nodes inputs = watch(g, probe);
    const Nodes gradients = run_backward_rule(f.cloner(), custom, [&](int k, NodeId output) {
      return k == position ? inputs[0] : detail::zeros_like(g, output);
    });
    Nodes tangents = g.elements(g[custom].in[op::Custom::arguments]);
    for (NodeId& argument : tangents) argument = f.tangent(argument, direction);
    return pull_back(g, gradients, tangents, inputs)[0];
  }
};

}  // namespace loopgrad
