// Copies of matrices into the layouts that the tile kernels read fastest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/runtime/matrix/tile.hpp>
#include <loopgrad/runtime/simd/batch.hpp>

namespace loopgrad::detail::matrix {

template <simd::Arithmetic T>
constexpr void copy_plainly(std::int64_t rows, std::int64_t columns, Strided<T> from, T* to, std::int64_t to_stride) {
  for (std::int64_t i = 0; i < rows; ++i)
    for (std::int64_t j = 0; j < columns; ++j) to[i * to_stride + j] = from.at(i, j);
}

template <simd::Real T>
LOOPGRAD_KERNEL_INLINE void copy_run(std::int64_t count, const T* from, T* to) {
  constexpr std::int64_t width = simd::width<T>;
  if (count < width) {
    copy_plainly<T>(1, count, {from, 0, 1}, to, 0);
    return;
  }
  for (std::int64_t j = 0; j + width < count; j += width) simd::store(to + j, simd::load(from + j));
  simd::store(to + count - width, simd::load(from + count - width));
}

/// Copies a matrix of any strides into rows that are `to_stride` apart.
template <simd::Real T>
[[gnu::noinline]] void copy_matrix(std::int64_t rows, std::int64_t columns, Strided<T> from, T* to,
                                   std::int64_t to_stride) {
  constexpr int width = simd::width<T>;
  if (from.column_stride == 1) {
    for (std::int64_t i = 0; i < rows; ++i) copy_run(columns, from.from(i, 0).data, to + i * to_stride);
  } else if (from.row_stride == 1 && rows >= width && columns >= width) {
    // The last square on each axis overlaps the one before, so that there is no remainder.
    for (std::int64_t column = 0; column < columns; column += width) {
      const std::int64_t j = smaller(column, columns - width);
      for (std::int64_t row = 0; row < rows; row += width) {
        const std::int64_t i = smaller(row, rows - width);
        simd::Batch<T> square[static_cast<std::size_t>(width)];
#pragma GCC unroll 16
        for (int lane = 0; lane < width; ++lane)
          square[lane] = simd::load(from.data + ((j + lane) * from.column_stride + i));
        transpose_batches<T>(square);
#pragma GCC unroll 16
        for (int lane = 0; lane < width; ++lane) simd::store(to + ((i + lane) * to_stride + j), square[lane]);
      }
    }
  } else {
    copy_plainly(rows, columns, from, to, to_stride);
  }
}

template <simd::Arithmetic T>
constexpr std::int64_t padded_columns(std::int64_t n) {
  return (n + panel_width<T> - 1) / panel_width<T> * panel_width<T>;
}

/// A packed k × n operand. One that is narrower than a panel is simply row-major.
template <simd::Arithmetic T>
constexpr Panels<T> packed_panels(std::int64_t k, std::int64_t n, const T* packed) {
  return {packed, smaller(n, panel_width<T>), k * panel_width<T>};
}

template <simd::Real T>
[[gnu::noinline]] void pack_panels(std::int64_t k, std::int64_t n, Strided<T> b, T* packed) {
  constexpr std::int64_t width = panel_width<T>;
  std::int64_t j = 0;
  if (b.column_stride == 1) {
    // A few rows at a time: the source is read in order, and each panel receives whole cache lines.
    constexpr std::int64_t band = 8;
    j = n / width * width;
    for (std::int64_t top = 0; top < k; top += band) {
      const std::int64_t bottom = smaller(top + band, k);
      for (std::int64_t column = 0; column < j; column += width)
        for (std::int64_t p = top; p < bottom; ++p)
          copy_run(width, b.data + (p * b.row_stride + column), packed + (column * k + p * width));
    }
  }
  for (; j < n; j += width) copy_matrix(k, smaller(width, n - j), b.from(0, j), packed + j * k, smaller(n, width));
}

/// Copies a left operand into strips of `tile_rows` rows, each column-major and k columns long.
template <simd::Real T>
[[gnu::noinline]] void pack_strips(std::int64_t m, std::int64_t k, Strided<T> a, T* packed) {
  const std::int64_t whole = a.row_stride == 1 ? m / tile_rows * tile_rows : 0;
  for (std::int64_t p = 0; p < k; ++p)
    for (std::int64_t i = 0; i < whole; i += tile_rows)
      __builtin_memcpy(packed + (i * k + p * tile_rows), a.data + (p * a.column_stride + i), tile_rows * sizeof(T));
  for (std::int64_t i = whole; i < m; i += tile_rows)
    copy_matrix(k, smaller(tile_rows, m - i), a.from(i, 0).transposed(), packed + i * k, tile_rows);
}

}  // namespace loopgrad::detail::matrix
