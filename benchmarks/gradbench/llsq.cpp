#include "llsq.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_llsq(Call& call) {
  const auto x = call.tensor<Vector>("/x");
  const auto n = call.count("/n");
  if (call.function() == "primal") return call.answer(timed(call, lg::compile(llsq::objective), x, n));
  if (call.function() == "gradient") return call.answer(timed(call, lg::grad(llsq::objective), x, n));
  call.reject_function();
}

}  // namespace gradbench
