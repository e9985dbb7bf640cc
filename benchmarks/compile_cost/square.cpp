// The smallest gradient.
#include <loopgrad/loopgrad.hpp>

constexpr auto square = [](auto x) { return x * x; };

double slope(double x) { return loopgrad::grad(square)(x); }
