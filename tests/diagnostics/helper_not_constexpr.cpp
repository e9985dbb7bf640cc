// expect: constexpr
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

auto twice(auto x) { return 2 * x; }
double rate() { return 0.5; }
constexpr auto f = [](auto x) { return twice(x) * rate(); };
auto result = lg::grad(f)(1.0);
