#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/data/dense_operators.hpp>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/data/tensor_storage.hpp>
#include <type_traits>

namespace loopgrad {
namespace detail_data {

template <class T, std::size_t Rank>
struct NestedBraces {
  using type = std::initializer_list<typename NestedBraces<T, Rank - 1>::type>;
};
template <class T>
struct NestedBraces<T, 0> {
  using type = T;
};

/// `Rank` levels of braces round values of type `T`.
template <class T, std::size_t Rank>
using Braces = typename NestedBraces<T, Rank>::type;

/// Reads the shape from the first list at each level.
template <std::size_t Rank, class List>
constexpr void measure_braces(const List& list, std::int64_t* extents) {
  *extents = static_cast<std::int64_t>(list.size());
  if constexpr (Rank > 1) {
    if (list.size() != 0) measure_braces<Rank - 1>(*list.begin(), extents + 1);
  }
}

template <std::size_t Rank, class List, class T>
constexpr T* copy_braces(const List& list, const std::int64_t* extents, T* out, Site site) {
  if (const auto length = static_cast<std::int64_t>(list.size()); length != *extents)
    raise<ShapeError>(site, "the braces are ragged: one list has {} entries and another has {}", *extents, length);
  for (const auto& entry : list)
    if constexpr (Rank > 1)
      out = copy_braces<Rank - 1>(entry, extents + 1, out, site);
    else
      *out++ = entry;
  return out;
}

/// A container of `T`, such as `std::vector`, that is not one of ours.
template <class R, class T>
concept SequenceOf = !DenseArray<R> && std::same_as<typename R::value_type, T> && requires(const R& range) {
  range.begin() != range.end();
  range.size();
};

template <class From, class To>
concept ShapeConvertible = DenseArray<From> && extents_may_agree<From, To>();

struct TensorAccess;

}  // namespace detail_data

/// Owns row-major elements. Parentheses take the `dyn` extents and give zeros; braces take values.
template <Element T, std::size_t... Extents>
class Tensor : public detail_data::TensorStorage<T, Extents...> {
  using Layout = detail_data::DenseLayout<Extents...>;
  using Storage = detail_data::TensorStorage<T, Extents...>;
  static constexpr bool is_inline = detail_data::fits_inline<T, Extents...>();
  static constexpr std::size_t dyn_count = detail_data::dyn_count<Extents...>;

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;
  using Layout::rank;
  using typename Layout::shape_type;

  /// Zeros; every `dyn` extent is 0.
  constexpr Tensor() noexcept(is_inline || dyn_count != 0) {
    if constexpr (!is_inline && dyn_count == 0) allocate_zeros(this->shape(), {"Tensor", nullptr, 0});
  }

  /// Zeros, given the `dyn` extents in order.
  template <detail_data::Integer... Is>
    requires(sizeof...(Is) + 1 == dyn_count)
  constexpr explicit Tensor(detail_data::LocatedInteger first, Is... rest) {
    allocate_zeros(Layout::complete_shape({first.value, static_cast<std::int64_t>(rest)...}),
                   first.caller.in("Tensor"));
  }

  /// Those values, in one level of braces for each axis.
  constexpr Tensor(detail_data::Braces<T, rank> values, detail_data::Caller caller = detail_data::Caller::here()) {
    shape_type extents = this->shape();
    detail_data::measure_braces<rank>(values, extents.data());
    this->allocate(extents, caller.in("Tensor"));
    detail_data::copy_braces<rank>(values, extents.data(), this->data(), caller.in("Tensor"));
  }

  // Without this, `Tensor<double, dyn, 3>{5}` would quietly take 5 for an extent.
  constexpr Tensor(std::initializer_list<detail_data::LocatedInteger> /*numbers*/)
    requires(rank > 1)
  {
    static_assert(rank == 1,
                  "loopgrad: braces take values, with one level an axis: {{1, 2}, {3, 4}}; extents go in parentheses");
  }

  /// Copies a view, or a tensor whose extents are static on other axes.
  template <detail_data::ShapeConvertible<Layout> Other>
    requires std::same_as<typename Other::value_type, T>
  constexpr explicit(detail_data::conversion_may_fail<Other, Layout>())
      Tensor(const Other& other, detail_data::Caller caller = detail_data::Caller::here()) {
    this->allocate(other.shape(), caller.in("Tensor"));
    detail_data::copy_elements<T>(other.data(), this->size(), this->data());
  }

