#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/data/slices_input.hpp>
#include <loopgrad/data/tensor.hpp>
#include <ostream>
#include <span>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail_data {

struct SlicesAccess;

/// A factor that elements of type `T` can take without losing its fraction.
template <class Factor, class T>
concept FactorFor = Number<Factor> && (std::floating_point<T> || std::integral<Factor>);

template <class T>
constexpr void add_elements(const T* from, std::int64_t count, T* to) noexcept {
  for (std::int64_t i = 0; i < count; ++i) to[i] += from[i];
}

/// Writes the sum of the `rows` at some positions, which it forms in doubles, a few columns at a time.
template <class Position>
constexpr void sum_rows(const float* rows, std::int64_t width, Position first, Position last, float* to) noexcept {
  constexpr std::int64_t most_columns = 256;
  for (std::int64_t start = 0; start < width; start += most_columns) {
    const std::int64_t columns = width - start < most_columns ? width - start : most_columns;
    double totals[most_columns]{};
    for (Position row = first; row != last; ++row)
      for (std::int64_t i = 0; i < columns; ++i) totals[i] += static_cast<double>(rows[(*row * width) + start + i]);
    for (std::int64_t i = 0; i < columns; ++i) to[start + i] = static_cast<float>(totals[i]);
  }
}

}  // namespace detail_data

/// A gradient of the dense shape `Rows, Rest...` in which only some rows are present; the others are zero.
template <Element T, std::size_t Rows, std::size_t... Rest>
class IndexedSlices {
  using Index = detail_data::Late<T, std::int64_t>;

 public:
  using value_type = T;
  using values_type = Tensor<T, dyn, Rest...>;
  using dense_type = Tensor<T, Rows, Rest...>;
  static constexpr std::size_t rank = 1 + sizeof...(Rest);
  static constexpr std::array<std::size_t, rank> static_extents{Rows, Rest...};
  using shape_type = std::array<std::int64_t, rank>;

  /// No rows; every `dyn` extent is 0.
  constexpr IndexedSlices() noexcept = default;

  /// One row of `values` for each index, in any order; repeats are summed.
  /// `extents` is the whole dense shape, its `dyn` extents, or the number of rows.
  constexpr IndexedSlices(detail_data::IntegerList indices, detail_data::RowList<values_type> values,
                          const detail_data::IntegerList& extents)
      : indices_(std::move(indices.numbers)), values_(std::move(values.rows)) {
    const detail_data::Site site = indices.caller.in("IndexedSlices");
    set_dense_shape(resolve_shape(extents.numbers, site), site);
    if (!check_indices(site)) sort_and_merge(site);
  }

  template <detail_data::Integer... Is>
    requires(sizeof...(Is) <= rank && (sizeof...(Is) > 0 || Rows != dyn))
  constexpr IndexedSlices(detail_data::IntegerList indices, detail_data::RowList<values_type> values, Is... extents)
      : IndexedSlices(std::move(indices), std::move(values),
                      std::array<std::int64_t, sizeof...(Is)>{static_cast<std::int64_t>(extents)...}) {}

  /// The extent of that axis in the type, which may be `dyn`.
  [[nodiscard]] static constexpr std::size_t static_extent(std::size_t axis) {
    return detail_data::DenseLayout<Rows, Rest...>::static_extent(axis);
  }

  /// Ascending and unique.
  [[nodiscard]] constexpr std::span<const Index> indices() const noexcept {
    return {indices_.data(), static_cast<std::size_t>(indices_.size())};
  }

  /// One row for each index.
  [[nodiscard]] constexpr const values_type& values() const noexcept { return values_; }

  /// The shape of the whole tensor.
  [[nodiscard]] constexpr shape_type dense_shape() const noexcept {
    shape_type extents = values_.shape();
    extents[0] = dense_rows_;
    return extents;
  }

  /// The number of elements in a row.
  [[nodiscard]] constexpr std::int64_t row_size() const noexcept {
    const shape_type extents = values_.shape();
    std::int64_t count = 1;
    for (std::size_t axis = 1; axis < rank; ++axis) count *= extents[axis];
    return count;
  }

  /// Slices of one dense shape add and subtract, and a number scales them. The result stays sparse.
  constexpr IndexedSlices& operator+=(const IndexedSlices& other) { return *this = *this + other; }
  constexpr IndexedSlices& operator-=(const IndexedSlices& other) { return *this = *this - other; }

  template <detail_data::FactorFor<T> Factor>
  constexpr IndexedSlices& operator*=(Factor factor) noexcept {
    for (T& element : values_) element *= static_cast<T>(factor);
    return *this;
  }

  template <detail_data::Number Divisor>
    requires std::floating_point<T>
  constexpr IndexedSlices& operator/=(Divisor divisor) noexcept {
    for (T& element : values_) element /= static_cast<T>(divisor);
    return *this;
  }

