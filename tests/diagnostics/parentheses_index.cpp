// expect: x[i][j]
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return x(0, 1); };
auto result = lg::grad(f)(lg::Tensor<double, 2, 2>{});
