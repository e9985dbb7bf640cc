// expect: as an argument
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;

auto slope(const std::vector<double>& data) {
  return lg::grad([&](auto x) { return sum(x * data); })(data);
}
