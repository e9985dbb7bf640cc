#include "det.hpp"

#include "evals.hpp"

namespace gradbench {

namespace {

void evaluate(Call& call, auto determinant, lg::TensorView<const double, lg::dyn, lg::dyn> a) {
  if (call.function() == "primal") return call.answer(timed(call, lg::compile(determinant), a));
  if (call.function() == "gradient") return call.answer(flattened(timed(call, lg::grad(determinant), a)));
  call.reject_function();
}

}  // namespace

void evaluate_det(Call& call) {
  const auto elements = call.tensor<Vector>("/A");
  const auto size = call.count("/ell");
  // 21! does not fit in 64 bits.
  if (size < 1 || size > 20 || std::ssize(elements) != size * size)
    throw std::invalid_argument("/A must hold ell * ell elements, with ell from 1 to 20");
  const lg::TensorView<const double, lg::dyn, lg::dyn> a(elements.data(), size, size);
  if (size >= 4) return evaluate(call, det::determinant<4>, a);
  evaluate(call, det::determinant<1>, a);
}

}  // namespace gradbench
