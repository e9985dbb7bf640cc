// expect: every built-in operation needs a Gradient
// names: loopgrad::op::Untaught
// flags: -DLOOPGRAD_TRIAL_TAGS=LOOPGRAD_TAG(Untaught,elementwise,x)
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

double twice(double x) {
  return lg::compile([](auto y) { return 2 * y; })(x);
}
