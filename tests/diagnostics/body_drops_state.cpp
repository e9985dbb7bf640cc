// expect: in the form of init
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  auto [a, b] = lg::for_loop(0, 3, [](auto, auto p, auto q) { return p * q; }, std::tuple{x, x});
  return a + b;
};
auto result = lg::grad(f)(1.0);
