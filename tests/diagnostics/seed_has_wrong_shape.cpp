// expect: dy or dx must have
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return x * x; };
auto result = lg::vjp(f)(lg::Tensor<double, 3>{}, 1.0);
