// Copies a matrix whose columns are consecutive into one whose rows are, a square of registers at a time.
#pragma once

#include <loopgrad/runtime/simd/lanes.hpp>

namespace loopgrad::detail::simd {

/// Exchanges the blocks of `Span` lanes that lie off the diagonal. Only the widest cross a register's halves.
template <int Span, class X, int... Numbers>
LOOPGRAD_INLINE inline void exchange_blocks(X& upper, X& lower, std::integer_sequence<int, Numbers...> /*lanes*/) {
  constexpr int side = sizeof...(Numbers);
  const X first = __builtin_shufflevector(upper, lower, ((Numbers & Span) == 0 ? Numbers : side + Numbers - Span)...);
  lower = __builtin_shufflevector(upper, lower, ((Numbers & Span) == 0 ? Numbers + Span : side + Numbers)...);
  upper = first;
}

template <int Side, int Span = 1, class X>
LOOPGRAD_INLINE inline void transpose_registers(X* rows) {
  if constexpr (Span < Side) {
#pragma GCC unroll 16
    for (int k = 0; k < Side; ++k)
      if ((k & Span) == 0)
        simd::exchange_blocks<Span>(rows[k], rows[k + Span], std::make_integer_sequence<int, Side>{});
    simd::transpose_registers<Side, 2 * Span>(rows);
  }
}

/// Four rows of four numbers. Each step is one instruction, which for floats an exchange of blocks is not.
template <class Four>
LOOPGRAD_INLINE inline void transpose_fours(Four* rows) {
  if constexpr (sizeof(Four) > 4 * sizeof(float)) {
    simd::transpose_registers<4>(rows);
  } else {
#pragma GCC unroll 2
    for (int step = 0; step < 2; ++step) {
      const Four last_odd = __builtin_shufflevector(rows[2], rows[3], 1, 3, 5, 7);
      const Four first_odd = __builtin_shufflevector(rows[0], rows[1], 1, 3, 5, 7);
      rows[0] = __builtin_shufflevector(rows[0], rows[1], 0, 2, 4, 6);
      rows[1] = __builtin_shufflevector(rows[2], rows[3], 0, 2, 4, 6);
      rows[2] = first_odd;
      rows[3] = last_odd;
    }
  }
}

template <Real T>
LOOPGRAD_INLINE inline void transpose_square(const T* from, Int from_stride, T* to, Int to_stride) {
  constexpr int side = width<T>;
  Lanes<T> rows[side];
#pragma GCC unroll 16
  for (int k = 0; k < side; ++k) __builtin_memcpy(&rows[k], from + (k * from_stride), sizeof(rows[k]));
  simd::transpose_registers<side>(rows);
#pragma GCC unroll 16
  for (int k = 0; k < side; ++k) __builtin_memcpy(to + (k * to_stride), &rows[k], sizeof(rows[k]));
}

/// Both extents are at least a register's width. The last squares overlap those before.
template <Real T>
[[gnu::noinline]] void transpose(Int rows, Int columns, const T* from, Int from_stride, T* to, Int to_stride) {
  constexpr Int side = width<T>;
  for (Int top = 0; top < rows; top += side) {
    const Int i = top + side <= rows ? top : rows - side;
    const T* const source = from + i;
    T* const target = to + (i * to_stride);
    const Int last = columns - side;
    for (Int j = 0; j < last; j += side)
      simd::transpose_square(source + (j * from_stride), from_stride, target + j, to_stride);
    simd::transpose_square(source + (last * from_stride), from_stride, target + last, to_stride);
  }
}

}  // namespace loopgrad::detail::simd
