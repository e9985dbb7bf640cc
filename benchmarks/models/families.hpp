// One ordinary program of each family, written as a user would. peers/families_jax.py has the same.
#pragma once

#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace families {

namespace lg = loopgrad;

/// Special functions: the likelihood of counts under a Poisson model with a probit rate.
inline constexpr auto counts = [](auto z, auto k) {
  auto rate = 5 * erfc(-z) + 0.1;
  return mean(rate - k * log(rate) + lgamma(k + rate) / pow(rate, 1.5));
};

/// Reductions along both axes: scales a matrix until its rows and columns sum to 1.
inline constexpr auto balancing = [](auto scores) {
  auto step = [&](auto, auto columns) {
    return -lg::logsumexp<0>(scores - lg::expand_dims<1>(lg::logsumexp<1>(scores + columns)));
  };
  return mean(square(lg::for_loop(0, 20, step, zeros_like(scores[0]))));
};

/// Pairs of points, with a short last axis: particles that repel each other.
inline constexpr auto particles = [](auto start) {
  auto step = [](auto, auto x) {
    auto d = lg::expand_dims<1>(x) - lg::expand_dims<0>(x);
    return x + 0.001 * lg::sum<1>(d / lg::expand_dims<2>(lg::sum<2>(d * d) + 0.5));
  };
  return mean(square(lg::for_loop(0, 20, step, start)));
};

/// A stencil: heat that spreads over a plate with a cold rim.
inline constexpr auto heat = [](auto conductivity, auto start) {
  auto step = [&](auto, auto u) {
    auto at = [&]<int Row, int Column>() {
      return lg::slice<Column, Column + 254, 1>(lg::slice<Row, Row + 254, 0>(u));
    };
    auto centre = at.template operator()<1, 1>();
    auto around = at.template operator()<0, 1>() + at.template operator()<2, 1>() + at.template operator()<1, 0>() +
                  at.template operator()<1, 2>();
    auto side = lg::zeros<float, 254, 1>();
    auto edge = lg::zeros<float, 1, 256>();
    return lg::concat<0>(edge, lg::concat<1>(side, centre + square(conductivity) * (around - 4 * centre), side), edge);
  };
  return mean(square(lg::for_loop(0, 100, step, start)));
};

/// Gathers and scatters: the nodes of a graph that move along its edges.
inline constexpr auto mesh = [](auto start, auto from, auto to) {
  auto step = [&](auto, auto x) {
    auto d = gather(x, from) - gather(x, to);
    return x + 0.01 * segment_sum(d / lg::expand_dims<1>(sqrt(lg::sum<1>(d * d) + 0.01)), to, x.extent(0));
  };
  return mean(square(lg::for_loop(0, 5, step, start)));
};

/// Dense linear algebra: the likelihood of a Gaussian process.
inline constexpr auto process = [](auto x, auto y) {
  auto kernel = exp(-square(lg::expand_dims<1>(x) - x)) + lg::eye<double, lg::dyn>(x.size());
  auto factor = cholesky(kernel);
  return sum(square(solve_lower(factor, y))) / 2 + sum(log(diag(factor)));
};

/// A loss that is written for one example, under `vmap`.
inline constexpr auto examples = [](auto w, auto xs) {
  return mean(lg::vmap([&](auto x) { return logsumexp(tanh(matmul(x, w))); })(xs));
};

}  // namespace families
