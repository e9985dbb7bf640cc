// expect: keep it in auto
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  const double y = x * x;
  return y;
};
auto result = lg::grad(f)(1.0);
