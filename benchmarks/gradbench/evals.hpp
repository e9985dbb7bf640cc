// Each of these answers one `evaluate` message for the eval that it is named after.
#pragma once

#include "call.hpp"

namespace gradbench {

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
