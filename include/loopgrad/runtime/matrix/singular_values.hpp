// The singular value decomposition, by Jacobi's rotations of pairs of rows until all are orthogonal.
#pragma once

#include <loopgrad/data/errors.hpp>
#include <loopgrad/runtime/matrix/lapack.hpp>
#include <loopgrad/runtime/matrix/rows.hpp>

namespace loopgrad::detail::matrix {

/// A matrix with no more rows than columns and a largest element near 1, and the product of the rotations made so far.
template <simd::Real T>
class RotatedRows {
 public:
  constexpr RotatedRows(std::int64_t count, std::int64_t length, T* rows, T* rotation, T* values)
      : count_(count), length_(length), rows_(rows), rotation_(rotation), squares_(values) {}

  /// Leaves orthonormal rows, and the lengths that they had as the values, descending. True if it converged.
  constexpr bool decompose() {
    constexpr int most_sweeps = 100;
    set_identity(count_, rotation_);
    for (std::int64_t i = 0; i < count_; ++i) measure(i);
    for (int done = 0; sweep(); ++done)
      if (done == most_sweeps) return false;
    for (std::int64_t i = 0; i < count_; ++i) {
      const bool has_direction = squares_[i] > negligible;
      squares_[i] = math::sqrt(squares_[i]);
      if (has_direction)
        divide_row(length_, squares_[i], row(i));
      else
        complete(i);
    }
    return true;
  }

 private:
  /// A row whose squared length is below this may be all rounding errors, and never become orthogonal.
  static constexpr T negligible = epsilon<T> * epsilon<T> * epsilon<T> * epsilon<T>;

  [[nodiscard]] constexpr T* row(std::int64_t i) const { return rows_ + (i * length_); }
  [[nodiscard]] constexpr T* turn(std::int64_t i) const { return rotation_ + (i * count_); }

  constexpr void measure(std::int64_t i) { squares_[i] = row_product(length_, row(i), row(i)); }

  /// Taking the longest row first sorts them, and saves sweeps. True if any pair was rotated.
  constexpr bool sweep() {
    const double tolerance = 4 * static_cast<double>(epsilon<T> * epsilon<T>) * static_cast<double>(length_);
    bool has_rotated = false;
    for (std::int64_t i = 0; i < count_; ++i) {
      std::int64_t longest = i;
      for (std::int64_t j = i + 1; j < count_; ++j) longest = squares_[j] > squares_[longest] ? j : longest;
      std::swap(squares_[i], squares_[longest]);
      swap_rows(length_, row(i), row(longest));
      swap_rows(count_, turn(i), turn(longest));
      for (std::int64_t j = i + 1; j < count_; ++j) {
        const double overlap = row_product(length_, row(i), row(j));
        if (squares_[j] <= negligible || overlap * overlap <= tolerance * squares_[i] * squares_[j]) continue;
        rotate(i, j, overlap);
        has_rotated = true;
      }
    }
    return has_rotated;
  }

  constexpr void rotate(std::int64_t i, std::int64_t j, double overlap) {
    const double gap = static_cast<double>(squares_[i]) - squares_[j];
    const double tangent = 2 * overlap / (gap + math::copysign(math::sqrt((gap * gap) + (4 * overlap * overlap)), gap));
    const double c = 1 / math::sqrt(1 + (tangent * tangent));
    rotate_rows(length_, static_cast<T>(c), static_cast<T>(c * tangent), row(i), row(j));
    rotate_rows(count_, static_cast<T>(c), static_cast<T>(c * tangent), turn(i), turn(j));
    measure(i);
    measure(j);
  }

  /// Makes row i orthonormal to those before it, starting from the axis that they cover least.
  constexpr void complete(std::int64_t i) {
    T* const x = row(i);
    fill_row(length_, T{0}, x);
    for (std::int64_t j = 0; j < i; ++j)
      for (std::int64_t k = 0; k < length_; ++k) x[k] += row(j)[k] * row(j)[k];
    std::int64_t axis = 0;
    for (std::int64_t k = 1; k < length_; ++k) axis = x[k] < x[axis] ? k : axis;
    fill_row(length_, T{0}, x);
    x[axis] = 1;
    for (int pass = 0; pass < 2; ++pass)
      for (std::int64_t j = 0; j < i; ++j) add_multiple(length_, -row_product(length_, x, row(j)), row(j), x);
    divide_row(length_, math::sqrt(row_product(length_, x, x)), x);
  }

  std::int64_t count_;
  std::int64_t length_;
  T* rows_;
  T* rotation_;
  T* squares_;  // of the rows' lengths
};

/// True if it converged.
template <simd::Real T>
constexpr bool find_singular_values(std::int64_t m, std::int64_t n, T* a, T* u, T* values, T* vt) {
  if (m <= n) {
    copy_elements(a, m * n, vt);
    const bool has_converged = RotatedRows<T>(m, n, vt, u, values).decompose();
    transpose_square(m, u);
    return has_converged;
  }
  copy_transposed(n, m, a, u);
  const bool has_converged = RotatedRows<T>(n, m, u, vt, values).decompose();
  copy_elements(u, m * n, a);
  copy_transposed(m, n, a, u);
  return has_converged;
}

/// The thin decomposition of a (m × n), which it destroys.
template <simd::Real T>
constexpr void singular_factor(std::int64_t m, std::int64_t n, T* a, T* u, T* values, T* vt, Site site) {
  const std::int64_t k = smaller(m, n);
  if (!all_finite(m * n, a)) {
    fill_row(m * k, math::not_a_number<T>, u);
    fill_row(k, math::not_a_number<T>, values);
    return fill_row(k * n, math::not_a_number<T>, vt);
  }
  const T unit = normalise_range(m * n, a);
  if (!(lapack::takes(lapack::least_for_svd, m, n) ? lapack::find_singular_values(m, n, a, u, values, vt)
                                                   : find_singular_values(m, n, a, u, values, vt))) [[unlikely]]
    raise<LimitError>(site, "the singular values of the {} x {} matrix did not converge", m, n);
  scale_row(k, unit, values);
  T* const signs = a;
  for (std::int64_t j = 0; j < k; ++j) {
    signs[j] = leading_sign(n, vt + j * n);
    scale_row(n, signs[j], vt + j * n);
  }
  for (std::int64_t i = 0; i < m; ++i)
    for (std::int64_t j = 0; j < k; ++j) u[(i * k) + j] *= signs[j];
}

}  // namespace loopgrad::detail::matrix
