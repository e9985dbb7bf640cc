// Bundle adjustment: how far from its observed feature a camera puts each point.
#pragma once

#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace gradbench::ba {

namespace lg = loopgrad;

constexpr auto cross(auto a, auto b) {
  return stack(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]);
}

/// Rodrigues's formula; the length of `rotation` is the angle.
constexpr auto rotate(auto rotation, auto point) {
  auto squared_angle = dot(rotation, rotation);
  auto turn = [&] {
    auto angle = sqrt(squared_angle);
    auto axis = rotation / angle;
    return point * cos(angle) + cross(axis, point) * sin(angle) + axis * (dot(axis, point) * (1 - cos(angle)));
  };
  return lg::cond(squared_angle != 0, turn, [&] { return point + cross(rotation, point); });
}

/// A camera is its rotation (3), centre (3), focal length, principal point (2) and radial distortion (2).
inline constexpr auto reprojection_error = [](auto camera, auto point, auto weight, auto feature) {
  auto seen = rotate(lg::slice<0, 3>(camera), point - lg::slice<3, 6>(camera));
  auto flat = lg::slice<0, 2>(seen) / seen[2];
  auto squared_radius = dot(flat, flat);
  auto distortion = 1 + camera[9] * squared_radius + camera[10] * square(squared_radius);
  return weight * (flat * distortion * camera[6] + lg::slice<7, 9>(camera) - feature);
};

inline constexpr auto weight_error = [](auto weight) { return 1 - square(weight); };

/// Each row of `observations` names a camera and a point.
inline constexpr auto objective = [](auto cameras, auto points, auto weights, auto features, auto observations) {
  auto error = [&](auto ids, auto weight, auto feature) {
    return reprojection_error(cameras[ids[0]], points[ids[1]], weight, feature);
  };
  return std::tuple{lg::vmap<0, 1, 2>(error)(observations, weights, features), weight_error(weights)};
};

/// The Jacobian's nonzeros: for each observation a 2 x 15 block by its camera, point and weight, and one slope.
inline constexpr auto nonzeros = [](auto cameras, auto points, auto weights, auto features, auto observations) {
  auto block = [&](auto ids, auto weight, auto feature) {
    auto [by_camera, by_point, by_weight] =
        lg::jacobian<0, 1, 2>(reprojection_error)(cameras[ids[0]], points[ids[1]], weight, feature);
    return lg::concat<1>(by_camera, by_point, lg::expand_dims<1>(by_weight));
  };
  return std::tuple{lg::vmap<0, 1, 2>(block)(observations, weights, features),
                    lg::vmap(lg::grad(weight_error))(weights)};
};

}  // namespace gradbench::ba
