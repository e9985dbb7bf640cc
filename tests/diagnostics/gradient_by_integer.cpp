// expect: 2.0 for 2
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return x * x; };
auto result = lg::grad(f)(2);
