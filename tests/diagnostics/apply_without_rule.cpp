// expect: specialise lg::Gradient<Op>
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

struct Cube {
  static constexpr double value(double x) { return x * x * x; }
};
constexpr auto f = [](auto x) { return lg::apply<Cube>(x); };
auto result = lg::grad(f)(1.0);
