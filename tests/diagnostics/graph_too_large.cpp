// expect: write long repetition with for_loop instead of an unrolled for, or wrap the parts in function
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto h, auto c) {
  for (int step = 0; step < 1400; ++step) h = tanh(h * c) * h + softplus(h) / c;
  return h;
};
double curvature(double h, double c) { return lg::grad(lg::grad(lg::grad(f)))(h, c); }
