// How far a matrix must be scaled down for a power series in it to converge quickly.
#pragma once

#include <loopgrad/runtime/matrix/rows.hpp>

namespace loopgrad::detail::matrix {

/// How often to halve a, so that the fifth and sixth powers of its magnitudes have norms within those of 4. That bounds
/// all high powers. The norm of a itself may be far larger, and each needless halving loses a bit. `scale` becomes the
/// factor, or NaN if a is not finite. `work` holds 2 n numbers.
template <simd::Real T>
constexpr std::int64_t count_halvings(std::int64_t n, const T* a, T* work, T& scale) {
  T* sums = work;
  T* next = work + n;
  fill_row(n, T{1}, sums);
  scale = 1;
  std::int64_t count = 0;
  long double excess = 1;  // the norm of the power of the scaled matrix, over that power of 4
  for (int power = 1; power <= 6; ++power) {
    for (std::int64_t i = 0; i < n; ++i) {
      next[i] = 0;
      for (std::int64_t j = 0; j < n; ++j) next[i] += math::abs(a[(i * n) + j]) * sums[j];
    }
    std::swap(sums, next);
    if (!all_finite(n, sums)) {
      scale = math::not_a_number<T>;
      return 0;
    }
    const T growth = largest_magnitude(n, sums);
    if (growth == 0) break;
    divide_row(n, growth, sums);
    excess *= static_cast<long double>(growth) * scale / 4;
    for (; power >= 5 && excess > 1 && scale > 0; ++count) {
      scale /= 2;
      excess /= 1 << power;
    }
  }
  return count;
}

}  // namespace loopgrad::detail::matrix
