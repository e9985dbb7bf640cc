// Calls of the user's own C++ on whole tensors.
#pragma once

#include <loopgrad/data/tensor_view.hpp>
#include <loopgrad/derive/projections.hpp>
#include <loopgrad/ir/callee.hpp>
#include <loopgrad/trace/structure.hpp>
#include <tuple>
#include <utility>

namespace loopgrad {
namespace detail {

/// How `value` sees a traced value of the type `V`.
template <class V>
struct SeenOutside;

template <class T>
struct SeenOutside<Expr<T>> {
  static constexpr T operand(T number) { return number; }
  static constexpr T& result(auto passed) { return *passed.data; }
};

template <class T, std::size_t First, std::size_t... Rest>
struct SeenOutside<Expr<T, First, Rest...>> {
  static constexpr auto operand(auto passed) {
    return TensorView<const T, First, Rest...>(passed.data, passed.extents);
  }
  static constexpr auto result(auto passed) { return TensorView<T, First, Rest...>(passed.data, passed.extents); }
};

/// What `external` passes on.
template <class V>
concept ExternalOperand = TraceableGroup<V> && sizeof(SeenOutside<Lifted<V>>) != 0;

template <class Op, class Results, class... Operands>
struct ExternalKernel;

template <class Op, class... Results, class... Operands>
struct ExternalKernel<Op, std::tuple<Results...>, Operands...> {
  static constexpr Callee callee{};

  /// A call lists its results first.
  template <class... Arguments>
  static constexpr void run(Arguments... arguments) {
    call(Items<Arguments...>{{arguments}...}, std::index_sequence_for<Results...>{},
         std::index_sequence_for<Operands...>{});
  }

 private:
  template <class All, std::size_t... Rs, std::size_t... Os>
  static constexpr void call(const All& all, std::index_sequence<Rs...> /*results*/,
                             std::index_sequence<Os...> /*operands*/) {
    invoke(SeenOutside<Operands>::operand(detail::item<sizeof...(Rs) + Os>(all))...,
           SeenOutside<Results>::result(detail::item<Rs>(all))...);
  }

  template <class... Seen>
  static constexpr void invoke(Seen&&... seen) {
    constexpr bool callable = requires { Op::value(seen...); };
    static_assert(
        callable,
        "loopgrad: external<Op> needs a static Op::value that takes the operands and then the results: a "
        "TensorView for a tensor, const for an operand, a number for a scalar and a reference for its result");
    if constexpr (callable) Op::value(seen...);
  }
};

/// The operands are values like the results, which the number counts, and then those of the call.
constexpr NodeId expand_external_call(Replay& replay, const Entry& entry, const Callee* callee) {
  Builder& g = replay.g;
  const Nodes likes = replay.operands(entry, 0, replay.small_number(entry, 0));
  Nodes blanks;
  for (const NodeId like : likes) blanks.push(blank_result(g, g[like].type, g[like].shape));
  const int recipe = recipe_for(g, callee);
  Nodes results =
      results_of_call(g, call_callee(g, code<op::External>, recipe, blanks, replay.operands(entry, likes.size)));
  for (int k = 0; k < results.size; ++k) results[k] = reshape(g, results[k], g[likes[k]].shape);
  return replay.give(entry, results);
}

template <class Kernel>
constexpr NodeId expand_external(Replay& replay, const Entry& entry) {
  return expand_external_call(replay, entry, NamedCallee<Kernel, &Kernel::callee>::address);
}

template <class V>
inline constexpr bool is_external_result = Traceable<V>;
template <class First, class... Rest>
inline constexpr bool is_external_result<std::tuple<First, Rest...>> = (Traceable<First> && ... && Traceable<Rest>);

template <class Op, class... Operands>
constexpr bool check_external() {
  constexpr bool has_results =
      requires(Operands&... x) { requires is_external_result<std::remove_cvref_t<decltype(Op::results(x...))>>; };
  static_assert(has_results,
                "loopgrad: external<Op> needs a static constexpr Op::results that takes the traced operands, and "
                "returns a value like the result, or a std::tuple of them");
  return has_results;
}

template <class Op, class... Operands>
constexpr auto record_external(Operands... x) {
  using Result = Lifted<decltype(Op::results(x...))>;
  using Kernel = ExternalKernel<Op, std::conditional_t<is_std_tuple<Result>, Result, std::tuple<Result>>, Operands...>;
  const auto gather = [&](Construct& construct) {
    construct.take(Op::results(x...), x...);
    construct.numbers.push(leaves_in<Result>);
  };
  return detail::record_construct<Result>(EntryKind::construct, expand_external<Kernel>, {"external", nullptr, 0},
                                          gather, x...);
}

}  // namespace detail

/// `Op::value(x..., results...)`, which is any C++. The results start as zeros, with the types and extents of
/// `Op::results(x...)`. It has no derivative but what `custom_gradient` gives it.
template <class Op, detail::ExternalOperand... Vs>
constexpr auto external(const Vs&... x) {
  if constexpr (detail::check_external<Op, detail::Lifted<Vs>...>())
    return detail::record_external<Op>(detail::lift_leaves(x)...);
  else
    return detail::placeholder<Expr<double>>();
}

template <>
struct Gradient<op::External> {
  static constexpr void reverse(detail::Reverse& r, detail::NodeId /*call*/) {
    r.g.report(detail::Diagnostic::external_without_rule);
  }

  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId call, int /*position*/, int direction) {
    for (const detail::Nodes operands = operands_for_callee(f.g, call); const detail::NodeId operand : operands)
      if (f.tangent(operand, direction) != detail::no_node) f.g.report(detail::Diagnostic::external_without_rule);
    return detail::no_node;
  }
};

}  // namespace loopgrad
