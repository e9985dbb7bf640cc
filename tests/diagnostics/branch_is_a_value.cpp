// expect: use where
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return lg::cond(x > 0, x, -x); };
auto result = lg::grad(f)(1.0);
