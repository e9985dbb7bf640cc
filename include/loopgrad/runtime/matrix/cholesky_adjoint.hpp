// The gradient of a Cholesky factorisation, in twice the work of the factorisation itself. It is the symmetric G for
// which 2 G L has the lower triangle of the factor's gradient, and each row of G follows from those below it.
#pragma once

#include <loopgrad/runtime/matrix/linear_algebra.hpp>

namespace loopgrad::detail::matrix {

/// Solves for a square of `count` rows on the diagonal, whose right sides are in its upper triangle.
template <simd::Real T>
constexpr void cholesky_adjoint_by_rows(std::int64_t count, const T* factor, T* g, std::int64_t stride) {
  for (std::int64_t j = count - 1; j >= 0; --j) {
    const std::int64_t rest = count - j - 1;
    const T* const column = factor + (j * stride + j);
    T* const row = g + (j * stride + j);
    for (std::int64_t k = 1; k <= rest; ++k) add_multiple(rest, -column[k * stride], row + (k * stride + 1), row + 1);
    divide_row(rest, column[0], row + 1);
    for (std::int64_t k = 1; k <= rest; ++k) {
      row[k * stride] = row[k];
      row[0] -= column[k * stride] * row[k];
    }
    row[0] /= column[0];
  }
}

/// Replaces g, the gradient of the factor, with that of the matrix.
template <simd::Real T>
constexpr void cholesky_adjoint(std::int64_t n, const T* factor, T* g) {
  constexpr std::int64_t band = 96;
  visit_mirrored(n, g, [](T& below, T& above) { above = below / 2; });
  for (std::int64_t i = 0; i < n; ++i) g[(i * n) + i] /= 2;
  const Strided<T> upper{factor, 1, n};
  for (std::int64_t bottom = n; bottom > 0; bottom -= band) {
    const std::int64_t rows = smaller(band, bottom);
    const std::int64_t top = bottom - rows;
    T* const square = g + (top * n + top);
    if (const std::int64_t rest = n - bottom; rest > 0) {
      T* const beside = square + rows;
      T* const under = square + (rows * n);
      subtract_product(rows, rest, rest, upper.from(top, bottom), under + rows, beside, n);
      substitute(rows, rest, upper.from(top, top), {.lower = false, .unit_diagonal = false}, beside, n);
      visit_in_tiles(rest, rows, [=](std::int64_t i, std::int64_t j) { under[(i * n) + j] = beside[(j * n) + i]; });
      subtract_product(rows, rows, rest, upper.from(top, bottom), under, square, n);
    }
    cholesky_adjoint_by_rows(rows, factor + (top * n + top), square, n);
  }
}

}  // namespace loopgrad::detail::matrix
