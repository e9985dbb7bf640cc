// expect: compile(f)
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

double total(const lg::Tensor<double, lg::dyn>& v) { return lg::sum(v); }
