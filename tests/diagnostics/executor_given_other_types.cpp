// expect: prepare another
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return sum(x); };
auto result = lg::prepare(f, lg::Tensor<double, 3>{})(lg::Tensor<float, 3>{});
