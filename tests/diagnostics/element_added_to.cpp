// expect: x = update(x, i, x[i] + v)
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  x[0] += 1.0;
  return sum(x);
};
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
