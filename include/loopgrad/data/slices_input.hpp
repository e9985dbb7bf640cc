#pragma once

// The forms in which a user can give IndexedSlices its indices, rows and shape.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/data/tensor.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail_data {

template <class R>
concept IntegerSequence = Integer<typename R::value_type> && requires(const R& range) {
  range.begin() != range.end();
  range.size();
};

/// Integers of any type, from braces or a container.
struct IntegerList {
  Tensor<std::int64_t, dyn> numbers;
  Caller caller;

  constexpr IntegerList(std::initializer_list<LocatedInteger> list, Caller from = Caller::here())
      : numbers(list.size()), caller(from) {
    std::int64_t* out = numbers.data();
    for (const LocatedInteger& number : list) *out++ = number.value;
  }

  template <IntegerSequence Sequence>
  constexpr IntegerList(const Sequence& sequence, Caller from = Caller::here())
      : numbers(sequence.size()), caller(from) {
    std::int64_t* out = numbers.data();
    for (const auto number : sequence) *out++ = static_cast<std::int64_t>(number);
  }
};

/// The rows, from braces, a tensor, a view or (at rank 1) a container.
template <class Rows>
struct RowList {
  Rows rows;

  constexpr RowList(Braces<typename Rows::value_type, Rows::rank> values, Caller caller = Caller::here())
      : rows(values, caller) {}
  constexpr RowList(Rows&& values) noexcept : rows(std::move(values)) {}

  template <class Source>
    requires(DenseArray<Source> || SequenceOf<Source, typename Rows::value_type>) &&
            std::constructible_from<Rows, const Source&, Caller>
  constexpr RowList(const Source& values, Caller caller = Caller::here()) : rows(values, caller) {}
};

/// The positions of `keys` in ascending order of key. A stable merge sort, so repeats are summed as they were given.
constexpr Tensor<std::int64_t, dyn> ascending_order(const std::int64_t* keys, std::int64_t count) {
  Tensor<std::int64_t, dyn> order(count);
  Tensor<std::int64_t, dyn> merged(count);
  for (std::int64_t i = 0; i < count; ++i) order.data()[i] = i;
  for (std::int64_t width = 1; width < count; width *= 2) {
    const std::int64_t* from = order.data();
    for (std::int64_t begin = 0; begin < count; begin += 2 * width) {
      const std::int64_t middle = begin + width < count ? begin + width : count;
      const std::int64_t end = middle + width < count ? middle + width : count;
      for (std::int64_t out = begin, left = begin, right = middle; out < end; ++out) {
        const bool take_left = right == end || (left < middle && keys[from[left]] <= keys[from[right]]);
        merged.data()[out] = from[take_left ? left++ : right++];
      }
    }
    TensorAccess::buffer(order).swap(TensorAccess::buffer(merged));
  }
  return order;
}

}  // namespace loopgrad::detail_data
