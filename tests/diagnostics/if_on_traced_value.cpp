// expect: use cond, where
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  if (x > 0) return x;
  return -x;
};
auto result = lg::grad(f)(1.0);
