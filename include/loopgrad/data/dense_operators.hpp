#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/extents.hpp>
#include <ostream>

namespace loopgrad {
namespace detail_data {

template <class A, class B>
concept ComparableArrays = DenseArray<A> && DenseArray<B> && A::rank == B::rank &&
                           std::same_as<typename A::value_type, typename B::value_type>;

template <class A, class B>
constexpr bool same_shape(const A& a, const B& b) noexcept {
  for (std::size_t axis = 0; axis < a.size(); ++axis)
    if (a[axis] != b[axis]) return false;
  return true;
}

/// Prints one level of braces, and returns the first element that it did not print.
template <class Stream, class T>
const T* print_nested(Stream& out, const T* element, const std::int64_t* extents, std::size_t rank) {
  out << '{';
  for (std::int64_t i = 0; i < *extents; ++i) {
    out << (i == 0 ? "" : ", ");
    if (rank == 1)
      out << *element++;
    else
      element = print_nested(out, element, extents + 1, rank - 1);
  }
  out << '}';
  return element;
}

}  // namespace detail_data

/// Tensors and views are equal when their shapes and elements are.
template <class A, class B>
  requires detail_data::ComparableArrays<A, B>
constexpr bool operator==(const A& a, const B& b) noexcept {
  if (!detail_data::same_shape(a.shape(), b.shape())) return false;
  for (std::int64_t i = 0, count = a.size(); i < count; ++i)
    if (a.data()[i] != b.data()[i]) return false;
  return true;
}

/// Prints the braces that would build it: `{{1, 2}, {3, 4}}`.
template <class Char, class Traits, detail_data::DenseArray A>
std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, const A& array) {
  detail_data::print_nested(out, array.data(), array.shape().data(), A::rank);
  return out;
}

}  // namespace loopgrad
