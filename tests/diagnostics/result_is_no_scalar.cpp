// expect: reduce the result with sum
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return x * x; };
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
