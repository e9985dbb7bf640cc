// expect: any or all
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  return sum(lg::while_loop([](auto h) { return h < 8; }, [](auto h) { return h + 1; }, x));
};
auto result = lg::grad(f)(lg::Tensor<double, 3>{});
