// expect: a variable of its own
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  auto total = x[0];
  total += x;
  return total;
};
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
