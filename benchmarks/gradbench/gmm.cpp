#include "gmm.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_gmm(Call& call) {
  const auto alpha = call.tensor<Vector>("/alpha");
  const auto mu = call.tensor<Matrix>("/mu");
  const auto q = call.tensor<Matrix>("/q");
  const auto l = call.tensor<Matrix>("/l");
  const auto x = call.tensor<Matrix>("/x");
  const auto time = [&](auto f) { return timed(call, f, alpha, mu, q, l, x, call.count("/m"), call.number("/gamma")); };
  if (call.function() == "objective") return call.answer(time(lg::compile(gmm::objective)));
  if (call.function() != "jacobian") call.reject_function();

  const auto [by_alpha, by_mu, by_q, by_l] = time(lg::grad<0, 1, 2, 3>(gmm::objective));
  call.answer(by_alpha, "/alpha");
  call.answer(by_mu, "/mu");
  call.answer(by_q, "/q");
  call.answer(by_l, "/l");
}

}  // namespace gradbench
