// expect: std::tuple{state..., y}
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  auto [total, ys] = lg::scan([](auto s, auto row) { return s + row; }, 0.0, x);
  return total;
};
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
