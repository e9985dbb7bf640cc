// expect: without std::
#include <cmath>
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return std::exp(x); };
auto result = lg::grad(f)(1.0);
