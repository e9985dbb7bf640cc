// Hand tracking: how far each measured point is from its place on a skinned mesh.
#pragma once

#include <cstdint>
#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace gradbench::ht {

namespace lg = loopgrad;

template <class Parents, class Relatives, class Inverses, class Positions, class Weights, class Mirror>
struct Model {
  Parents parents;  // -1 for a root; a parent comes before its children
  Relatives base_relatives;
  Inverses inverse_base_absolutes;
  Positions base_positions;
  Weights weights;
  Mirror is_mirrored;
};

/// After the hand's rotation (3) and translation (3), `theta` has four angles a finger: a bend and a spread for its
/// first bone, and a bend for each of the next two. The wrist's two bones come first, and each finger has four.
constexpr auto joint_angles(auto theta, auto bones) {
  auto fingers = lg::reshape<5, 4>(lg::slice<6, 26>(theta));
  auto angle = transpose(fingers);
  auto first = 2 + 4 * lg::iota<5>();
  auto bends = segment_sum(concat(angle[0], angle[2], angle[3]), concat(first, first + 1, first + 2), bones);
  return std::tuple{bends, segment_sum(angle[1], first, bones)};
}

/// About x by `bend`, and then about z by `spread`.
constexpr auto joint_rotation(auto bend, auto spread) {
  auto cx = cos(bend);
  auto sx = sin(bend);
  auto cz = cos(spread);
  auto sz = sin(spread);
  return stack(stack(cz, -sz * cx, sz * sx, 0.0), stack(sz, cz * cx, -cz * sx, 0.0), stack(0.0, sx, cx, 0.0),
               lg::eye<double, 4>()[3]);
}

/// Rodrigues's formula; the length of `rotation` is the angle.
constexpr auto rotation_matrix(auto rotation) {
  auto angle = sqrt(dot(rotation, rotation));
  auto turn = [&] {
    auto axis = rotation / angle;
    auto skew = stack(stack(0.0, -axis[2], axis[1]), stack(axis[2], 0.0, -axis[0]), stack(-axis[1], axis[0], 0.0));
    return cos(angle) * lg::eye<double, 3>() + sin(angle) * skew + (1 - cos(angle)) * outer(axis, axis);
  };
  return lg::cond(angle < 1e-4, [] { return lg::eye<double, 3>(); }, turn);
}

constexpr auto skinned_vertices(auto theta, const auto& model) {
  auto bones = model.parents.size();
  auto angles = joint_angles(theta, bones);
  // Row 0 stands for the parent of a root.
  auto place_bone = [&](auto bone, auto absolutes) {
    auto joint = joint_rotation(std::get<0>(angles)[bone], std::get<1>(angles)[bone]);
    return update(absolutes, bone + 1,
                  matmul(absolutes[model.parents[bone] + 1], matmul(model.base_relatives[bone], joint)));
  };
  auto start = update(lg::zeros<double, lg::dyn, 4, 4>(bones + 1), 0, lg::eye<double, 4>());
  auto absolutes = slice(lg::for_loop(0, bones, place_bone, start), 1, bones + 1);
  auto transforms = lg::slice<0, 3, 1>(matmul(absolutes, model.inverse_base_absolutes));

  auto blended = matmul(model.weights, lg::reshape<lg::dyn, 12>(transforms, bones));
  auto posed =
      lg::sum<2>(lg::reshape<lg::dyn, 3, 4>(blended, blended.extent(0)) * lg::expand_dims<1>(model.base_positions));
  auto mirror = stack(where(model.is_mirrored, -1.0, 1.0), 1.0, 1.0);
  return matmul(posed, transpose(rotation_matrix(lg::slice<0, 3>(theta)) * mirror)) + lg::slice<3, 6>(theta);
}

/// Point `i` belongs in the triangle whose vertices are `corners[i]`, at the barycentric coordinates `us[i]`.
inline constexpr auto objective = [](auto theta, auto us, auto model, auto corners, auto points) {
  auto vertices = skinned_vertices(theta, model);
  auto error = [&](auto u, auto corner, auto point) {
    return point - (u[0] * vertices[corner[0]] + u[1] * vertices[corner[1]] + (1 - u[0] - u[1]) * vertices[corner[2]]);
  };
  return lg::vmap<0, 1, 2>(error)(us, corners, points);
};

/// The Jacobian's 28 columns. An error depends on its own `us` alone, so all points share the first two.
inline constexpr auto columns = [](auto theta, auto us, auto model, auto corners, auto points) {
  auto column = [&](auto direction) {
    auto by_us = zeros_like(us) + lg::slice<0, 2>(direction);
    return std::get<1>(lg::jvp<0, 1>(objective)(theta, us, model, corners, points, lg::slice<2, 28>(direction), by_us));
  };
  return lg::vmap(column)(lg::eye<double, 28>());
};

}  // namespace gradbench::ht
