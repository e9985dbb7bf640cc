// The user's own elementwise operations.
#pragma once

#include <concepts>
#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/trace/expr.hpp>

namespace loopgrad {
namespace detail {

/// A rule may name another operation, whose rule names a third, without end.
inline constexpr int max_user_rule_depth = 6;

template <class Op, class T, std::size_t Arity>
constexpr T call_user(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {
  if constexpr (Arity == 1)
    return static_cast<T>(Op::value(a));
  else if constexpr (Arity == 2)
    return static_cast<T>(Op::value(a, b));
  else
    return static_cast<T>(Op::value(a, b, c));
}

/// Whether `Op::value` has a form for SIMD batches, as some of the library's own have.
template <class Op>
inline constexpr bool takes_batches = false;

template <class Op, class T, std::size_t Arity>
constexpr UserKernels<T> kernels_of() {
  if constexpr (takes_batches<Op>)
    return {call_user<Op, T, Arity>, call_user<Op, simd::Batch<T>, Arity>};
  else
    return {call_user<Op, T, Arity>, nullptr};
}

constexpr Term missing_partial(Builder& g, const RuleInputs& in) {
  g.report(Diagnostic::missing_rule);
  return {in.cotangent, no_node};
}

template <class T, int Depth>
struct UserContext {
  template <class Op, std::size_t... Positions>
  static constexpr UserFunction describe(std::index_sequence<Positions...> /*operands*/) {
    UserFunction function{
        {{}, {}, takes_batches<Op>}, {missing_partial, missing_partial, missing_partial}, !PassesNothingBack<Op>};
    if constexpr (std::same_as<T, float>)
      function.in_float = kernels_of<Op, T, sizeof...(Positions)>();
    else
      function.in_double = kernels_of<Op, T, sizeof...(Positions)>();
    if constexpr (Depth < max_user_rule_depth && requires { Gradient<Op>::rule; }) {
      constexpr bool is_complete = rule_length<Op> == sizeof...(Positions);
      static_assert(is_complete, "loopgrad: a Gradient's rule needs one tree for each operand of its operation");
      if constexpr (is_complete)
        ((function.partials[Positions] = partial_from_rule<Op, Positions, UserContext<T, Depth + 1>>), ...);
    }
    return function;
  }

  template <class Op, std::size_t Arity>
  static constexpr UserFunction descriptor = describe<Op>(std::make_index_sequence<Arity>{});

  template <class Op, std::size_t Arity, class Build>
  static constexpr NodeId build(Builder& g, Build with_attribute) {
    int index = 0;
    while (index < g.functions.size && !same_pointer(g.functions[index], &descriptor<Op, Arity>)) ++index;
    if (index == g.functions.size) g.functions.push(&descriptor<Op, Arity>);
    const NodeId node = with_attribute(index);
    return g.functions[index]->is_differentiable ? node
                                                 : g.make(code<op::StopGradient>, type_of<T>, g[node].shape, node);
  }

  /// Within a rule.
  template <std::size_t Arity, class Op>
  static constexpr NodeId apply(UserOperation<Op> /*tag*/, Builder& g, const NodeId* operands) {
    return build<Op, Arity>(g, [&](int index) {
      return elementwise(g, code<op::Apply>, type_of<T>, operands[0], operands[1], operands[2], index);
    });
  }
};

template <class Op, class T, std::size_t Arity>
constexpr NodeId expand_apply(Replay& replay, const Entry& entry) {
  return UserContext<T, 0>::template build<Op, Arity>(
      replay.g, [&](int index) { return build_elementwise(replay, entry, index); });
}

template <class T, class>
using Repeat = T;

template <class Op, Elementwise... Vs>
constexpr auto record_apply(Caller caller, const Vs&... x) {
  if constexpr ((is_rule_tree<Vs> || ...)) {
    return detail::rule_node<UserOperation<Op>>(x...);
  } else {
    require_one_precision<Vs...>();
    using T = WorkingType<Domain::real, Vs...>;
    constexpr bool callable = requires(Repeat<T, Vs>... numbers) { static_cast<T>(Op::value(numbers...)); };
    static_assert(callable, "loopgrad: apply<Op> needs a static Op::value that takes one number an operand");
    if constexpr (callable)
      return detail::record_elementwise<op::Apply, T>(expand_apply<Op, T, sizeof...(Vs)>, caller.in("apply"), x...);
    else
      return placeholder<Expr<T>>();
  }
}

}  // namespace detail

/// `Op::value(x...)` on each element, for one to three operands. `Gradient<Op>` differentiates it.
/// After `set_threads`, several threads may call it at once.
template <class Op, Elementwise A>
constexpr auto apply(A a) {
  return detail::record_apply<Op>({}, a);
}

template <class Op, Elementwise A, Elementwise B>
constexpr auto apply(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_apply<Op>(caller, a, b);
}

template <class Op, Elementwise A, Elementwise B, Elementwise C>
constexpr auto apply(A a, B b, C c, detail::Caller caller = detail::Caller::here()) {
  return detail::record_apply<Op>(caller, a, b, c);
}

template <class Op, Elementwise... Vs>
  requires(sizeof...(Vs) == 0 || sizeof...(Vs) > 3)
constexpr auto apply(Vs... /*x*/) {
  static_assert(detail::never<Op>, "loopgrad: apply takes one to three operands; use custom_gradient for more");
  return detail::placeholder<Expr<double>>();
}

template <>
struct Gradient<op::Apply> {
  template <int Position>
  static constexpr detail::Term partial(detail::Builder& g, const detail::RuleInputs& in) {
    return g.functions[static_cast<int>(in.attribute)]->partials[Position](g, in);
  }
};

template <>
struct Kernel<op::Apply> {
  template <class Function, class V, class... Rest>
  LOOPGRAD_INLINE static constexpr V value(Function function, V a, Rest... rest) {
    const V more[] = {rest..., a, a};
    return function(a, more[0], more[1]);
  }
};

template <auto OfNumbers, auto OfBatches>
struct Kernel<detail::Applied<OfNumbers, OfBatches>> {
  template <class V, class... Rest>
  LOOPGRAD_INLINE static constexpr V value(V a, Rest... rest) {
    if constexpr (detail::simd::Real<V>)
      return Kernel<op::Apply>::value(OfNumbers, a, rest...);
    else
      return Kernel<op::Apply>::value(OfBatches, a, rest...);
  }
};

}  // namespace loopgrad