  friend constexpr IndexedSlices operator+(const IndexedSlices& a, const IndexedSlices& b) { return a.plus(b); }
  friend constexpr IndexedSlices operator-(const IndexedSlices& a, const IndexedSlices& b) { return a.plus(-b); }
  friend constexpr IndexedSlices operator-(IndexedSlices slices) { return std::move(slices *= -1); }

  template <detail_data::FactorFor<T> Factor>
  friend constexpr IndexedSlices operator*(IndexedSlices slices, Factor factor) {
    return std::move(slices *= factor);
  }
  template <detail_data::FactorFor<T> Factor>
  friend constexpr IndexedSlices operator*(Factor factor, IndexedSlices slices) {
    return std::move(slices *= factor);
  }
  template <detail_data::Number Divisor>
  friend constexpr IndexedSlices operator/(IndexedSlices slices, Divisor divisor) {
    return std::move(slices /= divisor);
  }

  /// Equal when the same rows are present with the same values: a row of zeros differs from a missing one.
  friend constexpr bool operator==(const IndexedSlices& a, const IndexedSlices& b) noexcept {
    return a.dense_rows_ == b.dense_rows_ && a.indices_ == b.indices_ && a.values_ == b.values_;
  }

  /// Prints the dense shape and the rows that are present.
  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out,
                                                      const IndexedSlices& slices) {
    out << "{indices: " << slices.indices_ << ", values: " << slices.values_ << ", dense_shape: ";
    detail_data::print_nested(out, slices.dense_shape().data(), std::array<Index, 1>{rank}.data(), 1);
    return out << '}';
  }

 private:
  friend struct detail_data::SlicesAccess;

  [[nodiscard]] constexpr shape_type resolve_shape(const Tensor<Index, dyn>& given, detail_data::Site site) const {
    shape_type extents = dense_shape();
    const auto count = static_cast<std::size_t>(given.size());
    const std::int64_t* next = given.data();
    const bool is_whole_shape = count == rank;
    if (is_whole_shape || count == detail_data::dyn_count<Rows, Rest...>) {
      for (std::size_t axis = 0; axis < rank; ++axis)
        if (is_whole_shape || static_extents[axis] == dyn) extents[axis] = *next++;
    } else if (count == 1) {
      extents[0] = *next;
    } else if (count != 0 || Rows == dyn) {
      detail_data::raise<ShapeError>(site, "{} extents were given for a dense shape of rank {}", given.size(), rank);
    }
    return extents;
  }

  constexpr void set_dense_shape(shape_type extents, detail_data::Site site) {
    struct Shape : detail_data::DenseLayout<Rows, Rest...> {
      using detail_data::DenseLayout<Rows, Rest...>::checked_size;
    };
    Shape::checked_size(extents, site);
    dense_rows_ = std::exchange(extents[0], indices_.size());
    if (values_.shape()[0] != extents[0])
      detail_data::raise<ShapeError>(site, "{} indices were given with {} rows", extents[0], values_.shape()[0]);
    // Empty braces say nothing about the shape of a row.
    if (extents[0] == 0) detail_data::TensorAccess::set_shape(values_, extents);
    check_same_shape(extents, values_.shape(), site);
  }

  static constexpr void check_same_shape(const shape_type& a, const shape_type& b, detail_data::Site site) {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (a[axis] != b[axis]) {
        detail_data::raise<ShapeError>(site, "the extents {} and {} differ on axis {}", a[axis], b[axis],
                                       static_cast<std::int64_t>(axis));
      }
    }
  }

  /// Returns whether they are already ascending and unique.
  [[nodiscard]] constexpr bool check_indices(detail_data::Site site) const {
    bool ascending = true;
    std::int64_t previous = -1;
    for (const std::int64_t index : indices_) {
      if (index < 0 || index >= dense_rows_)
        detail_data::raise<IndexError>(site, "index {} is outside [0, {})", index, dense_rows_);
      ascending = ascending && index > previous;
      previous = index;
    }
    return ascending;
  }

  /// Empty slices of this shape, with room for `append` to add `count` rows.
  [[nodiscard]] constexpr IndexedSlices with_room(std::int64_t count, detail_data::Site site) const {
    IndexedSlices result;
    result.dense_rows_ = dense_rows_;
    result.set_count(0, values_.shape());
    detail_data::TensorAccess::buffer(result.indices_).reserve(count);
    detail_data::TensorAccess::buffer(result.values_).reserve(detail_data::checked_product(count, row_size(), site));
    return result;
  }

  constexpr void set_count(std::int64_t count, shape_type extents) noexcept {
    extents[0] = count;
    detail_data::TensorAccess::set_shape(indices_, {count});
    detail_data::TensorAccess::set_shape(values_, extents);
  }

  /// Takes a row of `source` whose index is no less than the last one here.
  constexpr void append(const IndexedSlices& source, std::int64_t position) noexcept {
    const std::int64_t width = row_size();
    const std::int64_t count = indices_.size();
    const std::int64_t index = source.indices_.data()[position];
    const T* row = source.values_.data() + (position * width);
    if (count != 0 && indices_.data()[count - 1] == index) {
      detail_data::add_elements(row, width, values_.end() - width);
    } else {
      indices_.data()[count] = index;
      detail_data::copy_elements(row, width, values_.end());
      set_count(count + 1, values_.shape());
    }
  }

  /// Takes the sum of the rows of `source` at some positions, which have one index.
  template <class Position>
  constexpr void append_sum(const IndexedSlices& source, Position first, Position last) noexcept {
    if constexpr (std::same_as<T, float>) {
      // Beyond this many, the rounding of floats would show.
      constexpr std::int64_t most_additions = 128;
      if (last - first > most_additions) {
        append(source, *first);
        return detail_data::sum_rows(source.values_.data(), row_size(), first, last, values_.end() - row_size());
      }
    }
    for (; first != last; ++first) append(source, *first);
  }

  constexpr void sort_and_merge(detail_data::Site site) {
    IndexedSlices merged = with_room(indices_.size(), site);
    const auto order = detail_data::ascending_order(indices_.data(), indices_.size());
    const std::int64_t* const indices = indices_.data();
    for (auto first = order.begin(), last = first; first != order.end(); first = last) {
      while (last != order.end() && indices[*last] == indices[*first]) ++last;
      merged.append_sum(*this, first, last);
    }
    *this = std::move(merged);
  }

  [[nodiscard]] constexpr IndexedSlices plus(const IndexedSlices& other) const {
    constexpr detail_data::Site site{"adding IndexedSlices", nullptr, 0};
    check_same_shape(dense_shape(), other.dense_shape(), site);
    const std::int64_t own_count = indices_.size();
    const std::int64_t other_count = other.indices_.size();
    IndexedSlices total = with_room(own_count + other_count, site);
    for (std::int64_t i = 0, j = 0; i < own_count || j < other_count;)
      if (j == other_count || (i < own_count && indices_.data()[i] <= other.indices_.data()[j]))
        total.append(*this, i++);
      else
        total.append(other, j++);
    return total;
  }

  Tensor<Index, dyn> indices_;
  values_type values_;
  std::int64_t dense_rows_ = Rows == dyn ? 0 : static_cast<std::int64_t>(Rows);
};

