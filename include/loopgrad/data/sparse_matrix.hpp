// A matrix in compressed rows, as sparse Jacobians and Hessians are returned.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/tensor.hpp>
#include <ostream>
#include <span>
#include <utility>

namespace loopgrad {

/// Row `r` has the entries from `row_starts()[r]` up to `row_starts()[r + 1]`; all others are zero.
template <std::floating_point T>
class SparseMatrix {
  using Index = detail_data::Late<T, std::int64_t>;

 public:
  using value_type = T;

  /// No rows and no columns.
  SparseMatrix() : row_starts_(1) {}

  /// Takes one start more than there are rows, and column indices that ascend in each row.
  SparseMatrix(std::int64_t columns, Tensor<std::int64_t, dyn> row_starts, Tensor<std::int64_t, dyn> column_indices,
               Tensor<T, dyn> values, detail_data::Caller caller = detail_data::Caller::here())
      : columns_(columns),
        row_starts_(std::move(row_starts)),
        column_indices_(std::move(column_indices)),
        values_(std::move(values)) {
    check_extents(caller.in("SparseMatrix"));
    check_indices(caller.in("SparseMatrix"));
  }

  /// The number of rows.
  [[nodiscard]] std::int64_t rows() const noexcept { return row_starts_.size() == 0 ? 0 : row_starts_.size() - 1; }
  /// The number of columns.
  [[nodiscard]] std::int64_t columns() const noexcept { return columns_; }

  /// How many entries are stored, whatever their values.
  [[nodiscard]] std::int64_t non_zeros() const noexcept { return values_.size(); }

  /// The position of each row's first entry, and then `non_zeros()`.
  [[nodiscard]] std::span<const Index> row_starts() const noexcept { return span_of(row_starts_); }
  /// The column of each entry, ascending in a row.
  [[nodiscard]] std::span<const Index> column_indices() const noexcept { return span_of(column_indices_); }
  /// The value of each entry.
  [[nodiscard]] std::span<const T> values() const noexcept { return span_of(values_); }
  [[nodiscard]] std::span<T> values() noexcept { return span_of(values_); }

  /// Equal when the same entries are stored with the same values: a stored zero differs from a missing one.
  friend bool operator==(const SparseMatrix&, const SparseMatrix&) = default;

  /// Prints the shape and the stored entries.
  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out,
                                                      const SparseMatrix& matrix) {
    return out << "{rows: " << matrix.rows() << ", columns: " << matrix.columns_
               << ", row_starts: " << matrix.row_starts_ << ", column_indices: " << matrix.column_indices_
               << ", values: " << matrix.values_ << '}';
  }

 private:
  template <class Vector>
  static auto span_of(Vector& vector) noexcept {
    return std::span(vector.data(), static_cast<std::size_t>(vector.size()));
  }

  void check_extents(detail_data::Site site) const {
    const std::int64_t count = values_.size();
    if (columns_ < 0) detail_data::raise<ShapeError>(site, "{} columns are fewer than 0", columns_);
    if (column_indices_.size() != count)
      detail_data::raise<ShapeError>(site, "{} indices were given with {} values", column_indices_.size(), count);
    bool rises = !row_starts().empty() && row_starts().front() == 0 && row_starts().back() == count;
    for (std::int64_t row = 0; row < rows(); ++row)
      rises = rises && row_starts_.data()[row] <= row_starts_.data()[row + 1];
    if (!rises) detail_data::raise<ShapeError>(site, "the row starts must rise from 0 to {}", count);
  }

  void check_indices(detail_data::Site site) const {
    for (std::int64_t row = 0; row < rows(); ++row) {
      std::int64_t least = 0;
      for (std::int64_t k = row_starts_.data()[row]; k < row_starts_.data()[row + 1]; ++k) {
        const std::int64_t column = column_indices_.data()[k];
        if (column < least || column >= columns_)
          detail_data::raise<IndexError>(site, "the columns of row {} must ascend within [0, {})", row, columns_);
        least = column + 1;
      }
    }
  }

  std::int64_t columns_ = 0;
  Tensor<std::int64_t, dyn> row_starts_;
  Tensor<std::int64_t, dyn> column_indices_;
  Tensor<T, dyn> values_;
};

/// The matrix with its zeros written out.
template <class T>
[[nodiscard]] Tensor<T, dyn, dyn> to_dense(const SparseMatrix<T>& matrix) {
  Tensor<T, dyn, dyn> dense(matrix.rows(), matrix.columns());
  const std::int64_t* const starts = matrix.row_starts().data();
  for (std::int64_t row = 0; row < matrix.rows(); ++row)
    for (std::int64_t k = starts[row]; k < starts[row + 1]; ++k)
      dense.data()[(row * matrix.columns()) + matrix.column_indices().data()[k]] = matrix.values().data()[k];
  return dense;
}

}  // namespace loopgrad
