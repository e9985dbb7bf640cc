// Copies a matrix whose columns are consecutive into one whose rows are, a square of registers at a time.
#pragma once

#include <loopgrad/runtime/simd/lanes.hpp>

namespace loopgrad::detail::simd {

/// Half of `a` and the same half of `b`, lane by lane in turns.
template <int First, AnyLanes X, int... Numbers>
LOOPGRAD_INLINE inline X interleaved(X a, X b, std::integer_sequence<int, Numbers...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + (Numbers / 2) + (Numbers % 2 * sizeof...(Numbers)))...);
}

template <Real T>
LOOPGRAD_INLINE inline void transpose_square(const T* from, Int from_stride, T* to, Int to_stride) {
  constexpr int side = width<T>;
  constexpr std::make_integer_sequence<int, side> lanes;
  Lanes<T> rows[side];
#pragma GCC unroll 16
  for (int k = 0; k < side; ++k) __builtin_memcpy(&rows[k], from + (k * from_stride), sizeof(rows[k]));
#pragma GCC unroll 4
  for (int span = 1; span < side; span *= 2) {
    Lanes<T> mixed[side];
#pragma GCC unroll 8
    for (int k = 0; k < side; k += 2) {
      mixed[k] = simd::interleaved<0>(rows[k / 2], rows[(k + side) / 2], lanes);
      mixed[k + 1] = simd::interleaved<side / 2>(rows[k / 2], rows[(k + side) / 2], lanes);
    }
#pragma GCC unroll 16
    for (int k = 0; k < side; ++k) rows[k] = mixed[k];
  }
#pragma GCC unroll 16
  for (int k = 0; k < side; ++k) __builtin_memcpy(to + (k * to_stride), &rows[k], sizeof(rows[k]));
}

/// Both extents are at least a register's width. The last squares overlap those before.
template <Real T>
[[gnu::noinline]] void transpose(Int rows, Int columns, const T* from, Int from_stride, T* to, Int to_stride) {
  constexpr Int side = width<T>;
  for (Int top = 0; top < rows; top += side)
    for (Int left = 0; left < columns; left += side) {
      const Int i = top + side <= rows ? top : rows - side;
      const Int j = left + side <= columns ? left : columns - side;
      simd::transpose_square(from + (j * from_stride) + i, from_stride, to + (i * to_stride) + j, to_stride);
    }
}

}  // namespace loopgrad::detail::simd
