// expect: 2.0 for 2
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return x * x; };
double both() {
  auto [value, slope] = lg::value_and_grad(f)(2);
  return value + slope;
}
