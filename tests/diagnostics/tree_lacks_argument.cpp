// expect: for each arg<k>
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

auto result = lg::grad(lg::arg<0> * lg::arg<1>)(1.0);
