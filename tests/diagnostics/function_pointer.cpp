// expect: pass run-time values as arguments
// found: late
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

lg::Expr<double> f(lg::Expr<double> x) { return x * x; }
auto result = lg::grad(f)(1.0);
