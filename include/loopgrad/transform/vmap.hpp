// A function over the rows of its arguments: a scan with no state.
#pragma once

#include <loopgrad/transform/selection.hpp>

namespace loopgrad {
namespace detail {

template <class F, class Chosen>
struct Vmap : Stored<F> {
  using Stored<F>::Stored;

  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    if constexpr (!check_positions<sizeof...(Args)>(Chosen{})) {
      return placeholder<Expr<double>>();
    } else if constexpr (!check_sequences<typename Selection<F, Chosen, Args...>::Inputs>()) {
      return placeholder<Expr<double>>();
    } else {
      const F& f = this->stored();
      const Selection<F, Chosen, Args...> call(f, args...);
      const auto body = [&](auto rows) { return std::tuple<decltype(call.call(rows))>{call.call(rows)}; };
      return std::get<0>(detail::record_scan<false>({"vmap", nullptr, 0}, body, std::tuple<>{}, call.inputs(), {}));
    }
  }
};

}  // namespace detail

/// `f` on each row of the arguments at `Is`, the first by default, with the results stacked.
template <std::size_t... Is, Transformable F>
constexpr auto vmap(F f) {
  return detail::Function(detail::Vmap<F, detail::Positions<Is...>>(f));
}

}  // namespace loopgrad
