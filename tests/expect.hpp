// What the tests of traced functions share.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <loopgrad/loopgrad.hpp>
#include <vector>

#include "unplanned.hpp"

namespace lg = loopgrad;

using Vector = lg::Tensor<double, lg::dyn>;
using Matrix = lg::Tensor<double, lg::dyn, lg::dyn>;
using Ids = std::vector<std::int64_t>;

inline doctest::Approx near(double value, double tolerance = 1e-11) {
  return doctest::Approx(value).epsilon(tolerance);
}

template <class Tensor>
Tensor filled(Tensor tensor, double value) {
  tensor.fill(static_cast<typename Tensor::value_type>(value));
  return tensor;
}

/// Element k is scale * sin(seed + 1.7 k).
template <class Tensor>
Tensor wave(Tensor tensor, double seed, double scale = 1) {
  double k = 0;
  for (auto& element : tensor) element = static_cast<typename Tensor::value_type>(scale * std::sin(seed + (1.7 * k++)));
  return tensor;
}

/// The sum of g[k] * cos(0.3 k) over the dense gradient.
template <class Gradient>
double digest(const Gradient& gradient) {
  double total = 0;
  double k = 0;
  for (const double element : lg::to_dense(gradient)) total += element * std::cos(0.3 * k++);
  return total;
}

template <class Slices>
Ids rows_of(const Slices& slices) {
  return {slices.indices().begin(), slices.indices().end()};
}

/// Whether a typed tree has a node of the operation `Op`.
template <class Op, class Tree>
constexpr bool contains = false;
template <class Op, class Top, class... Children>
constexpr bool contains<Op, lg::Node<Top, Children...>> = std::same_as<Op, Top> || (contains<Op, Children> || ...);
