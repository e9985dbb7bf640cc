// Central differences of plain reference code.
#pragma once

#include <cstddef>

#include "expect.hpp"

/// The slope of `reference()` by `x`, which it reads.
template <class Reference>
double slope_by(double& x, Reference reference) {
  constexpr double step = 1e-5;
  const double centre = x;
  x = centre + step;
  const double above = reference();
  x = centre - step;
  const double below = reference();
  x = centre;
  return (above - below) / (2 * step);
}

template <class Tensor, class Reference>
void check_slopes(const Tensor& gradient, Tensor& x, Reference reference) {
  REQUIRE(gradient.shape() == x.shape());
  const double* derived = gradient.begin();
  for (double& element : x) CHECK(*derived++ == near(slope_by(element, reference), 1e-7));
}
