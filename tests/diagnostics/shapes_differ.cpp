// expect: reshape or slice one operand
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto a, auto b) { return sum(a + b); };
auto result = lg::grad(f)(lg::Tensor<double, 3>{}, lg::Tensor<double, 4>{});
