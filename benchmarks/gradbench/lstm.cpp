#include "lstm.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_lstm(Call& call) {
  const auto layers = call.tensor<Matrix>("/main_params");
  const auto ends = call.tensor<lg::Tensor<double, 3, lg::dyn>>("/extra_params");
  const auto start = call.tensor<Matrix>("/state");
  const auto sequence = call.tensor<Matrix>("/sequence");
  if (call.function() == "objective")
    return call.answer(timed(call, lg::compile(lstm::objective), layers, ends, start, sequence));
  if (call.function() != "jacobian") call.reject_function();

  const auto [by_layers, by_ends] = timed(call, lg::grad<0, 1>(lstm::objective), layers, ends, start, sequence);
  Vector flat(by_layers.size() + by_ends.size());
  std::ranges::copy(by_ends, std::ranges::copy(by_layers, flat.begin()).out);
  call.answer(flat);
}

}  // namespace gradbench
