// Factorisations and solves, in place on row-major matrices. A NaN spreads to the result and is never an error.
#pragma once

#include <cstdint>
#include <loopgrad/data/errors.hpp>
#include <loopgrad/runtime/math.hpp>
#include <loopgrad/runtime/matrix/kernels.hpp>
#include <loopgrad/runtime/matrix/lapack.hpp>
#include <loopgrad/runtime/matrix/rows.hpp>
#include <loopgrad/runtime/matrix/tile.hpp>
#include <loopgrad/runtime/simd/batch.hpp>
#include <type_traits>
#include <utility>

// A tiny matrix gets a flattened copy of these routines, but clang's `flatten` inlines only one level.
#if defined(__clang__) && defined(__OPTIMIZE__)
#define LOOPGRAD_UNROLLABLE [[gnu::always_inline]]
#else
#define LOOPGRAD_UNROLLABLE
#endif

namespace loopgrad::detail {
namespace matrix {

/// Each algorithm works on this many rows or columns at a time, and leaves the bulk to matrix products.
inline constexpr std::int64_t factor_band = 16;

/// c -= a · b, where the rows of both b and c are `stride` apart and a is contiguous along one axis.
template <simd::Real T>
constexpr void subtract_product(std::int64_t m, std::int64_t n, std::int64_t k, Strided<T> a, const T* b, T* c,
                                std::int64_t stride) {
#ifdef LOOPGRAD_USE_CBLAS
  if (!std::is_constant_evaluated() && multiply_with_cblas<T>(m, n, k, a, {b, stride, 1}, c, stride, Update::subtract))
    return;
#endif
  if (std::is_constant_evaluated())
    multiply_plainly<T>(m, n, k, a, {b, stride, 1}, c, stride, Update::subtract);
  else if (stride > 1)
    multiply_panels<T>(m, n, k, a, panels_in_place<T>({b, stride, 1}), c, stride, Update::subtract);
  else if (a.column_stride == 1)
    dot_rows(m, k, b, a.data, a.row_stride, c, Update::subtract);
  else
    multiply_strips<T, 1>(1, m, k, {b, 0, 1}, panels_in_place(a.transposed()), c, 0, Update::subtract);
}

struct Triangle {
  bool lower;
  bool unit_diagonal;
};

/// Replaces b (n × columns, its rows `stride` apart) with a⁻¹ · b.
template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr void substitute(std::int64_t n, std::int64_t columns, Strided<T> a, Triangle triangle,
                                              T* b, std::int64_t stride) {
#ifdef LOOPGRAD_USE_CBLAS
  if (lapack::takes(lapack::least_for_elimination, n, columns) &&
      substitute_with_cblas(n, columns, a, triangle.lower, triangle.unit_diagonal, b, stride))
    return;
#endif
  for (std::int64_t done = 0; columns > 0 && done < n; done += factor_band) {
    const std::int64_t rows = smaller(factor_band, n - done);
    const std::int64_t top = triangle.lower ? done : n - done - rows;
    if (done > 0) {
      const std::int64_t solved = triangle.lower ? 0 : n - done;
      subtract_product(rows, columns, done, a.from(top, solved), b + solved * stride, b + top * stride, stride);
    }
    const std::int64_t first = triangle.lower ? top : top + rows - 1;
    const std::int64_t direction = triangle.lower ? 1 : -1;
    for (std::int64_t i = first; i != first + direction * rows; i += direction) {
      if (columns == 1) {
        T rest = b[i * stride];
        for (std::int64_t j = first; j != i; j += direction) rest = simd::fma(-a.at(i, j), b[j * stride], rest);
        b[i * stride] = triangle.unit_diagonal ? rest : rest / a.at(i, i);
        continue;
      }
      for (std::int64_t j = first; j != i; j += direction)
        add_multiple(columns, -a.at(i, j), b + j * stride, b + i * stride);
      if (!triangle.unit_diagonal) divide_row(columns, a.at(i, i), b + i * stride);
    }
  }
}

/// The row, from `column` down, of the largest magnitude in that column. A NaN counts as largest.
template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr std::int64_t pivot_row(std::int64_t n, const T* a, std::int64_t column) {
  std::int64_t best = column;
  T largest = 0;
  for (std::int64_t i = column; i < n; ++i) {
    const T magnitude = math::abs(a[i * n + column]);
    if (!(magnitude <= largest)) {
      if (simd::not_equal(magnitude, magnitude)) return i;
      best = i;
      largest = magnitude;
    }
  }
  return best;
}

/// A factorisation that stops at a bad pivot may not have reached a NaN yet. True, with all of a NaN, if it has one.
template <simd::Real T>
[[gnu::cold]] constexpr bool spread_nan(std::int64_t count, T* a) {
  for (std::int64_t i = 0; i < count; ++i)
    if (const T element = a[i]; simd::not_equal(element, element)) {
      for (std::int64_t j = 0; j < count; ++j) a[j] = element;
      return true;
    }
  return false;
}

/// Exchanges row i of b (n × columns) with row pivots[i], for each i in turn, or undoes that.
template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr void exchange_rows(std::int64_t n, std::int64_t columns, const std::int64_t* pivots, T* b,
                                                 bool undoes) {
  for (std::int64_t step = 0; step < n; ++step)
    if (const std::int64_t i = undoes ? n - 1 - step : step; pivots[i] != i)
      swap_rows(columns, b + i * columns, b + pivots[i] * columns);
}

/// LAPACK's releases differ in what they make of a NaN, so it is given none.
template <simd::Real T>
constexpr bool is_for_lapack(std::int64_t n, const T* a) {
  return lapack::takes(lapack::least_for_elimination, n, n) && all_finite(n * n, a);
}

/// Factors the upper triangle, where every update runs along rows. Returns the first pivot that is not above 0, or n.
template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr std::int64_t cholesky_of_upper(std::int64_t n, T* a) {
  for (std::int64_t top = 0; top < n; top += factor_band) {
    const std::int64_t bottom = smaller(top + factor_band, n);
    if (top > 0) subtract_product<T>(bottom - top, n - top, top, {a + top, 1, n}, a + top, a + (top * n + top), n);
    for (std::int64_t i = top; i < bottom; ++i) {
      T* const row = a + (i * n + i);
      for (std::int64_t j = top; j < i; ++j) add_multiple(n - i, -a[j * n + i], a + (j * n + i), row);
      if (row[0] <= 0) [[unlikely]]
        if (!spread_nan(n * n, a)) return i;
      row[0] = math::sqrt(row[0]);
      divide_row(n - i - 1, row[0], row + 1);
    }
  }
  return n;
}

}  // namespace matrix

/// The matrix `lu` becomes L (unit diagonal) and U. Step i exchanged row i with row pivots[i]. Returns the first column
/// with no pivot, or n.
template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr std::int64_t try_lu_factor(std::int64_t n, T* lu, std::int64_t* pivots) {
  if (matrix::is_for_lapack(n, lu)) {
    matrix::transpose_square(n, lu);
    const std::int64_t reached = lapack::factor_lu(n, lu, pivots);
    matrix::transpose_square(n, lu);
    return reached;
  }
  const Strided<T> factors{lu, n, 1};
  for (std::int64_t left = 0; left < n; left += matrix::factor_band) {
    const std::int64_t right = matrix::smaller(left + matrix::factor_band, n);
    if (left > 0)
      matrix::subtract_product(n - left, right - left, left, factors.from(left, 0), lu + left, lu + (left * n + left),
                               n);
    for (std::int64_t j = left; j < right; ++j) {
      const std::int64_t best = matrix::pivot_row(n, lu, j);
      const T pivot = lu[best * n + j];
      if (pivot == 0) [[unlikely]]
        if (!matrix::spread_nan(n * n, lu)) return j;
      pivots[j] = best;
      if (best != j) matrix::swap_rows(n, lu + j * n, lu + best * n);
      for (std::int64_t i = j + 1; i < n; ++i) {
        T* const row = lu + (i * n + j);
        row[0] /= lu[j * n + j];
        matrix::add_multiple(right - j - 1, -row[0], lu + (j * n + j + 1), row + 1);
      }
    }
    if (right < n) {
      T* const upper = lu + (left * n + right);
      if (left > 0)
        matrix::subtract_product(right - left, n - right, left, factors.from(left, 0), lu + right, upper, n);
      matrix::substitute(right - left, n - right, factors.from(left, left), {.lower = true, .unit_diagonal = true},
                         upper, n);
    }
  }
  return n;
}

template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr void lu_factor(std::int64_t n, T* lu, std::int64_t* pivots, Site site) {
  if (const std::int64_t column = try_lu_factor(n, lu, pivots); column < n) [[unlikely]]
    raise<DomainError>(site, "the {} x {} matrix is singular: column {} has no pivot", n, n, column);
}

/// Replaces b (n × columns) with A⁻¹ · b, or A⁻ᵀ · b, for the A that `lu_factor` was given.
template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr void lu_solve(std::int64_t n, std::int64_t columns, const T* lu,
                                            const std::int64_t* pivots, T* b, bool transposed) {
  if (!transposed) matrix::exchange_rows(n, columns, pivots, b, false);
  const Strided<T> factors = transposed ? Strided<T>{lu, 1, n} : Strided<T>{lu, n, 1};
  matrix::substitute(n, columns, factors, {.lower = true, .unit_diagonal = !transposed}, b, columns);
  matrix::substitute(n, columns, factors, {.lower = false, .unit_diagonal = transposed}, b, columns);
  if (transposed) matrix::exchange_rows(n, columns, pivots, b, true);
}

/// Replaces b (n × columns) with A⁻¹ · b, or A⁻ᵀ · b, where A is the lower or the upper triangle of a.
template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr void triangular_solve(std::int64_t n, std::int64_t columns, const T* a, T* b, bool lower,
                                                    bool transposed, Site site) {
  for (std::int64_t i = 0; i < n; ++i)
    if (a[i * n + i] == 0) [[unlikely]]
      raise<DomainError>(site, "the {} x {} triangular matrix is singular: element {} of its diagonal is 0", n, n, i);
  const Strided<T> triangle = transposed ? Strided<T>{a, 1, n} : Strided<T>{a, n, 1};
  matrix::substitute(n, columns, triangle, {.lower = lower != transposed, .unit_diagonal = false}, b, columns);
}

/// Replaces a with the lower triangular L for which L · Lᵀ = (a + aᵀ) / 2. Returns the first pivot that is not above 0,
/// or n.
template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr std::int64_t try_cholesky_factor(std::int64_t n, T* a) {
  matrix::symmetrise(n, a);
  const std::int64_t reached =
      matrix::is_for_lapack(n, a) ? lapack::factor_cholesky(n, a) : matrix::cholesky_of_upper(n, a);
  matrix::visit_mirrored(n, a, [](T& below, T& above) { below = std::exchange(above, T{0}); });
  return reached;
}

template <simd::Real T>
LOOPGRAD_UNROLLABLE constexpr void cholesky_factor(std::int64_t n, T* a, Site site) {
  if (const std::int64_t pivot = try_cholesky_factor(n, a); pivot < n) [[unlikely]]
    raise<DomainError>(site, "the {} x {} matrix is not positive definite: pivot {} is not above 0", n, n, pivot);
}

}  // namespace loopgrad::detail

#undef LOOPGRAD_UNROLLABLE
