// expect: aggregate template
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

struct Parameters {
  double w;
};
constexpr auto f = [](auto p) { return p.w * p.w; };
auto result = lg::grad(f)(Parameters{1.0});
