// Gathers many shallow products into one deep one, which reads and writes its result once instead of once each.
#pragma once

#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/runtime/matrix/product.hpp>
#include <type_traits>

namespace loopgrad::detail {
namespace matrix {

/// Panels this deep stay in cache beside a loop's own data.
inline constexpr std::int64_t small_depth = 64;

/// A result that whole tiles cover, from panels that need no packing. It needs none of the general kernels.
template <class T, class M, class N>
concept SmallTiled = simd::Real<T> && all_fixed<M, N> && (fixed<M> > 1 && fixed<M> <= small_depth) &&
                     (fixed<N> > 1 && fixed<N> % panel_width<T> == 0 && fixed<N> <= cached_elements<T> / small_depth);

/// c += the transpose of `left` (k × M), times `right` (k × N).
template <std::int64_t M, std::int64_t N, simd::Real T>
[[gnu::noinline]] void add_small_tiled(std::int64_t k, const T* left, const T* right, T* c) {
  constexpr std::int64_t whole = round_down(M, tile_rows);
#pragma GCC unroll 1
  for (std::int64_t j = 0; j < N; j += panel_width<T>) {
    const Panels<T> b{right + j, N, 0};
    if constexpr (whole > 0) {
#pragma GCC unroll 1
      for (std::int64_t i = 0; i < whole; i += tile_rows)
        Tile<T, tile_rows, panel_batches, false, 2>::run(k, {left + i, 1, M}, b, c + (i * N + j), N, Update::add);
    }
    if constexpr (whole < M)
      Tile<T, M - whole, panel_batches>::run(k, {left + whole, 1, M}, b, c + (whole * N + j), N, Update::add);
  }
}

}  // namespace matrix

template <simd::Arithmetic T>
class DeferredProduct {
 public:
  /// Forgets what is pending.
  constexpr void clear() noexcept { pending_ = 0; }

  /// Makes all the room that an m × n result needs, given that of the product's scratch.
  constexpr void reserve(std::int64_t m, std::int64_t n, std::int64_t scratch) {
    if (std::is_constant_evaluated()) return;
    change_shape(m, n);
    left_.reserve(depth_ * m);
    right_.reserve(depth_ * n);
    scratch_.reserve(scratch);
  }

  /// c += a · b, now or by the next `flush`. When m or n change, what is pending goes to the c that it was added to.
  template <matrix::Extent M, matrix::Extent N, matrix::Extent K, class... MaybeTotals>
  LOOPGRAD_KERNEL_INLINE constexpr void add(M m, N n, K k, Strided<T> a, Strided<T> b, T* c, MaybeTotals&... totals) {
    if constexpr (matrix::SmallTiled<T, M, N> && matrix::fixed<K> == 1 && !matrix::is_tiny<M, N, K>) {
      if (std::is_constant_evaluated()) {
        matrix::multiply_plainly(m, n, k, a, b, c, n, matrix::Update::add);
      } else {
        take_shape(m, n);
        append(m, n, k, a, b, c);
      }
    } else {
      if constexpr (simd::Real<T> && !matrix::is_tiny<M, N, K>)
        if (!std::is_constant_evaluated()) {
          take_shape(m, n);
          // A deep product gains nothing by waiting, and a thin one costs as much to copy as to do.
          if (m > 1 && n > 1 && k > 0 && 2 * k <= depth_) {
            append(m, n, k, a, b, c);
            return;
          }
        }
      multiply<true>(m, n, k, a, b, c, scratch_, totals...);
    }
  }

  /// `M` and `N` only say what is known of the result's extents.
  template <matrix::Extent M = std::int64_t, matrix::Extent N = std::int64_t>
  constexpr void flush(T* c) {
    if (pending_ == 0) return;
    if constexpr (matrix::SmallTiled<T, M, N>)
      matrix::add_small_tiled<matrix::fixed<M>, matrix::fixed<N>>(pending_, left_.data(), right_.data(), c);
    else
      multiply<true, T>(rows_, columns_, pending_, {left_.data(), 1, rows_}, {right_.data(), columns_, 1}, c, scratch_);
    pending_ = 0;
  }

 private:
  template <matrix::Extent M, matrix::Extent N>
  LOOPGRAD_KERNEL_INLINE void take_shape(M m, N n) {
    if (m != rows_ || n != columns_) [[unlikely]] {
      // A result of static shape has nothing pending in another.
      if constexpr (!matrix::all_fixed<M, N>) flush(target_);
      change_shape(m, n);
    }
  }

  [[gnu::noinline]] void change_shape(std::int64_t m, std::int64_t n) {
    // Larger panels never exceed twice the size of c.
    constexpr std::int64_t small_elements = std::int64_t{1} << 16;
    const std::int64_t cached = matrix::smaller(matrix::small_depth, small_elements / (m + n + 1));
    const std::int64_t narrower = matrix::smaller(matrix::smaller(m, n), matrix::patch_depth);
    depth_ = cached > narrower ? cached : narrower;
    rows_ = m;
    columns_ = n;
  }

  template <matrix::Extent M, matrix::Extent N>
  LOOPGRAD_KERNEL_INLINE void append(M m, N n, std::int64_t k, Strided<T> a, Strided<T> b, T* c) {
    if (pending_ + k > depth_) [[unlikely]]
      flush<M, N>(c);
    copy_rows(k, m, a.transposed(), left_.reserve(depth_ * m) + pending_ * m);
    copy_rows(k, n, b, right_.reserve(depth_ * n) + pending_ * n);
    pending_ += k;
    target_ = c;
  }

  LOOPGRAD_KERNEL_INLINE static void copy_rows(std::int64_t rows, std::int64_t columns, Strided<T> from, T* to) {
    if (rows == 1 && from.column_stride == 1)
      matrix::copy_run(columns, from.data, to);
    else
      matrix::copy_matrix(rows, columns, from, to, columns);
  }

  /// Both panels have one row for each pending step of k, so the left one holds a transposed.
  Buffer<T> left_;
  Buffer<T> right_;
  Buffer<T> scratch_;
  T* target_ = nullptr;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t depth_ = 0;
  std::int64_t pending_ = 0;
};

}  // namespace loopgrad::detail
