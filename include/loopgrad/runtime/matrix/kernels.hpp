// Products of run-time shape. Each kernel is compiled once an element type, and shared by every caller.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/runtime/matrix/packing.hpp>
#include <loopgrad/runtime/matrix/tile.hpp>
#include <loopgrad/runtime/simd/batch.hpp>

namespace loopgrad::detail::matrix {

/// A strip of the left operand this deep stays in the first-level cache.
inline constexpr std::int64_t patch_depth = 256;
/// A patch of the right operand this large stays in the second-level cache.
template <simd::Real T>
inline constexpr std::int64_t patch_elements = std::int64_t{256} * 1024 / sizeof(T);
/// An operand this small stays in the first-level cache whatever its layout.
template <simd::Real T>
inline constexpr std::int64_t cached_elements = std::int64_t{32} * 1024 / sizeof(T);
/// How many rows a kernel may read side by side before the hardware stops prefetching them.
inline constexpr std::int64_t streamed_rows = 8;

template <simd::Arithmetic T>
constexpr void multiply_plainly(std::int64_t m, std::int64_t n, std::int64_t k, Strided<T> a, Strided<T> b, T* c,
                                std::int64_t c_stride, Update update) {
  for (std::int64_t i = 0; i < m; ++i)
    for (std::int64_t j = 0; j < n; ++j) {
      Total<T> sum{};
      for (std::int64_t p = 0; p < k; ++p)
        sum += static_cast<Total<T>>(a.data[i * a.row_stride + p * a.column_stride] *
                                     b.data[p * b.row_stride + j * b.column_stride]);
      update_element(c[i * c_stride + j], static_cast<T>(sum), update);
    }
}

/// A product whose m is a multiple of `Rows`, that many rows at a time.
template <simd::Real T, int Rows>
[[gnu::noinline]] void multiply_strips(std::int64_t m, std::int64_t n, std::int64_t k, const Strided<T>& left,
                                       const Panels<T>& right, T* c, std::int64_t c_stride, Update update) {
  constexpr int width = simd::width<T>;
  const Strided<T> whole = left;
  const Panels<T> b = right;
  for (std::int64_t i = 0; i < m; i += Rows) {
    const Strided<T> a = whole.from(i, 0);
    T* const strip = c + i * c_stride;
    std::int64_t j = 0;
    if constexpr (Rows == 1)
      for (; j + std::int64_t{busy_sums} * width <= n; j += std::int64_t{busy_sums} * width)
        Tile<T, 1, busy_sums>::run(k, a, b.from(0, j), strip + j, c_stride, update);
    for (; j + panel_width<T> <= n; j += panel_width<T>)
      Tile<T, Rows, panel_batches>::run(k, a, b.from(0, j), strip + j, c_stride, update);
    for (; j < n; j += width)
      Tile<T, Rows, 1, true>::run(k, a, b.from(0, j), strip + j, c_stride, update,
                                  static_cast<int>(smaller(width, n - j)));
  }
}

/// A product whose operands are read where they lie; k is at least 1.
template <simd::Real T>
[[gnu::noinline]] void multiply_patch(std::int64_t m, std::int64_t n, std::int64_t k, const Strided<T>& a,
                                      const Panels<T>& b, T* c, std::int64_t c_stride, Update update) {
  // Eight rows go faster as 4 + 4 than as 6 + 2.
  std::int64_t done = m - (m % tile_rows == 2 && m > 2 ? tile_rows + 2 : m % tile_rows);
  if (done > 0) multiply_strips<T, tile_rows>(done, n, k, a, b, c, c_stride, update);
  if (const std::int64_t rows = (m - done) / 4 * 4; rows > 0) {
    multiply_strips<T, 4>(rows, n, k, a.from(done, 0), b, c + done * c_stride, c_stride, update);
    done += rows;
  }
  if (m - done >= 2) {
    multiply_strips<T, 2>(2, n, k, a.from(done, 0), b, c + done * c_stride, c_stride, update);
    done += 2;
  }
  if (m > done) multiply_strips<T, 1>(1, n, k, a.from(done, 0), b, c + done * c_stride, c_stride, update);
}

/// How many columns of a right operand `depth` deep make one patch.
template <simd::Real T>
constexpr std::int64_t patch_columns(std::int64_t depth) {
  constexpr std::int64_t step = std::int64_t{busy_sums} * simd::width<T>;
  return patch_elements<T> / depth / step * step;
}

/// The same, in patches of at most `depth` rows of b that stay in cache.
template <simd::Real T>
[[gnu::noinline]] void multiply_panels(std::int64_t m, std::int64_t n, std::int64_t k, const Strided<T>& a,
                                       const Panels<T>& b, T* c, std::int64_t c_stride, Update update,
                                       std::int64_t depth = patch_depth) {
  if (k <= depth && k * n <= patch_elements<T>) {
    multiply_patch(m, n, k, a, b, c, c_stride, update);
    return;
  }
  const std::int64_t columns = patch_columns<T>(smaller(k, depth));
  for (std::int64_t j = 0; j < n; j += columns)
    for (std::int64_t p = 0; p < k; p += depth)
      multiply_patch(m, smaller(columns, n - j), smaller(depth, k - p), a.from(0, p), b.from(p, j), c + j, c_stride,
                     continued(update, p));
}

/// Packs patches of b, and of a where its rows are not contiguous.
template <simd::Real T>
[[gnu::noinline]] void multiply_packing(std::int64_t m, std::int64_t n, std::int64_t k, const Strided<T>& a,
                                        const Strided<T>& b, T* c, Update update, Buffer<T>& scratch) {
  constexpr std::int64_t packed_rows = std::int64_t{16} * tile_rows;
  const std::int64_t patches = (k + patch_depth - 1) / patch_depth;
  const std::int64_t depth = (k + patches - 1) / patches;
  const bool pack_left = a.column_stride != 1 && depth * a.column_stride > cached_elements<T> && n > 2 * panel_width<T>;
  // Packing a is repeated for each patch of columns, which is dearer than a patch that overflows the cache.
  const std::int64_t columns = smaller(patch_columns<T>(depth) * (pack_left ? 4 : 1), padded_columns<T>(n));
  T* const panels = scratch.reserve(depth * (columns + (pack_left ? packed_rows : 0)));
  T* const strips = panels + depth * columns;
  for (std::int64_t j = 0; j < n; j += columns) {
    const std::int64_t patch_n = smaller(columns, n - j);
    for (std::int64_t p = 0; p < k; p += depth) {
      const std::int64_t patch_k = smaller(depth, k - p);
      pack_panels(patch_k, patch_n, b.from(p, j), panels);
      const Panels<T> right = packed_panels<T>(patch_k, patch_n, panels);
      if (!pack_left) {
        multiply_patch(m, patch_n, patch_k, a.from(0, p), right, c + j, n, continued(update, p));
        continue;
      }
      for (std::int64_t top = 0; top < m; top += packed_rows) {
        const std::int64_t patch_m = smaller(packed_rows, m - top);
        pack_strips(patch_m, patch_k, a.from(top, p), strips);
        for (std::int64_t i = 0; i < patch_m; i += tile_rows)
          multiply_patch<T>(smaller(tile_rows, patch_m - i), patch_n, patch_k, {strips + i * patch_k, 1, tile_rows},
                            right, c + ((top + i) * n + j), n, continued(update, p));
      }
    }
  }
}

/// The dot products of x with n contiguous rows.
template <simd::Real T>
LOOPGRAD_KERNEL_INLINE void dot_rows_inline(std::int64_t n, std::int64_t k, const T* x, const T* rows,
                                            std::int64_t row_stride, T* c, Update update) {
  const std::int64_t tiled = round_down(n, dot_tile_rows<T>);
  const std::int64_t deepest = std::same_as<T, float> ? most_additions * simd::width<T> : k;
  for (std::int64_t j = 0; j < tiled; j += dot_tile_rows<T>)
    for (std::int64_t p = 0; p < k; p += deepest)
      dot_tile(smaller(deepest, k - p), x + p, rows + (j * row_stride + p), row_stride, c + j, continued(update, p));
  for (std::int64_t j = tiled; j < n; ++j)
    for (std::int64_t p = 0; p < k; p += deepest)
      update_element(c[j], dot_contiguous(smaller(deepest, k - p), x + p, rows + (j * row_stride + p)),
                     continued(update, p));
}

template <simd::Real T>
[[gnu::noinline]] void dot_rows(std::int64_t n, std::int64_t k, const T* x, const T* rows, std::int64_t row_stride,
                                T* c, Update update) {
  dot_rows_inline(n, k, x, rows, row_stride, c, update);
}

/// The same for rows of two or three elements, which would leave most lanes idle.
template <simd::Real T>
void dot_short_rows(std::int64_t n, std::int64_t k, const T* x, const T* rows, std::int64_t row_stride, T* c,
                    Update update) {
  const T first = x[0];
  const T second = x[1];
  const T last = x[k - 1];
  for (std::int64_t j = 0; j < n; ++j) {
    const T* const row = rows + j * row_stride;
    const T pair = simd::fma(row[1], second, row[0] * first);
    update_element(c[j], k == 2 ? pair : simd::fma(row[2], last, pair), update);
  }
}

/// The first row of a, times b. The scratch is untouched when that row is contiguous.
template <simd::Real T>
[[gnu::noinline]] void multiply_vector(std::int64_t n, std::int64_t k, const Strided<T>& a, const Strided<T>& b, T* c,
                                       Update update, Buffer<T>& scratch) {
  if (b.column_stride == 1 && n > 1) {
    const bool streams = k * n > patch_elements<T> / 2 && n > std::int64_t{2} * busy_sums * simd::width<T>;
    const std::int64_t depth = streams ? streamed_rows : n > panel_width<T> ? patch_depth : k;
    for (std::int64_t p = 0; p < k; p += depth)
      multiply_strips<T, 1>(1, n, smaller(depth, k - p), a.from(0, p), panels_in_place(b.from(p, 0)), c, 0,
                            continued(update, p));
  } else if (b.row_stride == 1 && k > 1 && (a.column_stride == 1 || n > 1)) {
    const T* x = a.data;
    if (a.column_stride != 1) {
      copy_plainly(1, k, a, scratch.reserve(k), 0);
      x = scratch.data();
    }
    if (k <= 3)
      dot_short_rows(n, k, x, b.data, b.column_stride, c, update);
    else
      dot_rows(n, k, x, b.data, b.column_stride, c, update);
  } else {
    multiply_plainly(1, n, k, a, b, c, 0, update);
  }
}

/// A product with too few columns to fill a register, as matrix-vector products on a few rows at a time.
template <simd::Real T>
[[gnu::noinline]] void multiply_by_columns(std::int64_t m, std::int64_t n, std::int64_t k, const Strided<T>& a,
                                           const Strided<T>& b, T* c, Update update, Buffer<T>& scratch) {
  constexpr std::int64_t group = dot_tile_rows<T>;
  T* const columns = scratch.reserve(n * k);
  copy_matrix(n, k, b.transposed(), columns, k);
  for (std::int64_t top = 0; top < m; top += group) {
    const std::int64_t rows = smaller(group, m - top);
    for (std::int64_t j = 0; j < n; ++j) {
      T products[static_cast<std::size_t>(group)];
      dot_rows(rows, k, columns + j * k, a.from(top, 0).data, a.row_stride, products, Update::assign);
      for (std::int64_t i = 0; i < rows; ++i) update_element(c[(top + i) * n + j], products[i], update);
    }
  }
}

/// The same where the columns of a are contiguous, as in the gradient of a narrow layer: they fill the registers.
template <simd::Real T>
[[gnu::noinline]] void multiply_transposed(std::int64_t m, std::int64_t n, std::int64_t k, const Strided<T>& a,
                                           const Strided<T>& b, T* c, Update update, Buffer<T>& scratch) {
  T* const flipped = scratch.reserve(n * m);
  multiply_panels(n, m, k, b.transposed(), panels_in_place(a.transposed()), flipped, m, Update::assign,
                  2 * streamed_rows);
  for (std::int64_t j = 0; j < n; ++j)
    for (std::int64_t i = 0; i < m; ++i) update_element(c[i * n + j], flipped[j * m + i], update);
}

/// A few contiguous rows times contiguous columns, where transposing b would cost more than the product.
template <simd::Real T>
void multiply_by_rows(std::int64_t m, std::int64_t n, std::int64_t k, const Strided<T>& a, const Strided<T>& b, T* c,
                      Update update) {
  for (std::int64_t j = 0; j < n; j += dot_tile_rows<T>)
    for (std::int64_t i = 0; i < m; ++i)
      dot_rows(smaller(dot_tile_rows<T>, n - j), k, a.from(i, 0).data, b.from(0, j).data, b.column_stride,
               c + (i * n + j), update);
}

/// An outer product is bound by its writes, which go fastest in order.
template <simd::Real T>
[[gnu::noinline]] void multiply_outer(std::int64_t m, std::int64_t n, Strided<T> a, const T* b, T* c, Update update) {
  for (std::int64_t i = 0; i < m; ++i) {
    const T factor = a.at(i, 0);
    T* const row = c + i * n;
    if (update == Update::assign)
      scale_row(n, factor, b, row);
    else
      add_multiple(n, update == Update::add ? factor : -factor, b, row);
  }
}

/// Chooses among the kernels above. No extent is 0.
template <simd::Real T>
[[gnu::noinline]] void multiply_matrices(std::int64_t m, std::int64_t n, std::int64_t k, const Strided<T>& a,
                                         const Strided<T>& b, T* c, Update update, Buffer<T>& scratch) {
  constexpr std::int64_t width = simd::width<T>;
  const bool long_rows = a.column_stride == 1 && k >= 4 * width;
  if (m == 1)
    multiply_vector(n, k, a, b, c, update, scratch);
  else if (n == 1)
    multiply_vector(m, k, b.transposed(), a.transposed(), c, update, scratch);
  else if (k == 1 && b.column_stride == 1 && n >= 4 * width)
    multiply_outer(m, n, a, b.data, c, update);
  else if (long_rows && b.row_stride == 1 && (m <= 4 || n < width))
    multiply_by_rows(m, n, k, a, b, c, update);
  else if (long_rows && 2 * n <= width && m >= dot_tile_rows<T>)
    multiply_by_columns(m, n, k, a, b, c, update, scratch);
  else if (a.row_stride == 1 && 2 * n <= width && m >= panel_width<T> && k >= 4 * width)
    multiply_transposed(m, n, k, a, b, c, update, scratch);
  else if (b.column_stride == 1 &&
           (k <= streamed_rows || k * b.row_stride <= cached_elements<T> || b.row_stride <= panel_width<T>))
    multiply_panels(m, n, k, a, panels_in_place(b), c, n, update);
  else if (b.column_stride == 1 && m <= tile_rows)
    multiply_panels(m, n, k, a, panels_in_place(b), c, n, update, 2 * streamed_rows);
  else
    multiply_packing(m, n, k, a, b, c, update, scratch);
}

}  // namespace loopgrad::detail::matrix
