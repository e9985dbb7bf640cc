// expect: cast<std::int64_t>(x)
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return x[x[0]]; };
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
