#include "shared.hpp"

namespace {
constexpr auto own = [](auto x) { return x * x * x; };
}  // namespace

double power_slope_elsewhere(double x, int exponent) { return lg::grad(Power{})(x, exponent); }
double own_slope_elsewhere(double x) { return lg::grad(own)(x); }
