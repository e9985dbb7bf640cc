// The eigenvalues and eigenvectors of a symmetric matrix: reflections make it tridiagonal, and shifted QR steps
// diagonal.
#pragma once

#include <loopgrad/data/errors.hpp>
#include <loopgrad/runtime/matrix/householder.hpp>

namespace loopgrad::detail::matrix {

/// A symmetric tridiagonal matrix, and the orthonormal rows in which a matrix has that form.
template <simd::Real T>
struct Tridiagonal {
  std::int64_t n;
  T* diagonal;
  T* beside;
  T* basis;
};

/// `t.basis` holds the matrix at first.
template <simd::Real T>
constexpr void make_tridiagonal(Tridiagonal<T> t, T* scales, T* image) {
  const std::int64_t n = t.n;
  T* const a = t.basis;
  for (std::int64_t j = 0; j + 1 < n; ++j) {
    const std::int64_t count = n - j - 1;
    T* const v = a + (j * n + j + 1);
    T* const rest = v + n;
    scales[j] = make_reflection(count, v);
    t.beside[j] = std::exchange(v[0], T{1});
    if (scales[j] == 0) continue;
    for (std::int64_t i = 0; i < count; ++i) image[i] = scales[j] * row_product(count, rest + i * n, v);
    add_multiple(count, -scales[j] * row_product(count, image, v) / 2, v, image);
    for (std::int64_t i = 0; i < count; ++i) {
      add_multiple(count, -v[i], image, rest + i * n);
      add_multiple(count, -image[i], v, rest + i * n);
    }
  }
  for (std::int64_t j = n - 1; j >= 0; --j) {
    t.diagonal[j] = a[(j * n) + j];
    // No reflection moves the first axis, so each goes a row down.
    if (j > 0) copy_elements(a + (j - 1) * n, n, a + j * n);
    a[j * n] = 0;
  }
  fill_row(n, T{0}, a);
  a[0] = 1;
  if (n > 1) multiply_reflections(n - 1, n - 1, a + (n + 1), n, scales);
}

/// The length of (x, y), for numbers whose squares cannot overflow.
template <simd::Real T>
constexpr T length_of(T x, T y) {
  const T square = (x * x) + (y * y);
  return square > std::numeric_limits<T>::min() / epsilon<T> ? math::sqrt(square) : math::hypot(x, y);
}

/// One implicit QR step with Wilkinson's shift, on the rows from `first` to `last`.
template <simd::Real T>
constexpr void step_towards_diagonal(Tridiagonal<T> t, std::int64_t first, std::int64_t last) {
  T* const d = t.diagonal;
  T* const e = t.beside;
  const T half_gap = (d[last - 1] - d[last]) / 2;
  const T reach = half_gap + math::copysign(length_of(half_gap, e[last - 1]), half_gap);
  T pivot = d[first] - (d[last] - (e[last - 1] / reach * e[last - 1]));
  T bulge = e[first];
  for (std::int64_t k = first; k < last; ++k) {
    const T length = length_of(pivot, bulge);
    const bool turns = length >= std::numeric_limits<T>::min();
    const T c = turns ? pivot / length : 1;
    const T s = turns ? bulge / length : 0;
    if (k > first) e[k - 1] = length;
    const T moved = (s * (d[k + 1] - d[k])) + (2 * c * e[k]);
    d[k] += s * moved;
    d[k + 1] -= s * moved;
    pivot = e[k] = (c * moved) - e[k];
    if (k + 1 < last) {
      bulge = s * e[k + 1];
      e[k + 1] *= c;
    }
    rotate_rows(t.n, c, s, t.basis + k * t.n, t.basis + (k + 1) * t.n);
  }
}

/// True if it converged. The matrix's largest element is near 1.
template <simd::Real T>
constexpr bool make_diagonal(Tridiagonal<T> t) {
  const auto is_split_after = [&](std::int64_t k) {
    const T neighbours = math::abs(t.diagonal[k]) + math::abs(t.diagonal[k + 1]) + epsilon<T>;
    return math::abs(t.beside[k]) <= epsilon<T> / 2 * neighbours;
  };
  std::int64_t steps_left = 30 * t.n;
  for (std::int64_t last = t.n - 1; last > 0;) {
    std::int64_t first = last;
    while (first > 0 && !is_split_after(first - 1)) --first;
    if (first > 0) t.beside[first - 1] = 0;
    if (first == last)
      --last;
    else if (steps_left-- > 0)
      step_towards_diagonal(t, first, last);
    else
      return false;
  }
  for (std::int64_t i = 0; i < t.n; ++i) {
    std::int64_t least = i;
    for (std::int64_t j = i + 1; j < t.n; ++j) least = t.diagonal[j] < t.diagonal[least] ? j : least;
    std::swap(t.diagonal[i], t.diagonal[least]);
    swap_rows(t.n, t.basis + i * t.n, t.basis + least * t.n);
  }
  return true;
}

/// The columns of a become the eigenvectors of its symmetric part, by ascending value. `work` holds 3 n numbers.
template <simd::Real T>
constexpr void eigen_factor(std::int64_t n, T* a, T* values, T* work, Site site) {
  if (n == 0) return;
  if (!all_finite(n * n, a)) {
    fill_row(n, math::not_a_number<T>, values);
    return fill_row(n * n, math::not_a_number<T>, a);
  }
  const T unit = normalise_range(n * n, a);
  symmetrise(n, a);
  const Tridiagonal<T> t{n, values, work, a};
  const bool is_large = lapack::takes(lapack::least_for_eigh, n, n);
  if (!is_large) make_tridiagonal(t, work + n, work + 2 * n);
  if (!(is_large ? lapack::diagonalise(n, a, values) : make_diagonal(t))) [[unlikely]]
    raise<LimitError>(site, "the eigenvalues of the {} x {} matrix did not converge", n, n);
  scale_row(n, unit, values);
  for (std::int64_t i = 0; i < n; ++i) scale_row(n, leading_sign(n, a + i * n), a + i * n);
  transpose_square(n, a);
}

}  // namespace loopgrad::detail::matrix
