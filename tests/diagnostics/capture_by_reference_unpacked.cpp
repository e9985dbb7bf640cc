// expect: as an argument
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

double slope(double rate) {
  auto [value, gradient] = lg::value_and_grad([&](auto x) { return rate * x; })(1.0);
  return value + gradient;
}
