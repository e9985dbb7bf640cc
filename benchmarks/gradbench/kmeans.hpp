// The cost of a clustering, and Newton's step for its centroids.
#pragma once

#include <loopgrad/loopgrad.hpp>

namespace gradbench::kmeans {

namespace lg = loopgrad;

inline constexpr auto cost = [](auto centroids, auto points) {
  // |c - p|^2 and |c|^2 / 2 - c.p are least for the same c.
  auto half_squares = 0.5 * lg::sum<1>(square(centroids));
  auto add_point = [&](auto i, auto total) {
    auto nearest = argmin(half_squares - matmul(centroids, points[i]));
    return total + sum(square(centroids[nearest] - points[i]));
  };
  return lg::for_loop(0, points.extent(0), add_point, 0.0);
};

/// The Hessian is diagonal, so its product with ones is that diagonal.
inline constexpr auto direction = [](auto centroids, auto points) {
  auto [gradient, diagonal] = lg::jvp(lg::grad(cost))(centroids, points, ones_like(centroids));
  return gradient / diagonal;
};

}  // namespace gradbench::kmeans
