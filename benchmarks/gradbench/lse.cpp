#include "lse.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_lse(Call& call) {
  const auto x = call.tensor<Vector>("/x");
  if (call.function() == "primal") return call.answer(timed(call, lg::compile(lse::objective), x));
  if (call.function() == "gradient") return call.answer(timed(call, lg::grad(lse::objective), x));
  call.reject_function();
}

}  // namespace gradbench
