// Tridiagonal systems, by elimination with pivoting.
#pragma once

#include <loopgrad/data/errors.hpp>
#include <loopgrad/runtime/matrix/rows.hpp>

namespace loopgrad::detail::matrix {

/// Replaces b (n × columns) with the solution, and destroys the diagonals. `below` and `above` have n - 1 elements.
template <simd::Real T, class Columns>
constexpr void tridiagonal_solve(std::int64_t n, Columns columns, T* below, T* diagonal, T* above, T* b, Site site) {
  // An exchange of rows fills a second diagonal above, which takes the place of the one that is eliminated.
  T* const far_above = below;
  for (std::int64_t i = 0; i < n; ++i) {
    T* const row = b + (i * columns);
    T eliminated = i + 1 < n ? std::exchange(below[i], T{0}) : 0;
    if (!(math::abs(diagonal[i]) >= math::abs(eliminated)) && i + 1 < n) {
      std::swap(diagonal[i], eliminated);
      std::swap(above[i], diagonal[i + 1]);
      if (i + 2 < n) std::swap(far_above[i], above[i + 1]);
      swap_rows(columns, row, row + columns);
    }
    if (diagonal[i] == 0 && !math::isnan(eliminated)) [[unlikely]]
      raise<DomainError>(site, "the {} x {} tridiagonal matrix is singular: column {} has no pivot", n, n, i);
    if (i + 1 == n) break;
    const T factor = eliminated / diagonal[i];
    diagonal[i + 1] -= factor * above[i];
    if (i + 2 < n) above[i + 1] -= factor * far_above[i];
    add_multiple(columns, -factor, row, row + columns);
  }
  for (std::int64_t i = n - 1; i >= 0; --i) {
    T* const row = b + (i * columns);
    if (i + 2 < n) add_multiple(columns, -far_above[i], row + (2 * columns), row);
    if (i + 1 < n) add_multiple(columns, -above[i], row + columns, row);
    divide_row(columns, diagonal[i], row);
  }
}

}  // namespace loopgrad::detail::matrix
