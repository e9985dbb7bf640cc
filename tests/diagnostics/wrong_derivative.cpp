// expect: differs from finite differences
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) { return x * stop_gradient(x); };
static_assert(lg::explained<lg::check_gradient(f, 2.0)>);
