// expect: count from 0
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x, auto y) { return x * y; };
auto result = lg::grad<2>(f)(1.0, 2.0);
