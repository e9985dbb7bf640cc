// expect: [&, h = h]
// only: clang
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  auto [a, b] = std::tuple{x, x * x};
  return lg::for_loop(0, 3, [&](auto, auto h) { return h * a; }, b);
};
auto result = lg::grad(f)(1.0);
