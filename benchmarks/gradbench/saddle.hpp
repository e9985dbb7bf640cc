// A saddle point, by a descent whose objective is itself an ascent.
#pragma once

#include <loopgrad/loopgrad.hpp>

#include "descent.hpp"

namespace gradbench::saddle {

constexpr auto payoff(auto x, auto y) { return dot(x, x) - dot(y, y); }

template <class Mode>
constexpr auto best_reply(auto x, auto start) {
  return maximiser<Mode>([&](auto y) { return payoff(x, y); }, start);
}

template <class Mode>
inline constexpr auto worst_case = [](auto x, auto start) { return payoff(x, best_reply<Mode>(x, start)); };

/// The minimising x, followed by the maximising y.
template <class Outer, class Inner>
inline constexpr auto saddle_point = [](auto start) {
  auto x = minimiser<Outer>([&](auto candidate) { return worst_case<Inner>(candidate, start); }, start);
  return concat(x, best_reply<Outer>(x, start));
};

}  // namespace gradbench::saddle
