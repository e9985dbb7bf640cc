#include <doctest/doctest.h>

#include <array>
#include <limits>
#include <loopgrad/runtime/simd/batch.hpp>
#include <numeric>
#include <vector>

namespace {

namespace simd = loopgrad::detail::simd;

template <simd::Real T>
bool is_everywhere(simd::Mask<T> mask, bool expected) {
  return simd::all(mask) == expected && simd::any(mask) == expected;
}

/// Bit k is lane k.
template <simd::Real T>
unsigned lane_bits(simd::Mask<T> mask) {
  std::array<T, simd::width<T>> lanes{};
  simd::store(lanes.data(), simd::select(mask, simd::splat(T{1}), simd::splat(T{0})));
  unsigned bits = 0;
  for (unsigned lane = 0; lane < lanes.size(); ++lane) bits |= static_cast<unsigned>(lanes[lane]) << lane;
  return bits;
}

static_assert(simd::fma(2.0, 3.0, 1.0) == 7.0 && simd::fma(2, 3, 1) == 7);
static_assert(simd::select(true, 1, 2) == 1 && simd::select(false, 1.0F, 2.0F) == 2.0F);
static_assert(simd::both(simd::either(true, false), simd::negate(false)));

}  // namespace

TEST_CASE_TEMPLATE("simd: comparisons follow IEEE 754, NaN included", T, float, double) {
  const std::array<T, 6> values{
      -1, T{-0.0}, 0, 2, std::numeric_limits<T>::infinity(), std::numeric_limits<T>::quiet_NaN()};
  for (const T a : values) {
    for (const T b : values) {
      CAPTURE(a);
      CAPTURE(b);
      const auto left = simd::splat(a);
      const auto right = simd::splat(b);
      CHECK(is_everywhere<T>(left == right, a == b));
      CHECK(is_everywhere<T>(simd::not_equal(left, right), a != b));
      CHECK(is_everywhere<T>(left < right, a < b));
      CHECK(is_everywhere<T>(left <= right, a <= b));
      CHECK(is_everywhere<T>(left > right, a > b));
      CHECK(is_everywhere<T>(left >= right, a >= b));
    }
  }
}

TEST_CASE_TEMPLATE("simd: mask logic works lane by lane", T, float, double) {
  const unsigned every_lane = (1U << simd::width<T>)-1;
  CHECK(lane_bits<T>(simd::splat_mask<T>(true)) == every_lane);
  CHECK(lane_bits<T>(simd::splat_mask<T>(false)) == 0);
  for (int m = 0; m <= simd::width<T>; ++m) {
    const auto a = simd::first_lanes<T>(m);
    const unsigned a_bits = (1U << m) - 1;
    CHECK(lane_bits<T>(a) == a_bits);
    CHECK(simd::any(a) == (m > 0));
    CHECK(simd::all(a) == (m == simd::width<T>));
    for (int n = 0; n <= simd::width<T>; ++n) {
      const auto b = simd::negate(simd::first_lanes<T>(n));
      const unsigned b_bits = every_lane & ~((1U << n) - 1);
      CHECK(lane_bits<T>(simd::both(a, b)) == (a_bits & b_bits));
      CHECK(lane_bits<T>(simd::either(a, b)) == (a_bits | b_bits));
    }
  }
}

TEST_CASE_TEMPLATE("simd: partial loads and stores touch only the first lanes", T, float, double) {
  for (int n = 0; n < simd::width<T>; ++n) {
    std::vector<T> source(static_cast<std::size_t>(n));  // exactly n, so that a sanitizer sees an overrun
    std::iota(source.begin(), source.end(), T{1});
    const auto loaded = simd::load_first(source.data(), n, T{100});
    CHECK(static_cast<int>(simd::sum_lanes(loaded)) == n * (n + 1) / 2 + 100 * (simd::width<T> - n));

    std::vector<T> target(simd::width<T>, T{-1});
    simd::store_first(target.data(), loaded, n);
    source.resize(target.size(), T{-1});
    CHECK(target == source);
  }
}

TEST_CASE_TEMPLATE("simd: fma rounds once where the hardware can", T, float, double) {
  const T epsilon = std::numeric_limits<T>::epsilon();
  const T expected = simd::has_fma ? -epsilon * epsilon : 0;
  CHECK(simd::fma(1 + epsilon, 1 - epsilon, T{-1}) == expected);
  CHECK(simd::all(simd::fma(simd::splat(1 + epsilon), simd::splat(1 - epsilon), simd::splat(T{-1})) ==
                  simd::splat(expected)));
}
