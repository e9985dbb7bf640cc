// expect: zeros_like
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return sum(lg::cond(x[0] > 0, [&] { return x; }, [&] { return x[0]; })); };
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
