// expect: pass it as an argument
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  return lg::custom_gradient([&](auto v) { return v * x; }, [](auto, auto, auto dy) { return dy; })(x);
};
auto result = lg::grad(f)(1.0);
