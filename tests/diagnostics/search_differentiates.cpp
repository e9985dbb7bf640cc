// expect: cannot differentiate multiply
#include <loopgrad/solve/solve.hpp>
namespace lg = loopgrad;

constexpr auto search = [](auto multiply, auto b) { return b / lg::grad(multiply)(b); };
auto x = lg::compile([](auto a) { return lg::linear_solution([&](auto y) { return a * y; }, a + 1, search); })(2.0);
