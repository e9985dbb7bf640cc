// Matrix products. The result c is row-major and contiguous, and overlaps neither operand.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/runtime/matrix/cblas.hpp>
#include <loopgrad/runtime/matrix/kernels.hpp>
#include <loopgrad/runtime/matrix/packing.hpp>
#include <loopgrad/runtime/matrix/tile.hpp>
#include <loopgrad/runtime/simd/batch.hpp>
#include <type_traits>

namespace loopgrad::detail {
namespace matrix {

/// An integer, or a std::integral_constant.
template <class E>
concept Extent = std::convertible_to<E, std::int64_t>;

/// -1 for an extent that is known only at run time.
template <Extent E>
inline constexpr std::int64_t fixed = -1;
template <std::integral Integer, Integer N>
inline constexpr std::int64_t fixed<std::integral_constant<Integer, N>> = N;

template <class E>
concept FixedExtent = Extent<E> && (fixed<E> > 0);

template <Extent... E>
inline constexpr bool all_fixed = (FixedExtent<E> && ...);

/// Straight scalar code beats a call for these, and lets the operands stay in registers.
template <Extent M, Extent N, Extent K>
inline constexpr bool is_tiny = all_fixed<M, N, K> && fixed<M> <= 64 / fixed<N> / fixed<K>;

template <int M, int N, int K, simd::Real T>
LOOPGRAD_KERNEL_INLINE void multiply_tiny(Strided<T> a, Strided<T> b, T* c, Update update) {
  // Nothing is stored until everything is read, or the compiler would have to load the operands again.
  T sums[static_cast<std::size_t>(M * N)];
#pragma GCC unroll 64
  for (int i = 0; i < M * N; ++i) {
    sums[i] = a.at(i / N, 0) * b.at(0, i % N);
#pragma GCC unroll 64
    for (int p = 1; p < K; ++p) sums[i] = simd::fma(a.at(i / N, p), b.at(p, i % N), sums[i]);
  }
#pragma GCC unroll 64
  for (int i = 0; i < M * N; ++i) update_element(c[i], sums[i], update);
}

/// One row of a product that is N wide, in as few passes over k as the registers allow.
template <std::int64_t N, simd::Real T>
LOOPGRAD_KERNEL_INLINE void multiply_fixed_row(std::int64_t k, Strided<T> a, Panels<T> b, T* c, Update update) {
  constexpr int width = simd::width<T>;
  constexpr std::int64_t pass = std::int64_t{busy_sums} * width;
  // The last pass takes up to half a pass more, in the registers that are left.
  constexpr std::int64_t whole = N <= pass / 2 ? 0 : (N - pass / 2 - 1) / pass * pass;
  constexpr int rest = N - whole;
  if constexpr (whole > 0)
    for (std::int64_t j = 0; j < whole; j += pass) Tile<T, 1, busy_sums>::run(k, a, b.from(0, j), c + j, 0, update);
  Tile<T, 1, (rest + width - 1) / width, rest % width != 0>::run(k, a, b.from(0, whole), c + whole, 0, update,
                                                                 rest % width);
}

/// The first row of a, times b: inline where the product is short enough for a call to show.
template <Extent N, Extent K, simd::Real T>
LOOPGRAD_KERNEL_INLINE void multiply_row(N n, K k, Strided<T> a, Strided<T> b, T* c, Update update,
                                         Buffer<T>& scratch) {
  if constexpr (all_fixed<N, K> && fixed<N> <= 1024 / fixed<K>) {
    if (n > 1 && b.column_stride == 1) {
      multiply_fixed_row<fixed<N>>(k, a, panels_in_place(b), c, update);
      return;
    }
    if (a.column_stride == 1 && b.row_stride == 1) {
      dot_rows_inline(n, k, a.data, b.data, b.column_stride, c, update);
      return;
    }
  }
  multiply_vector(n, k, a, b, c, update, scratch);
}

/// A matrix such as a rotation, applied to any number of rows, fills too few lanes for a tile.
template <Extent N, Extent K>
inline constexpr bool is_tiny_map = all_fixed<N, K> && fixed<N> < 4 && fixed<K> <= 4;

template <int N, int K, simd::Real T>
LOOPGRAD_KERNEL_INLINE void multiply_tiny_map(std::int64_t m, Strided<T> a, Strided<T> b, T* c, Update update) {
  // A local copy cannot alias c, so it stays in registers.
  T map[static_cast<std::size_t>(K * N)];
  copy_plainly(K, N, b, map, N);
  for (std::int64_t i = 0; i < m; ++i) multiply_tiny<1, N, K, T>(a.from(i, 0), {map, N, 1}, c + i * N, update);
}

template <simd::Arithmetic T>
constexpr void multiply_packed_plainly(std::int64_t m, std::int64_t n, std::int64_t k, Strided<T> a, const T* packed,
                                       T* c, Update update) {
  for (std::int64_t j = 0; j < n; j += panel_width<T>)
    multiply_plainly<T>(m, smaller(panel_width<T>, n - j), k, a, {packed + j * k, smaller(n, panel_width<T>), 1}, c + j,
                        n, update);
}

/// True, having done all that there is to do, when an extent is 0.
template <bool Add, simd::Arithmetic T>
[[gnu::always_inline]] constexpr bool finish_if_empty(std::int64_t m, std::int64_t n, std::int64_t k, T* c) {
  if (m > 0 && n > 0 && k > 0) [[likely]]
    return false;
  for (std::int64_t i = 0; !Add && i < m * n; ++i) c[i] = T{};
  return true;
}

template <simd::Real T, Extent M, Extent N, Extent K>
LOOPGRAD_KERNEL_INLINE void multiply_reals(M m, N n, K k, Strided<T> a, Strided<T> b, T* c, Update update,
                                           Buffer<T>& scratch) {
  if constexpr (is_tiny<M, N, K>) {
    multiply_tiny<fixed<M>, fixed<N>, fixed<K>>(a, b, c, update);
  } else if constexpr (is_tiny_map<N, K>) {
    multiply_tiny_map<fixed<N>, fixed<K>>(m, a, b, c, update);
  } else if constexpr (fixed<M> == 1) {
    multiply_row(n, k, a, b, c, update, scratch);
  } else if constexpr (fixed<N> == 1) {
    multiply_row(m, k, b.transposed(), a.transposed(), c, update, scratch);
  } else {
#ifdef LOOPGRAD_USE_CBLAS
    if (multiply_with_cblas(m, n, k, a, b, c, n, update)) return;
#endif
    multiply_matrices(m, n, k, a, b, c, update, scratch);
  }
}

template <simd::Real T, Extent M, Extent N, Extent K>
LOOPGRAD_KERNEL_INLINE void multiply_packed_reals(M m, N n, K k, Strided<T> a, Panels<T> b, T* c, Update update) {
  if constexpr (is_tiny<M, N, K> && fixed<N> < simd::width<T>) {
    multiply_tiny<fixed<M>, fixed<N>, fixed<K>, T>(a, {b.data, n, 1}, c, update);
  } else if constexpr (is_tiny_map<N, K> && fixed<N> <= panel_width<T>) {
    multiply_tiny_map<fixed<N>, fixed<K>, T>(m, a, {b.data, n, 1}, c, update);
  } else if constexpr (fixed<M> == 1 && fixed<N> > 1) {
    multiply_fixed_row<fixed<N>>(k, a, b, c, update);
  } else if (n == 1) {
    Buffer<T> unused;
    multiply_vector<T>(m, k, {b.data, 0, 1}, a.transposed(), c, update, unused);
  } else if (m == 1) {
    multiply_strips<T, 1>(1, n, k, a, b, c, n, update);
  } else {
    multiply_panels(m, n, k, a, b, c, n, update);
  }
}

/// The kernels that stream a few rows at a time add to c most often, so they spill after this many steps of k.
inline constexpr std::int64_t streamed_slab = most_additions * streamed_rows;
/// The others add to c once in `most_additions` steps, and the rounding in those steps leaves room for 32 of them.
inline constexpr std::int64_t tiled_slab = 32 * most_additions;

/// Calls `multiply(start, depth, update)` for slabs of k, and spills c between them.
template <class T, class Multiply>
LOOPGRAD_KERNEL_INLINE void in_slabs(std::int64_t size, std::int64_t k, bool may_stream, T* c, Update update,
                                     Totals<T>& totals, Multiply multiply) {
  const std::int64_t slab = may_stream ? streamed_slab : tiled_slab;
  for (std::int64_t p = 0; p < k; p += slab) {
    if (p > 0) totals.spill(Axes<Int>(size), detail::in_order(c));
    multiply(p, smaller(slab, k - p), continued(update, p));
  }
  if (k > slab) totals.unspill(Axes<Int>(size), detail::in_order(c));
}

template <class T>
constexpr bool may_stream_left(std::int64_t m, std::int64_t n, Strided<T> a) {
  return m > 1 && (n == 1 || 2 * n <= simd::width<T>) && a.row_stride == 1;
}

}  // namespace matrix

/// c (m × n) = a (m × k) · b (k × n), or += with `Add`. Floats need `totals` if k may exceed `streamed_slab`.
template <bool Add, simd::Arithmetic T, matrix::Extent M, matrix::Extent N, matrix::Extent K, class... MaybeTotals>
LOOPGRAD_KERNEL_INLINE constexpr void multiply(M m, N n, K k, Strided<T> a, Strided<T> b, T* c, Buffer<T>& scratch,
                                               MaybeTotals&... totals) {
  constexpr matrix::Update update = Add ? matrix::Update::add : matrix::Update::assign;
  if (matrix::finish_if_empty<Add>(m, n, k, c)) return;
  if constexpr (simd::Real<T>) {
    if (!std::is_constant_evaluated()) {
      if constexpr (sizeof...(totals) == 0) {
        matrix::multiply_reals(m, n, k, a, b, c, update, scratch);
      } else {
        const bool may_stream =
            matrix::may_stream_left(m, n, a) || (n > 1 && m <= matrix::tile_rows && b.column_stride == 1);
        matrix::in_slabs(m * n, k, may_stream, c, update, totals..., [&](Int p, Int depth, matrix::Update now) {
          matrix::multiply_reals(m, n, depth, a.from(0, p), b.from(p, 0), c, now, scratch);
        });
      }
      return;
    }
  }
  matrix::multiply_plainly(m, n, k, a, b, c, n, update);
}

/// How many elements `pack_right` needs.
template <simd::Arithmetic T>
constexpr std::int64_t packed_size(std::int64_t k, std::int64_t n) {
  return k * (n < matrix::panel_width<T> ? n : matrix::padded_columns<T>(n));
}

/// Copies b (k × n) into the layout that `multiply_packed` reads.
template <simd::Arithmetic T>
constexpr void pack_right(std::int64_t k, std::int64_t n, Strided<T> b, T* packed) {
  constexpr std::int64_t width = matrix::panel_width<T>;
  if (k == 0) return;
  if constexpr (simd::Real<T>)
    if (!std::is_constant_evaluated()) {
      matrix::pack_panels(k, n, b, packed);
      return;
    }
  for (std::int64_t j = 0; j < n; j += width)
    matrix::copy_plainly(k, matrix::smaller(width, n - j), b.from(0, j), packed + j * k, matrix::smaller(n, width));
}

/// `multiply`, for a right operand that `pack_right` has packed.
template <bool Add, simd::Arithmetic T, matrix::Extent M, matrix::Extent N, matrix::Extent K, class... MaybeTotals>
LOOPGRAD_KERNEL_INLINE constexpr void multiply_packed(M m, N n, K k, Strided<T> a, const T* packed, T* c,
                                                      MaybeTotals&... totals) {
  constexpr matrix::Update update = Add ? matrix::Update::add : matrix::Update::assign;
  if (matrix::finish_if_empty<Add>(m, n, k, c)) return;
  if constexpr (simd::Real<T>) {
    if (!std::is_constant_evaluated()) {
      const matrix::Panels<T> b = matrix::packed_panels(k, n, packed);
      if constexpr (sizeof...(totals) == 0)
        matrix::multiply_packed_reals(m, n, k, a, b, c, update);
      else
        matrix::in_slabs(m * n, k, matrix::may_stream_left(m, n, a), c, update, totals...,
                         [&](Int p, Int depth, matrix::Update now) {
                           matrix::multiply_packed_reals(m, n, depth, a.from(0, p), b.from(p, 0), c, now);
                         });
      return;
    }
  }
  matrix::multiply_packed_plainly(m, n, k, a, packed, c, update);
}

}  // namespace loopgrad::detail
