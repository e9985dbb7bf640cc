// expect: 0.0f for 0
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return lg::for_loop(0, 3, [&](auto, auto total) { return total + x; }, 0); };
auto result = lg::grad(f)(1.0);
