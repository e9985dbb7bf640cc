// expect: as an argument
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

double slope(double rate) {
  return lg::grad([&](auto x) { return rate * x; })(1.0);
}
