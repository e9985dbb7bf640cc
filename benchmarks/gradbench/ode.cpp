#include "ode.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_ode(Call& call) {
  const auto x = call.tensor<Vector>("/x");
  const auto steps = call.count("/s");
  if (call.function() == "primal") return call.answer(timed(call, lg::compile(ode::solution), x, steps));
  if (call.function() == "gradient") return call.answer(timed(call, lg::grad(ode::last_element), x, steps));
  call.reject_function();
}

}  // namespace gradbench
