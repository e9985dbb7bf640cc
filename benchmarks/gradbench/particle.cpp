#include "particle.hpp"

#include "evals.hpp"

namespace gradbench {

void evaluate_particle(Call& call) {
  const auto start = call.number("/w");
  const auto solve = [&](auto f) { call.answer(timed(call, lg::compile(f), start)); };
  if (call.function() == "ff") return solve(particle::best_control<Forward, Forward>);
  if (call.function() == "fr") return solve(particle::best_control<Forward, Reverse>);
  if (call.function() == "rf") return solve(particle::best_control<Reverse, Forward>);
  if (call.function() == "rr") return solve(particle::best_control<Reverse, Reverse>);
  call.reject_function();
}

}  // namespace gradbench
