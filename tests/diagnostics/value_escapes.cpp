// expect: return it from the lambda
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  auto last = x;
  lg::for_loop(0, 3, [&](auto, auto h) { return last = h * h; }, x);
  return last;
};
auto result = lg::grad(f)(1.0);
