// Compares a sparse matrix with the dense one, and with a pattern.
#pragma once

#include <cstdint>
#include <string>

#include "expect.hpp"

using Sparse = lg::SparseMatrix<double>;

/// A line for each row, with x where an entry is stored.
template <class T>
std::string picture(const lg::SparseMatrix<T>& matrix) {
  std::string text;
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    std::string line(matrix.columns(), '.');
    for (std::int64_t k = matrix.row_starts()[row]; k < matrix.row_starts()[row + 1]; ++k)
      line[matrix.column_indices()[k]] = 'x';
    text += (row == 0 ? "" : " ") + line;
  }
  return text;
}

template <class Dense>
void check_entries(const Sparse& matrix, const Dense& dense) {
  const Matrix filled_in = lg::to_dense(matrix);
  REQUIRE(filled_in.size() == dense.size());
  for (std::int64_t k = 0; k < dense.size(); ++k) CHECK(filled_in.data()[k] == near(dense.data()[k], 1e-9));
}

/// Against central differences of `f`, which maps a `Vector` to a container of numbers.
template <class F>
void check_differences(const Sparse& matrix, Vector x, F f) {
  constexpr double step = 1e-6;
  const Matrix filled_in = lg::to_dense(matrix);
  REQUIRE(matrix.columns() == x.size());
  for (std::int64_t column = 0; column < x.size(); ++column) {
    x[column] += step;
    const Vector above(f(x));
    x[column] -= 2 * step;
    const Vector below(f(x));
    x[column] += step;
    REQUIRE(matrix.rows() == above.size());
    for (std::int64_t row = 0; row < above.size(); ++row)
      CHECK(filled_in(row, column) == near((above[row] - below[row]) / (2 * step), 1e-6));
  }
}
