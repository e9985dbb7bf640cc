// The evals that ask for a Jacobian, against differences of their values and poses that are easy to work out.
#include <numbers>

#include "differences.hpp"
#include "gradbench/ba.hpp"
#include "gradbench/ht.hpp"

namespace {

using namespace gradbench;

template <std::size_t... Extents>
using Rows = lg::Tensor<double, lg::dyn, Extents...>;

constexpr double right_angle = std::numbers::pi / 2;

TEST_CASE("ba") {
  Rows<11> cameras{{0, 0, right_angle, 1, 1, 1, 10, 3, 4, 0.5, 0.25},
                   {0, 0, 0, 0.1, 0.2, 0.3, 2, 1, 0, 0.1, 0.2},
                   {0.3, -0.4, 0.2, 0.1, 0.2, 0.3, 2, 1, 0, 0.1, 0.2}};
  Rows<3> points{{1, -1, 4}, {3, 1, 2}};
  Vector weights{0.5, 0.7, 1.2};
  const Rows<2> features{{1, 2}, {0, 1}, {-1, 0}};
  const lg::Tensor<std::int64_t, lg::dyn, 2> observations{{0, 1}, {1, 0}, {2, 0}};
  const auto errors = [&] { return lg::compile(ba::objective)(cameras, points, weights, features, observations); };

  // The first camera sees its point at (0, 2, 1), where the distortion is 7.
  CHECK(std::get<0>(errors())(0, 0) == near(0.5 * (3 - 1)));
  CHECK(std::get<0>(errors())(0, 1) == near(0.5 * (140 + 4 - 2)));
  CHECK(std::get<1>(errors())[0] == near(0.75));

  const auto [blocks, slopes] = lg::compile(ba::nonzeros)(cameras, points, weights, features, observations);
  for (int i = 0; i < 3; ++i) {
    CHECK(slopes[i] == near(slope_by(weights[i], [&] { return std::get<1>(errors())[i]; }), 1e-7));
    for (int column = 0; column < 15; ++column) {
      double& input = column < 11   ? cameras(observations(i, 0), column)
                      : column < 14 ? points(observations(i, 1), column - 11)
                                    : weights[i];
      for (int row = 0; row < 2; ++row)
        CHECK(blocks(i, row, column) == near(slope_by(input, [&] { return std::get<0>(errors())(i, row); }), 1e-6));
    }
  }
}

constexpr int bones = 22;

/// Five chains of four bones from the wrist, each bone one unit along y from its parent. Vertex `v` is at (1, v, 2).
auto straight_hand() {
  ht::Model<Ids, Rows<4, 4>, Rows<4, 4>, Rows<4>, Matrix, bool> model{
      Ids(bones), Rows<4, 4>(bones), Rows<4, 4>(bones), Rows<4>(bones), Matrix(bones, bones), false};
  for (int bone = 0; bone < bones; ++bone) {
    model.parents[bone] = bone % 4 == 2 ? 1 : bone - 1;
    for (int k = 0; k < 4; ++k) model.base_relatives(bone, k, k) = model.inverse_base_absolutes(bone, k, k) = 1;
    model.base_relatives(bone, 1, 3) = 1;
    model.inverse_base_absolutes(bone, 1, 3) = bone < 2 ? -1 - bone : -3 - ((bone - 2) % 4);
    const double position[]{1, static_cast<double>(bone), 2, 1};
    for (int k = 0; k < 4; ++k) model.base_positions(bone, k) = position[k];
    model.weights(bone, bone) = 1;
  }
  return model;
}

TEST_CASE("ht") {
  auto model = straight_hand();
  lg::Tensor<double, 26> theta;
  Rows<2> us{{1, 0}, {0.2, 0.3}, {0.5, 0.1}};
  const lg::Tensor<std::int64_t, lg::dyn, 3> corners{{2, 0, 1}, {5, 8, 12}, {16, 20, 21}};
  const Rows<3> points(3);
  const auto errors = [&] { return lg::compile(ht::objective)(theta, us, model, corners, points); };
  const auto check_first_place = [&](double x, double y, double z) {
    CHECK(errors()(0, 0) == near(-x));
    CHECK(errors()(0, 1) == near(-y));
    CHECK(errors()(0, 2) == near(-z));
  };
  check_first_place(1, 2, 2);
  // The first finger turns about (0, 3, 0), and then the hand about the origin.
  theta[6] = right_angle;
  check_first_place(1, 1, -1);
  theta[7] = right_angle;
  check_first_place(2, 4, -1);
  model.is_mirrored = true;
  check_first_place(-2, 4, -1);
  theta[2] = right_angle;
  theta[3] = 10;
  check_first_place(6, -2, -1);

  theta = wave(theta, 1, 0.5);
  model.weights = wave(model.weights, 2, 0.2);
  const auto columns = lg::compile(ht::columns)(theta, us, model, corners, points);
  for (int column = 0; column < 28; ++column) {
    for (int i = 0; i < 3; ++i) {
      double& input = column < 2 ? us(i, column) : theta[column - 2];
      for (int k = 0; k < 3; ++k)
        CHECK(columns(column, i, k) == near(slope_by(input, [&] { return errors()(i, k); }), 1e-6));
    }
  }
}

}  // namespace
