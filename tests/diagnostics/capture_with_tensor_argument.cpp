// expect: pass run-time values as arguments
// found: late
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

auto slope(double rate, const lg::Tensor<double, lg::dyn>& v) {
  return lg::grad([&](auto x) { return rate * sum(x); })(v);
}
