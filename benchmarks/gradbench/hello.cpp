#include "hello.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_hello(Call& call) {
  const double x = call.number("");
  if (call.function() == "square") return call.answer(timed(call, lg::compile(hello::square), x));
  if (call.function() == "double") return call.answer(timed(call, lg::grad(hello::square), x));
  call.reject_function();
}

}  // namespace gradbench
