#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <loopgrad/runtime/random.hpp>
#include <set>

namespace {

using loopgrad::detail::random_unit;
using Coordinates = std::array<std::int64_t, 3>;

template <std::floating_point T>
constexpr T draw(Coordinates at) {
  return random_unit<T>(at[0], at[1], at[2]);
}

// The first output of SplitMix64 from the seed 0.
static_assert(loopgrad::detail::mix_bits(0x9e3779b97f4a7c15U) == 0xe220a8397b1dcdafU);

TEST_CASE_TEMPLATE("a draw is the same at compile time and at run time", T, float, double) {
  constexpr Coordinates extreme{std::numeric_limits<std::int64_t>::min(), std::numeric_limits<std::int64_t>::max(), -1};
  constexpr T compiled = draw<T>(extreme);
  const volatile std::int64_t seed = extreme[0];
  CHECK(draw<T>({seed, extreme[1], extreme[2]}) == compiled);
}

TEST_CASE_TEMPLATE("a draw is an odd multiple of half an epsilon below 1, so never 0 or 1", T, float, double) {
  for (std::int64_t index = -1; index < 1000; ++index) {
    const T u = random_unit<T>(-1, -1, index);
    CHECK(u < 1);
    CHECK(std::fmod(u / std::numeric_limits<T>::epsilon(), T{1}) == T{0.5});
  }
}

TEST_CASE_TEMPLATE("neighbours along one coordinate are uniform and independent, along any other", T, float, double) {
  constexpr int side = 16;
  constexpr int per_cell = 100;
  for (int walked = 0; walked < 3; ++walked) {
    for (int stepped = 0; stepped < 3; ++stepped) {
      std::array<std::array<int, side>, side> counts{};
      for (std::int64_t pair = 0; pair < std::int64_t{side} * side * per_cell; ++pair) {
        Coordinates at{};
        at[walked] = 2 * pair;
        const auto row = static_cast<int>(side * draw<T>(at));
        ++at[stepped];
        ++counts.at(row).at(static_cast<int>(side * draw<T>(at)));
      }
      double chi_square = 0;
      for (const auto& row : counts)
        for (const int count : row) chi_square += (count - per_cell) * (count - per_cell) / double{per_cell};
      // With 255 degrees of freedom the mean is 255 and the standard deviation 22.6; allow four of them.
      INFO("walking ", walked, ", stepping ", stepped);
      CHECK(std::abs(chi_square - 255) < 90);
    }
  }
}

TEST_CASE("coordinates cannot stand in for each other") {
  std::set<double> seen;
  for (std::int64_t seed = -10; seed < 10; ++seed) {
    for (std::int64_t counter = -10; counter < 10; ++counter)
      for (std::int64_t index = -10; index < 10; ++index) seen.insert(random_unit<double>(seed, counter, index));
  }
  CHECK(seen.size() == 8000);
}

}  // namespace
