// expect: one auto or Expr parameter for each
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x, auto y) { return x * y; };
auto result = lg::value_and_grad(f)(1.0);
