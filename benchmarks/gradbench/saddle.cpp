#include "saddle.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_saddle(Call& call) {
  const auto start = call.tensor<lg::Tensor<double, 2>>("/start");
  const auto solve = [&](auto f) { call.answer(timed(call, lg::compile(f), start)); };
  if (call.function() == "ff") return solve(saddle::saddle_point<Forward, Forward>);
  if (call.function() == "fr") return solve(saddle::saddle_point<Forward, Reverse>);
  if (call.function() == "rf") return solve(saddle::saddle_point<Reverse, Forward>);
  if (call.function() == "rr") return solve(saddle::saddle_point<Reverse, Reverse>);
  call.reject_function();
}

}  // namespace gradbench
