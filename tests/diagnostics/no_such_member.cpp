// expect: no member of that name
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

struct Parameters {
  double mass;
};
constexpr auto f = [](auto p) { return 2 * lg::member<"mas">(p); };
auto result = lg::grad(f)(Parameters{1.0});
