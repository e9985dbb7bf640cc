// expect: auto
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](double x) { return x * x; };
auto result = lg::grad(f)(1.0);
