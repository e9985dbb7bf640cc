// expect: axes run from 0
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return lg::sum<1>(x); };
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
