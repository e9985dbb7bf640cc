// expect: cast<float>(x)
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto a, auto b) { return a * b; };
auto result = lg::grad(f)(1.0, 2.0F);
