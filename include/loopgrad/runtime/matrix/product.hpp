// Matrix products. The result c is row-major and contiguous, and overlaps neither operand.
#pragma once

#include <concepts>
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
  T sums[M * N];
#pragma GCC unroll 64
  for (int i = 0; i < M * N; ++i) {
    sums[i] = a.at(i / N, 0) * b.at(0, i % N);
#pragma GCC unroll 64
    for (int p = 1; p < K; ++p) {
      sums[i] = simd::fma(a.at(i / N, p), b.at(p, i % N), sums[i]);
    }
  }
#pragma GCC unroll 64
  for (int i = 0; i < M * N; ++i) {
    update_element(c[i], sums[i], update);
  }
}

/// One row of a product that is N wide, in as few passes over k as the registers allow.
template <std::int64_t N, simd::Real T>
LOOPGRAD_KERNEL_INLINE void multiply_fixed_row(std::int64_t k, Strided<T> a, Panels<T> b, T* c, Update update) {
  constexpr int width = simd::width<T>;
  constexpr std::int64_t pass = std::int64_t{busy_sums} * width;
  // The last pass takes up to half a pass more, in the registers that are left.
  constexpr std::int64_t whole = N <= pass / 2 ? 0 : (N - pass / 2 - 1) / pass * pass;
  constexpr int rest = N - whole;
  if constexpr (whole > 0) {
    for (std::int64_t j = 0; j < whole; j += pass) {
      Tile<T, 1, busy_sums>::run(k, a, b.from(0, j), c + j, 0, update);
    }
  }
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
  T map[K * N];
  copy_plainly(K, N, b, map, N);
  for (std::int64_t i = 0; i < m; ++i) {
    multiply_tiny<1, N, K, T>(a.from(i, 0), {map, N, 1}, c + i * N, update);
  }
}

template <simd::Arithmetic T>
constexpr void multiply_packed_plainly(std::int64_t m, std::int64_t n, std::int64_t k, Strided<T> a, const T* packed,
                                       T* c, Update update) {
  for (std::int64_t j = 0; j < n; j += panel_width<T>) {
    multiply_plainly<T>(m, smaller(panel_width<T>, n - j), k, a, {packed + j * k, smaller(n, panel_width<T>), 1}, c + j,
                        n, update);
  }
}

/// True, having done all that there is to do, when an extent is 0.
template <bool Add, simd::Arithmetic T>
[[gnu::always_inline]] constexpr bool finish_if_empty(std::int64_t m, std::int64_t n, std::int64_t k, T* c) {
  if (m > 0 && n > 0 && k > 0) [[likely]] {
    return false;
  }
  for (std::int64_t i = 0; !Add && i < m * n; ++i) {
    c[i] = T{};
  }
  return true;
}

}  // namespace matrix

/// c (m × n) = a (m × k) · b (k × n), or += with `Add`.
template <bool Add, simd::Arithmetic T, matrix::Extent M, matrix::Extent N, matrix::Extent K>
LOOPGRAD_KERNEL_INLINE constexpr void multiply(M m, N n, K k, Strided<T> a, Strided<T> b, T* c, Buffer<T>& scratch) {
  using matrix::fixed;
  constexpr matrix::Update update = Add ? matrix::Update::add : matrix::Update::assign;
  if (matrix::finish_if_empty<Add>(m, n, k, c)) {
    return;
  }
  if constexpr (simd::Real<T>) {
    if (!std::is_constant_evaluated()) {
      if constexpr (matrix::is_tiny<M, N, K>) {
        matrix::multiply_tiny<fixed<M>, fixed<N>, fixed<K>>(a, b, c, update);
      } else if constexpr (matrix::is_tiny_map<N, K>) {
        matrix::multiply_tiny_map<fixed<N>, fixed<K>>(m, a, b, c, update);
      } else if constexpr (fixed<M> == 1) {
        matrix::multiply_row(n, k, a, b, c, update, scratch);
      } else if constexpr (fixed<N> == 1) {
        matrix::multiply_row(m, k, b.transposed(), a.transposed(), c, update, scratch);
      } else {
#ifdef LOOPGRAD_USE_CBLAS
        if (matrix::multiply_with_cblas(m, n, k, a, b, c, Add)) {
          return;
        }
#endif
        matrix::multiply_matrices(m, n, k, a, b, c, update, scratch);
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
  if (k == 0) {
    return;
  }
  if constexpr (simd::Real<T>) {
    if (!std::is_constant_evaluated()) {
      matrix::pack_panels(k, n, b, packed);
      return;
    }
  }
  for (std::int64_t j = 0; j < n; j += width) {
    matrix::copy_plainly(k, matrix::smaller(width, n - j), b.from(0, j), packed + j * k, matrix::smaller(n, width));
  }
}

/// `multiply`, for a right operand that `pack_right` has packed.
template <bool Add, simd::Arithmetic T, matrix::Extent M, matrix::Extent N, matrix::Extent K>
LOOPGRAD_KERNEL_INLINE constexpr void multiply_packed(M m, N n, K k, Strided<T> a, const T* packed, T* c) {
  using matrix::fixed;
  constexpr matrix::Update update = Add ? matrix::Update::add : matrix::Update::assign;
  if (matrix::finish_if_empty<Add>(m, n, k, c)) {
    return;
  }
  if constexpr (simd::Real<T>) {
    if (!std::is_constant_evaluated()) {
      const matrix::Panels<T> b = matrix::packed_panels(k, n, packed);
      if constexpr (matrix::is_tiny<M, N, K> && fixed<N> < simd::width<T>) {
        matrix::multiply_tiny<fixed<M>, fixed<N>, fixed<K>, T>(a, {packed, n, 1}, c, update);
      } else if constexpr (matrix::is_tiny_map<N, K> && fixed<N> <= matrix::panel_width<T>) {
        matrix::multiply_tiny_map<fixed<N>, fixed<K>, T>(m, a, {packed, n, 1}, c, update);
      } else if constexpr (fixed<M> == 1 && fixed<N> > 1) {
        matrix::multiply_fixed_row<fixed<N>>(k, a, b, c, update);
      } else if (n == 1) {
        Buffer<T> unused;
        matrix::multiply_vector<T>(m, k, {packed, 0, 1}, a.transposed(), c, update, unused);
      } else if (m == 1) {
        matrix::multiply_strips<T, 1>(1, n, k, a, b, c, n, update);
      } else {
        matrix::multiply_panels(m, n, k, a, b, c, n, update);
      }
      return;
    }
  }
  matrix::multiply_packed_plainly(m, n, k, a, packed, c, update);
}

}  // namespace loopgrad::detail
