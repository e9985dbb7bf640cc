// expect: for_loop
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  lg::Expr<double> total = 0.0;
  for (int i = 0; i < x.size(); ++i) total += x[i];
  return total;
};
auto result = lg::grad(f)(lg::Tensor<double, lg::dyn>(3));
