// expect: a struct of 1 to 16 public members
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

struct Parameters {
  explicit Parameters(double weight) : w(weight) {}
  double w;
};
constexpr auto f = [](auto p) { return p.w * p.w; };
auto result = lg::grad(f)(Parameters{1.0});
