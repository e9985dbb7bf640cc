// Compares the sparse Jacobian and Hessian of a random program with the numbers from generate.py. An entry that the
// pattern lacked would be lost, or added to another of its colour.
#pragma once

#include "random/compare.hpp"

/// Most of these matrices are full, so a column costs a product.
inline constexpr std::int64_t most_columns = 500;

/// The matrix between two waves.
inline double digest_between(Phase left, const lg::SparseMatrix<double>& matrix, Phase right) {
  Vector direction(matrix.columns());
  Wave(right).fill(direction);
  Vector product(matrix.rows());
  for (std::int64_t row = 0; row < matrix.rows(); ++row)
    for (std::int64_t k = matrix.row_starts()[row]; k < matrix.row_starts()[row + 1]; ++k)
      product[row] += matrix.values()[k] * direction[matrix.column_indices()[k]];
  return Wave(left).digest(product);
}

template <class F, class Blanks>
void compare_sparse_jacobian(F f, Blanks blanks, std::span<const Expected> cases) {
  auto run = executor_for(lg::sparse_jacobian(f), Arguments(blanks, cases[0]));
  for (const Expected& expected : cases) {
    const Arguments a(blanks, expected);
    if (lg::flatten(a.parameters).size() > most_columns) continue;
    const auto matrix = run(a.parameters, a.constants, a.ids, a.n, a.m);
    compare("the sparse Jacobian", expected, digest_between(of_u, matrix, of_v), expected.tangents);
  }
}

template <class F, class Blanks>
void compare_sparse_hessian(F /*f*/, Blanks blanks, std::span<const Expected> cases) {
  auto run = executor_for(lg::sparse_hessian(loss_of<F>), Arguments(blanks, cases[0]));
  for (const Expected& expected : cases) {
    const Arguments a(blanks, expected);
    if (lg::flatten(a.parameters).size() > most_columns) continue;
    const auto matrix = run(a.parameters, a.constants, a.ids, a.n, a.m);
    compare("the sparse Hessian", expected, digest_between(of_w, matrix, of_v), expected.curvature);
  }
}
