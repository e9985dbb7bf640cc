// Checks elementwise functions of one and two operands against plain ones.
#pragma once

#include "check_operations.hpp"

/// 19 leaves a tail after whole batches of every width.
template <class F>
std::vector<Index> lengths() {
  return F::sizes({{19}, {0}, {1}, {3}, {16}, {67}});
}

template <class F>
using Line = typename F::template Tensor<19>;

template <class F, class Traced>
void check_unary(Traced traced, const std::vector<Real (*)(Real)>& functions, double low, double high) {
  const auto reference = [&](const Arrays& x) {
    Arrays y;
    for (const auto function : functions) y.push_back(plain::map(x[0], function));
    return y;
  };
  for (const Index& n : lengths<F>())
    check_operations(operations<std::tuple<Line<F>>>(traced), reference, {spread(n, 1, low, high)});
}

template <class F, class Traced>
void check_binary(Traced traced, const std::vector<Real (*)(Real, Real)>& functions, double low, double high) {
  const auto reference = [&](const Arrays& x) {
    Arrays y;
    for (const auto function : functions) y.push_back(plain::map(x[0], x[1], function));
    return y;
  };
  for (const Index& n : lengths<F>())
    check_operations(operations<std::tuple<Line<F>, Line<F>>>(traced), reference,
                     {spread(n, 1, low, high), spread(n, 3, 0.5, 2)});
}
