// expect: after the index
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return lg::for_loop(0, 3, [](auto h) { return h * h; }, x); };
auto result = lg::grad(f)(1.0);
