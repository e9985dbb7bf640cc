#include "kmeans.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_kmeans(Call& call) {
  const auto centroids = call.tensor<Matrix>("/centroids");
  const auto points = call.tensor<Matrix>("/points");
  if (call.function() == "cost") return call.answer(timed(call, lg::compile(kmeans::cost), centroids, points));
  if (call.function() == "dir") return call.answer(timed(call, lg::compile(kmeans::direction), centroids, points));
  call.reject_function();
}

}  // namespace gradbench
