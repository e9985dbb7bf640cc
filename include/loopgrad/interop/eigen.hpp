#pragma once

// Makes Eigen's dense types arguments, and turns results into Eigen's types.

#include <loopgrad/prologue.inc>

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/data/sparse_matrix.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail {
namespace eigen {

// A Ref or a VectorBlock derives from the DenseBase of another type, so deduction has to find it.
template <class Derived>
void accept_dense(const Eigen::DenseBase<Derived>&);

/// A matrix, array, map, block or unevaluated expression of real numbers.
template <class E>
concept Dense = requires(const E& value) { eigen::accept_dense(value); } && Number<typename E::Scalar>;

constexpr std::size_t extent_from_eigen(int extent) {
  return extent == Eigen::Dynamic ? dyn : static_cast<std::size_t>(extent);
}

/// Eigen keeps a matrix of fixed size on the stack, and refuses a large one.
template <class Traits>
constexpr bool exceeds_stack_limit() {
  double bytes = sizeof(typename Traits::value_type);
  for (const std::size_t extent : Traits::static_extents) bytes *= extent == dyn ? 0 : static_cast<double>(extent);
  return EIGEN_STACK_ALLOCATION_LIMIT != 0 && bytes > EIGEN_STACK_ALLOCATION_LIMIT;
}

template <class Traits>
constexpr int extent_for_eigen(std::size_t extent) {
  return extent == dyn || (extent != 1 && exceeds_stack_limit<Traits>()) ? Eigen::Dynamic : static_cast<int>(extent);
}

template <class E, class T = ElementFor<typename E::Scalar>>
using ShapeOf = std::conditional_t<
    E::IsVectorAtCompileTime != 0, ArgumentShape<T, extent_from_eigen(E::SizeAtCompileTime)>,
    ArgumentShape<T, extent_from_eigen(E::RowsAtCompileTime), extent_from_eigen(E::ColsAtCompileTime)>>;

template <class E>
inline constexpr bool claims_data = (E::Flags & Eigen::DirectAccessBit) != 0;

/// Eigen 3.4 sets the flag on what `Eigen::seq` selects, and on whatever wraps that, though it has no `data()`.
template <class E>
constexpr bool has_data() {
  if constexpr (!claims_data<E> || !requires(const E& value) { value.data(); })
    return false;
  else if constexpr (requires(const E& value) { value.nestedExpression(); })
    return has_data<std::remove_cvref_t<decltype(std::declval<const E&>().nestedExpression())>>();
  else
    return true;
}

template <class E>
concept InMemory = Element<typename E::Scalar> && has_data<E>();

template <class E>
concept AlwaysRowMajor =
    InMemory<E> && E::InnerStrideAtCompileTime == 1 &&
    (E::IsVectorAtCompileTime != 0 || (E::IsRowMajor != 0 && std::derived_from<E, Eigen::PlainObjectBase<E>>));

template <InMemory E>
bool is_row_major(const E& value) {
  return (value.cols() <= 1 || value.colStride() == 1) && (value.rows() <= 1 || value.rowStride() == value.cols());
}

/// The matrix type with the layout of the leaf `A`. Eigen wants a single column marked column-major.
template <class A, class Traits = leaf_access::Traits<A>,
          int Rows = extent_for_eigen<Traits>(Traits::static_extents.front()),
          int Columns = Traits::rank == 1 ? 1 : extent_for_eigen<Traits>(Traits::static_extents.back())>
using MatrixLike = Eigen::Matrix<typename Traits::value_type, Rows, Columns,
                                 Columns == 1 && Rows != 1 ? Eigen::ColMajor : Eigen::RowMajor>;

template <class A, class T>
auto map_shaped_as(const A& leaf, T* elements) {
  using Matrix = std::conditional_t<std::is_const_v<T>, const MatrixLike<A>, MatrixLike<A>>;
  const auto extents = leaf_access::shape_of(leaf);
  return Eigen::Map<Matrix>(elements, extents.front(), extents.size() == 1 ? 1 : extents.back());
}

}  // namespace eigen

/// A type that is a vector at compile time has rank 1, and any other rank 2.
template <eigen::Dense E>
struct Argument<E> : eigen::ShapeOf<E> {
  using T = ElementFor<typename E::Scalar>;
  static constexpr bool is_contiguous = eigen::AlwaysRowMajor<E>;

  static std::array<std::int64_t, eigen::ShapeOf<E>::rank> extents(const E& value) noexcept {
    if constexpr (eigen::ShapeOf<E>::rank == 1)
      return {value.size()};
    else
      return {value.rows(), value.cols()};
  }

  static const T* data(const E& value, Buffer<T>& scratch) {
    if constexpr (eigen::InMemory<E>) {
      if (eigen::is_row_major(value)) return value.data();
    }
    using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    Eigen::Map<Rows> copy(scratch.reserve(value.size()), value.rows(), value.cols());
    // Eigen's own assignment trusts the flag, and would ask for the missing data().
    if constexpr (Element<typename E::Scalar> && eigen::claims_data<E> == eigen::has_data<E>())
      copy.noalias() = value.matrix();
    else
      copy = value.matrix().unaryExpr([](typename E::Scalar number) { return detail::to_element(number); });
    return scratch.data();
  }
};

}  // namespace detail

/// An argument or result of rank 1 or 2.
template <class A>
concept VectorOrMatrix = detail::leaf_access::Traits<A>::rank == 1 || detail::leaf_access::Traits<A>::rank == 2;

/// A view, or a tensor that outlives the expression.
template <class A>
concept BorrowedArray =
    detail::DenseArray<std::remove_cvref_t<A>> && detail::Borrowable<A, const detail::leaf_access::ElementType<A>>;

/// An `Eigen::Map` of a tensor's or view's own elements: a column at rank 1, and row-major at rank 2.
template <VectorOrMatrix Array>
  requires BorrowedArray<Array>
[[nodiscard]] auto as_eigen(Array&& array) {
  return detail::eigen::map_shaped_as(array, array.data());
}

/// An `Eigen::Map` of a sparse matrix's own entries, which converts to any `Eigen::SparseMatrix`.
template <class T>
[[nodiscard]] auto as_eigen(const SparseMatrix<T>& matrix) {
  return Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor, std::int64_t>>(
      matrix.rows(), matrix.columns(), matrix.non_zeros(), matrix.row_starts().data(), matrix.column_indices().data(),
      matrix.values().data());
}

/// A map would outlive a temporary, so this is a copy.
template <class T>
[[nodiscard]] Eigen::SparseMatrix<T, Eigen::RowMajor, std::int64_t> as_eigen(SparseMatrix<T>&& matrix) {
  return loopgrad::as_eigen(std::as_const(matrix));
}

/// A copy in Eigen's default storage order, such as `Eigen::VectorXd` or `Eigen::Matrix3f`. Slices become dense.
template <VectorOrMatrix Array>
[[nodiscard]] auto to_eigen(const Array& array) {
  using Source = detail::eigen::MatrixLike<Array>;
  using T = typename Source::Scalar;
  detail::Buffer<T> scratch;
  return Eigen::Matrix<T, Source::RowsAtCompileTime, Source::ColsAtCompileTime>(
      detail::eigen::map_shaped_as(array, detail::leaf_access::readable_elements(array, scratch)));
}

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
