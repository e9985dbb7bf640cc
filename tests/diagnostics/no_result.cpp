// expect: must return
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { x *= x; };
auto result = lg::grad(f)(1.0);
