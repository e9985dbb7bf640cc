// The array of the compile-time passes. A compiler stores only the part that is written, so it has room for any graph
// from the start. It then needs no allocation, clearing or growth, which are slow in a constant expression, and it can
// outlive one. Code that runs once a node reads `items` directly, which saves a call.
#pragma once

#include <loopgrad/config.hpp>

namespace loopgrad::detail {

inline constexpr int max_table_size = 100'000;

/// A reference to this costs g++ less than a pointer.
template <class T>
using TableItems = T[max_table_size + 1];

/// `size` may exceed the room, and then the items mean nothing.
template <class T, class Index = int>
struct Table {
  static_assert(__is_trivially_constructible(T), "a default member value makes clang store every item");

  int size = 0;
  TableItems<T> items{};

  constexpr Table() = default;
  /// Zeros.
  constexpr explicit Table(int count) : size(count) {}

  constexpr T& operator[](Index index) { return items[index]; }
  constexpr const T& operator[](Index index) const { return items[index]; }
  [[nodiscard]] constexpr T* begin() { return items; }
  [[nodiscard]] constexpr T* end() { return items + size; }
  [[nodiscard]] constexpr const T* begin() const { return items; }
  [[nodiscard]] constexpr const T* end() const { return items + size; }

  /// Returns the new element's index. Terse, to save steps.
  constexpr Index push(T value) {
    return items[size < max_table_size ? size : max_table_size] = value, static_cast<Index>(size++);
  }

  constexpr T pop() { return items[--size]; }

  constexpr void append(const T* from, int count) {
    for (int k = 0; k < count && size + count <= max_table_size; ++k) items[size + k] = from[k];
    size += count;
  }

  [[nodiscard]] constexpr bool contains(T value) const {
    for (int k = 0; k < size; ++k)
      if (items[k] == value) return true;
    return false;
  }

  [[nodiscard]] constexpr bool fits() const { return size <= max_table_size; }
};

}  // namespace loopgrad::detail
