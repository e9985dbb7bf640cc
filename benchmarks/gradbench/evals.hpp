// The evals, and how they run a traced function.
#pragma once

#include <loopgrad/loopgrad.hpp>

#include "call.hpp"

namespace gradbench {

template <class Function, class... Args>
auto executor(const Call& call, Function function, const Args&... args) {
  auto run = lg::prepare(function, args...);
  run.set_threads(call.threads());
  return run;
}

template <class Function, class... Args>
auto timed(Call& call, Function function, const Args&... args) {
  return call.repeat(executor(call, function, args...), args...);
}

// Each of these answers one `evaluate` message.
void evaluate_ba(Call& call);
void evaluate_det(Call& call);
void evaluate_gmm(Call& call);
void evaluate_hello(Call& call);
void evaluate_ht(Call& call);
void evaluate_kmeans(Call& call);
void evaluate_llsq(Call& call);
void evaluate_lse(Call& call);
void evaluate_lstm(Call& call);
void evaluate_ode(Call& call);
void evaluate_particle(Call& call);
void evaluate_saddle(Call& call);

}  // namespace gradbench
