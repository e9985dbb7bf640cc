// expect: TensorView
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return sum(x); };
auto result = lg::grad(f)(static_cast<const double*>(nullptr));
