#include "shared.hpp"

namespace {
constexpr auto own = [](auto x) { return x * x; };
}  // namespace

int main() {
  const bool shared_agrees = lg::grad(Power{})(2.0, 4) == 32 && power_slope_elsewhere(2.0, 4) == 32;
  const bool own_stay_apart = lg::grad(own)(2.0) == 4 && own_slope_elsewhere(2.0) == 12;
  return shared_agrees && own_stay_apart ? 0 : 1;
}
