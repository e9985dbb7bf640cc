// expect: axis
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return sum(x) / x.extent(1); };
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
