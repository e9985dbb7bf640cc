// expect: an external has no derivative
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

struct Twice {
  static constexpr auto results(auto x) { return x; }
  static void value(double x, double& y) { y = 2 * x; }
};
constexpr auto f = [](auto x) { return lg::external<Twice>(x); };
double slope(double x) { return lg::grad(f)(x); }
