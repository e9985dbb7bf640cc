#include "ode.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_ode(Call& call) {
  const auto x = call.tensor<Vector>("/x");
  const auto steps = call.count("/s");
  if (call.function() == "primal") return call.answer(call.time(lg::compile(ode::solution), x, steps));
  if (call.function() == "gradient") return call.answer(call.time(lg::grad(ode::last_element), x, steps));
  call.reject_function();
}

}  // namespace gradbench
