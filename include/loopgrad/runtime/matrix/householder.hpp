// Householder reflections I - scale v vᵀ, and the QR factorisation. As in LAPACK, v starts with a 1 that is not stored.
#pragma once

#include <loopgrad/runtime/matrix/lapack.hpp>
#include <loopgrad/runtime/matrix/rows.hpp>

namespace loopgrad::detail::matrix {

/// Finds the reflection that takes x to its first axis. x[0] becomes the image and the rest v. Returns the scale.
template <simd::Real T>
constexpr T make_reflection(std::int64_t count, T* x) {
  const T unit = normalise_range(count, x);
  const T first = x[0];
  const T rest = row_product(count - 1, x + 1, x + 1);
  const T image = rest == 0 ? first : -math::copysign(math::sqrt((first * first) + rest), first);
  x[0] = image * unit;
  if (rest == 0) return 0;
  divide_row(count - 1, first - image, x + 1);
  return (image - first) / image;
}

template <simd::Real T>
constexpr void reflect(std::int64_t count, const T* v, T scale, T* y) {
  const T part = scale * (y[0] + row_product(count - 1, v + 1, y + 1));
  y[0] -= part;
  add_multiple(count - 1, -part, v + 1, y + 1);
}

/// Row j of w holds a reflection from its element j on. The rows become the first columns of the product of them all.
template <simd::Real T>
constexpr void multiply_reflections(std::int64_t count, std::int64_t length, T* w, std::int64_t stride,
                                    const T* scales) {
  for (std::int64_t j = count - 1; j >= 0; --j) {
    T* const v = w + (j * stride + j);
    for (std::int64_t i = j + 1; i < count; ++i) reflect(length - j, v, scales[j], w + (i * stride + j));
    scale_row(length - j, -scales[j], v);
    v[0] = 1 - scales[j];
    fill_row(j, T{0}, w + j * stride);
  }
}

/// The thin factors of a (m × n). `columns` has room for a, and `scales` for min(m, n) numbers.
template <simd::Real T>
constexpr void qr_factor(std::int64_t m, std::int64_t n, const T* a, T* q, T* r, T* columns, T* scales) {
  const std::int64_t k = smaller(m, n);
  copy_transposed(n, m, a, columns);
  const bool is_large = lapack::takes(lapack::least_for_qr, m, n) && all_finite(m * n, a);
  if (is_large) lapack::find_reflections(m, n, columns, scales);
  for (std::int64_t j = 0; !is_large && j < k; ++j) {
    T* const v = columns + (j * m + j);
    scales[j] = make_reflection(m - j, v);
    for (std::int64_t i = j + 1; i < n; ++i) reflect(m - j, v, scales[j], columns + (i * m + j));
  }
  visit_in_tiles(k, n, [=](std::int64_t i, std::int64_t j) { r[(i * n) + j] = i <= j ? columns[(j * m) + i] : 0; });
  if (is_large)
    lapack::multiply_reflections(m, k, columns, scales);
  else
    multiply_reflections(k, m, columns, m, scales);
  copy_transposed(m, k, columns, q);
}

}  // namespace loopgrad::detail::matrix
