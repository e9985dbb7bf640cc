// Results that a loss carries along without being differentiated.
#pragma once

#include <cstddef>
#include <loopgrad/trace/structure.hpp>
#include <tuple>
#include <type_traits>

namespace loopgrad {
namespace detail {

template <class Tuple>
struct WithAux : Tuple {};

template <class Returned>
struct PlainResult {
  using type = Returned;
  static constexpr bool has_aux = false;
};
template <class Tuple>
struct PlainResult<WithAux<Tuple>> {
  using type = Tuple;
  static constexpr bool has_aux = true;
};

/// What is known about calling `F` on traced arguments.
template <class F, class... Args>
struct Call : PlainResult<std::remove_cvref_t<decltype(std::declval<const F&>()(std::declval<Args&>()...))>> {};

template <class F, class... Args>
using OutputOf = Lifted<typename Call<F, Args...>::type>;

template <class F, class... Args>
constexpr bool check_call() {
  constexpr bool callable = requires(const F& f, Args&... args) { f(args...); };
  static_assert(callable,
                "loopgrad: the function cannot take these arguments; give it one auto or Expr parameter for each, and "
                "do not make it mutable");
  if constexpr (callable) {
    constexpr bool returns_values = TraceableGroup<typename Call<F, Args...>::type>;
    static_assert(returns_values,
                  "loopgrad: the function must return a traced value, a number, or a std::tuple or group of these");
    return returns_values;
  } else {
    return false;
  }
}

template <class F, class... Args>
constexpr typename Call<F, Args...>::type call_plainly(const F& f, Args&... args) {
  return f(args...);
}

}  // namespace detail

/// Return this from a function to differentiate `loss` alone; `value_and_grad` gives `std::tuple{loss, extra...}`.
template <Traceable Loss, TraceableGroup... Extra>
constexpr auto with_aux(Loss loss, Extra... extra) {
  return detail::WithAux<std::tuple<detail::Lifted<Loss>, detail::Lifted<Extra>...>>{
      {detail::lift(loss), detail::lift_leaves(extra)...}};
}

}  // namespace loopgrad

template <class Tuple>
struct std::tuple_size<loopgrad::detail::WithAux<Tuple>> : std::tuple_size<Tuple> {};

template <std::size_t Position, class Tuple>
struct std::tuple_element<Position, loopgrad::detail::WithAux<Tuple>> : std::tuple_element<Position, Tuple> {};
