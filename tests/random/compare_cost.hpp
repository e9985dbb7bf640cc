// Checks the numbers of a random program that visits each cell of its tables, and that its cost follows the cells.
#pragma once

#include <tuple>

#include "random/compare.hpp"
#include "random/cost.hpp"

/// `call` takes `Arguments`. Each of the tables' axes in turn is the long one.
template <class Blanks, class Call>
void check_each_axis(Blanks blanks, Call call) {
  constexpr int length = 200;
  const auto arguments = [&](int Expected::* axis, int extent) {
    Expected sizes{};
    sizes.n = sizes.m = sizes.k = 2;
    sizes.*axis = extent;
    return Arguments(blanks, sizes);
  };
  // The first parameter is a table.
  constexpr std::size_t rank = std::tuple_element_t<0, decltype(blanks(0, 0, 0).first)>::rank;
  constexpr int Expected::* axes[] = {&Expected::n, &Expected::m, &Expected::k};
  for (std::size_t axis = 0; axis < rank; ++axis)
    check_grows_tenfold("along axis " + std::to_string(axis), call(arguments(axes[axis], length)),
                        call(arguments(axes[axis], 10 * length)));
}

template <class Function, class A, class... More>
Cost cost_on(Function function, const A& a, const More&... more) {
  return cost_of(function, a.parameters, a.constants, a.ids, a.n, a.m, more...);
}

template <class F, class Blanks>
void compare_cost_of_values(F f, Blanks blanks, std::span<const Expected> cases) {
  compare_values(f, blanks, cases);
  check_each_axis(blanks, [&](const auto& a) { return cost_on(lg::compile(f), a); });
}

template <class F, class Blanks>
void compare_cost_of_gradient(F f, Blanks blanks, std::span<const Expected> cases) {
  compare_gradient(f, blanks, cases);
  check_each_axis(blanks, [](const auto& a) { return cost_on(gradient_of<F>, a); });
}

template <class F, class Blanks>
void compare_cost_of_jvp(F f, Blanks blanks, std::span<const Expected> cases) {
  for (const Expected& expected : cases) compare_jvp(f, Arguments(blanks, expected), expected);
  check_each_axis(blanks, [&](const auto& a) { return cost_on(lg::jvp(f), a, a.parameters); });
}
