#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/data/indexed_slices.hpp>
#include <loopgrad/data/tensor.hpp>
#include <loopgrad/data/tensor_view.hpp>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace loopgrad::detail {

/// How to read a user's value as row-major elements. `data` works in place where it can, and in `scratch` otherwise.
/// `is_contiguous`, where present and true, promises that `std::data` of every such value gives those elements.
template <class A>
struct Argument {};

template <class A>
concept LeafArgument = requires { Argument<std::remove_cvref_t<A>>::rank; };

/// The element type that a number is read as.
template <Number N>
using ElementFor = std::conditional_t<Element<N>, N, std::conditional_t<std::integral<N>, std::int64_t, double>>;

template <Number N>
constexpr ElementFor<N> to_element(N number) {
  if constexpr (std::unsigned_integral<N> && sizeof(N) >= sizeof(std::int64_t)) {
    if (number > static_cast<N>(INT64_MAX))
      raise_text<DomainError>("loopgrad: argument: " + std::to_string(number) + " does not fit in std::int64_t");
  }
  return static_cast<ElementFor<N>>(number);
}

template <Element T, std::size_t... Extents>
struct ArgumentShape {
  using value_type = T;
  static constexpr std::size_t rank = sizeof...(Extents);
  static constexpr std::array<std::size_t, rank> static_extents{Extents...};
};

template <Number N>
struct Argument<N> : ArgumentShape<ElementFor<N>> {
  static constexpr std::array<std::int64_t, 0> extents(const N& /*number*/) noexcept { return {}; }
  static constexpr ElementFor<N> value(const N& number) { return detail::to_element(number); }
};

template <class A, class T, std::size_t... Extents>
struct DenseArgument : ArgumentShape<T, Extents...> {
  static constexpr bool is_contiguous = true;

  static constexpr std::array<std::int64_t, sizeof...(Extents)> extents(const A& array) noexcept {
    return array.shape();
  }
  static constexpr const T* data(const A& array, Buffer<T>& /*scratch*/) noexcept { return array.data(); }
};

template <class T, std::size_t... Extents>
struct Argument<Tensor<T, Extents...>> : DenseArgument<Tensor<T, Extents...>, T, Extents...> {};

template <class T, std::size_t... Extents>
struct Argument<TensorView<T, Extents...>>
    : DenseArgument<TensorView<T, Extents...>, std::remove_const_t<T>, Extents...> {};

template <class A, class N, std::size_t Extent>
struct SequenceArgument : ArgumentShape<ElementFor<N>, Extent> {
  // std::vector<bool> has no data().
  static constexpr bool is_contiguous = Element<N> && requires(const A& sequence) { std::data(sequence); };

  static constexpr std::array<std::int64_t, 1> extents(const A& sequence) noexcept {
    return {static_cast<std::int64_t>(std::size(sequence))};
  }

  static constexpr const ElementFor<N>* data(const A& sequence, [[maybe_unused]] Buffer<ElementFor<N>>& scratch) {
    if constexpr (is_contiguous) {
      return std::data(sequence);
    } else {
      ElementFor<N>* out = scratch.reserve(extents(sequence)[0]);
      for (const N number : sequence) *out++ = detail::to_element(number);
      return scratch.data();
    }
  }
};

template <Number N, std::size_t Count>
struct Argument<std::array<N, Count>> : SequenceArgument<std::array<N, Count>, std::remove_const_t<N>, Count> {};

template <Number N, std::size_t Count>
struct Argument<N[Count]> : SequenceArgument<N[Count], N, Count> {};  // NOLINT(*-avoid-c-arrays)

template <Number N, class Allocator>
struct Argument<std::vector<N, Allocator>> : SequenceArgument<std::vector<N, Allocator>, N, dyn> {};

template <Number N, std::size_t Count>
struct Argument<std::span<N, Count>> : SequenceArgument<std::span<N, Count>, std::remove_const_t<N>, Count> {};

template <class T, std::size_t Rows, std::size_t... Rest>
struct Argument<IndexedSlices<T, Rows, Rest...>> : ArgumentShape<T, Rows, Rest...> {
  using Slices = IndexedSlices<T, Rows, Rest...>;

  static constexpr typename Slices::shape_type extents(const Slices& slices) noexcept { return slices.dense_shape(); }

  static constexpr const T* data(const Slices& slices, Buffer<T>& scratch) {
    const std::int64_t count = checked_product(slices.dense_shape()[0], slices.row_size(), {"argument", nullptr, 0});
    T* dense = scratch.reserve(count);
    for (std::int64_t i = 0; i < count; ++i) dense[i] = T{};
    detail::scatter_rows(slices, dense);
    return dense;
  }
};

}  // namespace loopgrad::detail