  /// Copies a `std::vector`, `std::array` or `std::span`.
  template <detail_data::SequenceOf<T> Sequence>
    requires(rank == 1)
  constexpr explicit Tensor(const Sequence& values, detail_data::Caller caller = detail_data::Caller::here()) {
    const shape_type extents{static_cast<std::int64_t>(values.size())};
    this->allocate(extents, caller.in("Tensor"));
    detail_data::copy_braces<1>(values, extents.data(), this->data(), caller.in("Tensor"));
  }

  /// Zeros, given every extent.
  [[nodiscard]] static constexpr Tensor with_shape(const shape_type& extents,
                                                   detail_data::Caller caller = detail_data::Caller::here()) {
    Tensor zeros(Unallocated{});
    zeros.allocate_zeros(extents, caller.in("Tensor"));
    return zeros;
  }

  /// The element with one index for each axis. An index outside its extent throws `IndexError`.
  template <detail_data::Integer... Is>
    requires(sizeof...(Is) + 1 == rank)
  constexpr T& operator()(detail_data::LocatedInteger first, Is... rest) {
    return this->data()[this->checked_offset(first, rest...)];
  }
  template <detail_data::Integer... Is>
    requires(sizeof...(Is) + 1 == rank)
  constexpr const T& operator()(detail_data::LocatedInteger first, Is... rest) const {
    return this->data()[this->checked_offset(first, rest...)];
  }
  /// That element of a vector, checked in the same way.
  constexpr T& operator[](detail_data::LocatedInteger index)
    requires(rank == 1)
  {
    return (*this)(index);
  }
  constexpr const T& operator[](detail_data::LocatedInteger index) const
    requires(rank == 1)
  {
    return (*this)(index);
  }

  /// The elements, in row-major order.
  [[nodiscard]] constexpr T* begin() noexcept { return this->data(); }
  [[nodiscard]] constexpr T* end() noexcept { return this->data() + this->size(); }
  [[nodiscard]] constexpr const T* begin() const noexcept { return this->data(); }
  [[nodiscard]] constexpr const T* end() const noexcept { return this->data() + this->size(); }

  /// Sets every element to `value`.
  constexpr void fill(T value) noexcept {
    for (T& element : *this) element = value;
  }

 private:
  friend struct detail_data::TensorAccess;

  struct Unallocated {
    explicit Unallocated() = default;
  };
  constexpr explicit Tensor(Unallocated /*tag*/) noexcept {}

  constexpr void allocate_zeros(const shape_type& extents, detail_data::Site site) {
    this->allocate(extents, site);
    // Inline and constant-evaluated storage start as zeros.
    if (!is_inline && !std::is_constant_evaluated()) fill(T{});
  }
};

namespace detail_data {

template <class A>
inline constexpr bool is_tensor = false;
template <class T, std::size_t... Extents>
inline constexpr bool is_tensor<Tensor<T, Extents...>> = true;

/// Lets the library hand finished elements to a tensor without zeroing or copying them.
struct TensorAccess {
  template <class TensorType>
  static constexpr bool is_inline = TensorType::is_inline;

  /// A tensor fit only to adopt into or to destroy.
  template <class TensorType>
  static constexpr TensorType unallocated() noexcept {
    return TensorType(typename TensorType::Unallocated{});
  }

  /// A tensor of checked extents, every element of which the caller must write.
  template <class TensorType>
  static constexpr TensorType uninitialised(const typename TensorType::shape_type& extents, Site site) {
    auto tensor = unallocated<TensorType>();
    tensor.allocate(extents, site);
    return tensor;
  }

  /// A heap tensor swaps its buffer with `filled`; an inline one copies from it.
  template <class T, std::size_t... Extents>
  static constexpr void adopt(Tensor<T, Extents...>& tensor, Buffer<T>& filled,
                              const std::array<std::int64_t, sizeof...(Extents)>& extents) noexcept {
    if constexpr (is_inline<Tensor<T, Extents...>>)
      copy_elements(filled.data(), tensor.size(), tensor.data());
    else
      tensor.buffer_.swap(filled);
    tensor.set_shape(extents);
  }

  template <class T, std::size_t... Extents>
  static constexpr Buffer<T>& buffer(HeapStorage<T, Extents...>& tensor) noexcept {
    return tensor.buffer_;
  }
  template <class T, std::size_t... Extents>
  static constexpr const Buffer<T>& buffer(const HeapStorage<T, Extents...>& tensor) noexcept {
    return tensor.buffer_;
  }

  /// For extents that the tensor's buffer already has room for.
  template <class TensorType>
  static constexpr void set_shape(TensorType& tensor, const typename TensorType::shape_type& extents) noexcept {
    tensor.set_shape(extents);
  }
};

}  // namespace detail_data
}  // namespace loopgrad
