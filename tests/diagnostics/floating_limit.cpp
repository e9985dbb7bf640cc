// expect: write 1000, not 1e3
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  return lg::while_loop([](auto h) { return h < 8; }, [](auto h) { return h * h; }, x, {.max_iterations = 1e3});
};
auto result = lg::grad(f)(2.0);
