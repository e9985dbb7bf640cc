#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/dense_operators.hpp>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/data/tensor.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad {

/// What a view can point to: an `Element`, perhaps `const`.
template <class T>
concept ViewElement = Element<std::remove_const_t<T>>;

namespace detail_data {

/// A view, or a tensor that outlives the expression, whose elements a `T*` can point to.
template <class A, class T>
concept Borrowable = (std::is_lvalue_reference_v<A> || !is_tensor<std::remove_cv_t<A>>) && requires(A& array) {
  { array.data() } -> std::convertible_to<T*>;
};

}  // namespace detail_data

/// Borrows row-major elements. Like `std::span`, it is cheap to copy and its own `const` is shallow.
template <ViewElement T, std::size_t... Extents>
class TensorView : public detail_data::DenseLayout<Extents...> {
  using Layout = detail_data::DenseLayout<Extents...>;

 public:
  using value_type = std::remove_const_t<T>;
  using element_type = T;
  using iterator = T*;
  using Layout::rank;
  using typename Layout::shape_type;

  /// An empty view.
  constexpr TensorView() noexcept
    requires(detail_data::dyn_count<Extents...> != 0)
  = default;

  /// For a shape whose extents are all static.
  constexpr explicit TensorView(T* elements, detail_data::Caller caller = detail_data::Caller::here())
    requires(detail_data::dyn_count<Extents...> == 0)
      : TensorView(elements, Layout::complete_shape({}), caller) {}

  /// Takes the `dyn` extents in order.
  template <detail_data::Integer... Is>
    requires(sizeof...(Is) + 1 == detail_data::dyn_count<Extents...>)
  constexpr TensorView(T* elements, detail_data::LocatedInteger first, Is... rest)
      : TensorView(elements, Layout::complete_shape({first.value, static_cast<std::int64_t>(rest)...}), first.caller) {}

  /// Takes every extent.
  constexpr TensorView(T* elements, const shape_type& extents, detail_data::Caller caller = detail_data::Caller::here())
      : data_(elements) {
    const std::int64_t count = Layout::checked_size(extents, caller.in("TensorView"));
    // g++'s UBSan cannot compare the address of a static with null in a constant expression.
    if (!std::is_constant_evaluated() && elements == nullptr && count != 0)
      detail_data::raise<ShapeError>(caller.in("TensorView"), "a null pointer cannot hold {} elements", count);
    this->set_shape(extents);
  }

  /// Borrows a tensor, or what another view borrows.
  template <class Other>
    requires detail_data::ShapeConvertible<std::remove_cvref_t<Other>, Layout> &&
             (!std::same_as<std::remove_cvref_t<Other>, TensorView>) && detail_data::Borrowable<Other, T>
  constexpr explicit(detail_data::conversion_may_fail<std::remove_cvref_t<Other>, Layout>())
      TensorView(Other&& other, detail_data::Caller caller = detail_data::Caller::here())
      : TensorView(other.data(), other.shape(), caller) {}

  /// The element with one index for each axis. An index outside its extent throws `IndexError`.
  template <detail_data::Integer... Is>
    requires(sizeof...(Is) + 1 == rank)
  constexpr T& operator()(detail_data::LocatedInteger first, Is... rest) const {
    return data_[this->checked_offset(first, rest...)];
  }
  /// That element of a vector, checked in the same way.
  constexpr T& operator[](detail_data::LocatedInteger index) const
    requires(rank == 1)
  {
    return (*this)(index);
  }

  /// The elements, in row-major order.
  [[nodiscard]] constexpr T* data() const noexcept { return data_; }
  [[nodiscard]] constexpr T* begin() const noexcept { return data_; }
  [[nodiscard]] constexpr T* end() const noexcept { return data_ + this->size(); }

 private:
  T* data_ = nullptr;
};

template <class T, std::size_t... Extents>
TensorView(Tensor<T, Extents...>&) -> TensorView<T, Extents...>;
template <class T, std::size_t... Extents>
TensorView(const Tensor<T, Extents...>&) -> TensorView<const T, Extents...>;

}  // namespace loopgrad