namespace detail_data {

template <class G>
inline constexpr bool is_indexed_slices = false;
template <class T, std::size_t Rows, std::size_t... Rest>
inline constexpr bool is_indexed_slices<IndexedSlices<T, Rows, Rest...>> = true;

/// Lets the library hand finished rows to slices without checking or copying them.
struct SlicesAccess {
  /// Swaps both buffers.
  template <class Slices>
  static constexpr void adopt(Slices& slices, Buffer<std::int64_t>& ascending_unique_indices,
                              Buffer<typename Slices::value_type>& rows, std::int64_t count,
                              const typename Slices::shape_type& dense_shape) noexcept {
    TensorAccess::buffer(slices.indices_).swap(ascending_unique_indices);
    TensorAccess::buffer(slices.values_).swap(rows);
    slices.set_count(count, dense_shape);
    slices.dense_rows_ = dense_shape[0];
  }

  template <class Slices>
  static constexpr typename Slices::value_type* rows(Slices& slices) noexcept {
    return slices.values_.data();
  }

  /// Makes room for `count` rows, keeping those present.
  template <class Slices>
  static constexpr void reserve(Slices& slices, std::int64_t count, std::int64_t row_size) {
    const std::int64_t elements = checked_product(count, row_size, {"IndexedSlices", nullptr, 0});
    TensorAccess::buffer(slices.indices_).grow(count, slices.indices_.size());
    TensorAccess::buffer(slices.values_).grow(elements, slices.values_.size());
  }
};

/// Writes the rows that are present into zeros of the dense shape.
template <class Slices>
constexpr void scatter_rows(const Slices& slices, typename Slices::value_type* dense) noexcept {
  const std::int64_t width = slices.row_size();
  const auto* row = slices.values().data();
  for (const std::int64_t index : slices.indices()) {
    copy_elements(row, width, dense + (index * width));
    row += width;
  }
}

}  // namespace detail_data

/// Whether a gradient of type `G` is `IndexedSlices`.
template <class G>
inline constexpr bool is_sparse = detail_data::is_indexed_slices<std::remove_cvref_t<G>>;

/// The whole tensor, with zeros in the missing rows. A tensor or a scalar is returned as it is.
template <class T, std::size_t Rows, std::size_t... Rest>
[[nodiscard]] constexpr Tensor<T, Rows, Rest...> to_dense(const IndexedSlices<T, Rows, Rest...>& slices) {
  auto dense = Tensor<T, Rows, Rest...>::with_shape(slices.dense_shape());
  detail_data::scatter_rows(slices, dense.data());
  return dense;
}

template <class T, std::size_t... Extents>
[[nodiscard]] constexpr Tensor<T, Extents...> to_dense(Tensor<T, Extents...> tensor) {
  return tensor;
}

template <detail_data::Number T>
[[nodiscard]] constexpr T to_dense(T scalar) noexcept {
  return scalar;
}

}  // namespace loopgrad
