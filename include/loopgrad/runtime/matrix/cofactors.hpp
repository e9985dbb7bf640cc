// The first two derivatives of a determinant, at singular matrices too. Complete pivoting gives P A Q = L D U with
// triangles that can always be solved with, and the derivatives at the diagonal D are products of its elements.
#pragma once

#include <loopgrad/runtime/matrix/linear_algebra.hpp>

namespace loopgrad::detail::matrix {

template <simd::Real T>
class Cofactors {
 public:
  /// Factors a in place. `pivots` has room for 2 n positions.
  constexpr Cofactors(std::int64_t n, T* a, std::int64_t* pivots)
      : n_(n), factors_(a), rows_(pivots), columns_(pivots + n) {
    const bool is_finite = all_finite(n * n, a);
    if (!is_finite) fill_row(n * n, math::not_a_number<T>, a);
    for (std::int64_t j = 0; j < n; ++j) eliminate(j);
  }

  /// x, which is zeros, becomes the matrix of cofactors.
  constexpr void write(T* x) const {
    for (std::int64_t i = 0; i < n_; ++i) x[(i * n_) + i] = product_without(i, i);
    leave_basis(x);
  }

  /// x, a change of the matrix, becomes the change of the cofactors. `spare` has room for n numbers.
  constexpr void write_slope(T* x, T* spare) const {
    enter_basis(x);
    for (std::int64_t i = 0; i < n_; ++i) spare[i] = std::exchange(x[(i * n_) + i], T{0});
    for (std::int64_t i = 0; i < n_; ++i)
      for (std::int64_t j = 0; j < i; ++j) {
        const T rest = product_without(i, j);
        x[(i * n_) + i] += rest * spare[j];
        x[(j * n_) + j] += rest * spare[i];
        x[(i * n_) + j] = -rest * std::exchange(x[(j * n_) + i], -rest * x[(i * n_) + j]);
      }
    leave_basis(x);
  }

 private:
  [[nodiscard]] constexpr T& at(std::int64_t i, std::int64_t j) const { return factors_[(i * n_) + j]; }

  constexpr void choose_pivot(std::int64_t j) {
    rows_[j] = columns_[j] = j;
    T largest = 0;
    for (std::int64_t i = j; i < n_; ++i)
      for (std::int64_t k = j; k < n_; ++k)
        if (math::abs(at(i, k)) > largest) [[unlikely]] {
          largest = math::abs(at(i, k));
          rows_[j] = i;
          columns_[j] = k;
        }
  }

  constexpr void eliminate(std::int64_t j) {
    choose_pivot(j);
    swap_rows(n_, &at(j, 0), &at(rows_[j], 0));
    for (std::int64_t i = 0; i < n_; ++i) std::swap(at(i, j), at(i, columns_[j]));
    if ((rows_[j] != j) != (columns_[j] != j)) product_ = -product_;
    const T pivot = at(j, j);
    if (pivot == 0) {
      ++zeros_;
      return;
    }
    product_ *= pivot;
    for (std::int64_t i = j + 1; i < n_; ++i) {
      at(i, j) /= pivot;
      add_multiple(n_ - j - 1, -at(i, j), &at(j, j) + 1, &at(i, j) + 1);
    }
    divide_row(n_ - j - 1, pivot, &at(j, j) + 1);
  }

  /// The product of D but for elements i and j, which may be the same, with the sign of the exchanges.
  [[nodiscard]] constexpr T product_without(std::int64_t i, std::int64_t j) const {
    long double rest = product_;
    std::int64_t zeros = zeros_;
    for (const T pivot : {at(i, i), i == j ? T{1} : at(j, j)})
      if (pivot == 0)
        --zeros;
      else
        rest /= pivot;
    return zeros > 0 ? 0 : static_cast<T>(rest);
  }

  /// x becomes (L⁻¹ P x Q U⁻¹)ᵀ.
  constexpr void enter_basis(T* x) const {
    exchange_rows(n_, n_, rows_, x, false);
    substitute<T>(n_, n_, {factors_, n_, 1}, {.lower = true, .unit_diagonal = true}, x, n_);
    transpose_square(n_, x);
    exchange_rows(n_, n_, columns_, x, false);
    substitute<T>(n_, n_, {factors_, 1, n_}, {.lower = true, .unit_diagonal = true}, x, n_);
  }

  /// The transpose of that map.
  constexpr void leave_basis(T* x) const {
    substitute<T>(n_, n_, {factors_, n_, 1}, {.lower = false, .unit_diagonal = true}, x, n_);
    exchange_rows(n_, n_, columns_, x, true);
    transpose_square(n_, x);
    substitute<T>(n_, n_, {factors_, 1, n_}, {.lower = false, .unit_diagonal = true}, x, n_);
    exchange_rows(n_, n_, rows_, x, true);
  }

  std::int64_t n_;
  T* factors_;
  std::int64_t* rows_;
  std::int64_t* columns_;
  long double product_ = 1;  // of the pivots that are not 0, in a range that a part of it does not leave
  std::int64_t zeros_ = 0;
};

/// Destroys a.
template <simd::Real T>
constexpr T determinant(std::int64_t n, T* a, std::int64_t* pivots) {
  if (try_lu_factor(n, a, pivots) < n) return 0;
  long double product = 1;
  for (std::int64_t i = 0; i < n; ++i) product *= pivots[i] == i ? a[(i * n) + i] : -a[(i * n) + i];
  return static_cast<T>(product);
}

}  // namespace loopgrad::detail::matrix
