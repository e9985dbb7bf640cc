// expect: pass run-time values as arguments
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

double rate = 0.5;
constexpr auto f = [](auto x) { return rate * x; };
auto result = lg::grad(f)(1.0);
