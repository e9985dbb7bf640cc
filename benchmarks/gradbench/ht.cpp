#include "ht.hpp"

#include "evals.hpp"

namespace gradbench {

namespace {

using Ids = lg::Tensor<std::int64_t, lg::dyn>;
using Triangles = lg::Tensor<std::int64_t, lg::dyn, 3>;
using Transforms = lg::Tensor<double, lg::dyn, 4, 4>;
using Positions = lg::Tensor<double, lg::dyn, 4>;
using Coordinates = lg::Tensor<double, lg::dyn, 2>;

auto read_model(const Call& call) {
  return ht::Model<Ids, Transforms, Transforms, Positions, Matrix, bool>{
      call.tensor<Ids>("/data/model/parents"),
      call.tensor<Transforms>("/data/model/base_relatives"),
      call.tensor<Transforms>("/data/model/inverse_base_absolutes"),
      call.tensor<Positions>("/data/model/base_positions"),
      call.tensor<Matrix>("/data/model/weights"),
      call.flag("/data/model/is_mirrored")};
}

/// A simple input matches each point with a vertex, which serves as all three corners.
Triangles read_corners(const Call& call, bool simple) {
  const auto matches = call.tensor<Ids>("/data/correspondences");
  const auto triangles = call.tensor<Triangles>("/data/model/triangles");
  Triangles corners(matches.size());
  for (std::int64_t i = 0; i < std::ssize(matches); ++i)
    for (int k = 0; k < 3; ++k) corners(i, k) = simple ? matches[i] : triangles(matches[i], k);
  return corners;
}

}  // namespace

void evaluate_ht(Call& call) {
  const auto theta = call.tensor<lg::Tensor<double, 26>>("/theta");
  const auto points = call.tensor<lg::Tensor<double, lg::dyn, 3>>("/data/points");
  const auto model = read_model(call);
  auto us = call.tensor<Coordinates>("/us");
  const bool simple = us.size() == 0;
  if (simple) us = Coordinates(points.extent(0));
  const auto corners = read_corners(call, simple);
  if (call.function() == "objective")
    return call.answer(flattened(timed(call, lg::compile(ht::objective), theta, us, model, corners, points)));
  if (call.function() != "jacobian") call.reject_function();

  const auto columns = timed(call, lg::compile(ht::columns), theta, us, model, corners, points);
  const std::int64_t skipped = simple ? 2 : 0;
  Matrix rows(points.size(), columns.extent(0) - skipped);
  for (std::int64_t i = 0; i < rows.extent(0); ++i)
    for (std::int64_t j = 0; j < rows.extent(1); ++j) rows(i, j) = columns(skipped + j, i / 3, i % 3);
  call.answer(rows);
}

}  // namespace gradbench
