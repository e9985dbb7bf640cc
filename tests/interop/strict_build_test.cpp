// The opt-in headers in a build with no exceptions, more warnings, and the macros of <complex.h>, Qt and <windows.h>.

// The standard library undefines min and max when it is first included.
#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming)
#define I (1.0 / no_such_name)
#define slots
#define signals public
#define emit
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
// NOLINTEND(readability-identifier-naming)

#include <loopgrad/interop/ceres.hpp>
#include <loopgrad/interop/eigen.hpp>
#include <loopgrad/io/npy.hpp>
#include <loopgrad/io/safetensors.hpp>
#include <loopgrad/optim/optim.hpp>

namespace lg = loopgrad;

int main() {
  double point[2]{3, 4};
  const auto cost = lg::ceres_first_order_function([](auto x) { return dot(x, x); }, point);
  double value = 0;
  Eigen::Vector2d gradient;
  if (!cost->Evaluate(point, &value, gradient.data()) || value != 25) return 1;

  lg::Sgd sgd(point, {.learning_rate = 1});
  sgd.step(point, gradient, lg::clip_scale(gradient, 5));
  return max(point[0], point[1]) == 0 && min(point[0], point[1]) == 0 ? 0 : 1;
}
