// expect: transpose one
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto a, auto x) { return sum(matmul(a, x)); };
auto result = lg::grad(f)(lg::Tensor<double, 3, 2>{}, lg::Tensor<double, 3>{});
