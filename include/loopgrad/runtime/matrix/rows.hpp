// The steps on contiguous rows that the orthogonal factorisations are made of. All work in constant expressions.
#pragma once

#include <cstdint>
#include <limits>
#include <loopgrad/runtime/math.hpp>
#include <loopgrad/runtime/matrix/tile.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail::matrix {

template <simd::Real T>
inline constexpr T epsilon = std::numeric_limits<T>::epsilon();

template <simd::Real T>
LOOPGRAD_KERNEL_INLINE constexpr void divide_row(std::int64_t count, T divisor, T* row) {
  for (std::int64_t i = 0; i < batched<T>(count); i += simd::width<T>)
    simd::store(row + i, simd::load(row + i) / simd::splat(divisor));
  for (std::int64_t i = batched<T>(count); i < count; ++i) row[i] /= divisor;
}

template <simd::Real T>
constexpr void scale_row(std::int64_t count, T factor, T* row) {
  for (std::int64_t i = 0; i < count; ++i) row[i] *= factor;
}

template <simd::Real T>
constexpr void fill_row(std::int64_t count, T value, T* row) {
  for (std::int64_t i = 0; i < count; ++i) row[i] = value;
}

template <simd::Real T>
constexpr void swap_rows(std::int64_t count, T* x, T* y) {
  for (std::int64_t i = 0; i < batched<T>(count); i += simd::width<T>) {
    const simd::Batch<T> kept = simd::load(x + i);
    simd::store(x + i, simd::load(y + i));
    simd::store(y + i, kept);
  }
  for (std::int64_t i = batched<T>(count); i < count; ++i) std::swap(x[i], y[i]);
}

template <simd::Real T>
constexpr T row_product(std::int64_t count, const T* x, const T* y) {
  if (batched<T>(count) > simd::width<T>) return dot_contiguous(count, x, y);
  T sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

/// x and y become c x + s y and c y - s x.
template <simd::Real T>
constexpr void rotate_rows(std::int64_t count, T c, T s, T* x, T* y) {
  for (std::int64_t i = 0; i < batched<T>(count); i += simd::width<T>) {
    const simd::Batch<T> first = simd::load(x + i);
    const simd::Batch<T> second = simd::load(y + i);
    simd::store(x + i, simd::fma(simd::splat(c), first, simd::splat(s) * second));
    simd::store(y + i, simd::fma(simd::splat(c), second, simd::splat(-s) * first));
  }
  for (std::int64_t i = batched<T>(count); i < count; ++i) {
    const T first = x[i];
    x[i] = (c * first) + (s * y[i]);
    y[i] = (c * y[i]) - (s * first);
  }
}

template <simd::Real T>
constexpr bool all_finite(std::int64_t count, const T* x) {
  // The sum of squares settles it much faster, unless it overflows.
  if (!std::is_constant_evaluated() && math::isfinite(row_product(count, x, x))) return true;
  for (std::int64_t i = 0; i < count; ++i)
    if (!math::isfinite(x[i])) return false;
  return true;
}

/// A NaN is passed over.
template <simd::Real T>
constexpr T largest_magnitude(std::int64_t count, const T* x) {
  T largest = 0;
  for (std::int64_t i = 0; i < count; ++i) largest = math::abs(x[i]) > largest ? math::abs(x[i]) : largest;
  return largest;
}

/// Divides x by a power of two, which is exact, so that its squares neither overflow nor underflow. Returns that power.
template <simd::Real T>
constexpr T normalise_range(std::int64_t count, T* x) {
  constexpr T step = 256;
  const T largest = largest_magnitude(count, x);
  T unit = 1;
  if (largest == 0 || !math::isfinite(largest)) return unit;
  while (largest / step >= unit) unit *= step;
  while (largest < unit / step) unit /= step;
  if (unit != 1) divide_row(count, unit, x);
  return unit;
}

/// Calls `visit(i, j)` for each element of a matrix, in tiles that keep its transpose in the cache too.
template <class Visit>
constexpr void visit_in_tiles(std::int64_t rows, std::int64_t columns, Visit visit) {
  constexpr std::int64_t side = 16;
  for (std::int64_t top = 0; top < rows; top += side)
    for (std::int64_t left = 0; left < columns; left += side)
      for (std::int64_t i = top; i < smaller(top + side, rows); ++i)
        for (std::int64_t j = left; j < smaller(left + side, columns); ++j) visit(i, j);
}

/// Calls `visit(below, above)` for each element under the diagonal of a square matrix, and its mirror image.
template <simd::Real T, class Visit>
constexpr void visit_mirrored(std::int64_t n, T* a, Visit visit) {
  constexpr std::int64_t side = 16;
  for (std::int64_t top = 0; top < n; top += side)
    for (std::int64_t left = 0; left <= top; left += side)
      for (std::int64_t i = top; i < smaller(top + side, n); ++i)
        for (std::int64_t j = left; j < smaller(left + side, i); ++j) visit(a[(i * n) + j], a[(j * n) + i]);
}

/// `to` (rows × columns) becomes the transpose of `from`.
template <simd::Real T>
constexpr void copy_transposed(std::int64_t rows, std::int64_t columns, const T* from, T* to) {
  visit_in_tiles(rows, columns, [=](std::int64_t i, std::int64_t j) { to[(i * columns) + j] = from[(j * rows) + i]; });
}

template <simd::Real T>
constexpr void transpose_square(std::int64_t n, T* a) {
  visit_mirrored(n, a, [](T& below, T& above) { std::swap(below, above); });
}

template <simd::Real T>
constexpr void symmetrise(std::int64_t n, T* a) {
  visit_mirrored(n, a, [](T& below, T& above) { below = above = above / 2 + below / 2; });
}

template <simd::Real T>
constexpr void set_identity(std::int64_t n, T* a) {
  fill_row(n * n, T{0}, a);
  for (std::int64_t i = 0; i < n; ++i) a[(i * n) + i] = 1;
}

/// The sign of the largest element. Of several that are nearly as large the first counts, so rounding does not decide.
template <simd::Real T>
constexpr T leading_sign(std::int64_t count, const T* x) {
  const T large = largest_magnitude(count, x) * static_cast<T>(0.99);
  for (std::int64_t i = 0; i < count; ++i)
    if (math::abs(x[i]) >= large) return x[i] < 0 ? -1 : 1;
  return 1;
}

}  // namespace loopgrad::detail::matrix
