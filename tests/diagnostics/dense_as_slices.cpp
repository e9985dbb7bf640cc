// expect: as_slices needs a sparse value
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

auto result = lg::compile([](auto x) { return as_slices(2 * x); })(lg::Tensor<double, 3>{});
