// expect: start from zeros
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return lg::for_loop(0, 3, [&](auto, auto total) { return total + x; }, 0.0); };
auto result = lg::grad(f)(lg::Tensor<double, lg::dyn>(3));
