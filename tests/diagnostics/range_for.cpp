// expect: for_loop
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  lg::Expr<double> total = 0.0;
  for (auto element : x) total += element;
  return total;
};
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
