// expect: with_aux
#include <iostream>
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

constexpr auto f = [](auto x) {
  std::cout << x;
  return x;
};
auto result = lg::grad(f)(1.0);
