// A growing array, for what a `Table` cannot hold: elements with default values, and anything at run time.
// `std::vector` costs the constant evaluator several times the steps.
#pragma once

#include <loopgrad/config.hpp>

namespace loopgrad::detail {

template <class T, class Index = int>
class Vector {
 public:
  T* items = nullptr;
  int size = 0;

  constexpr Vector() = default;
  /// Zeros.
  constexpr explicit Vector(int count) : items(new T[static_cast<unsigned>(count) + 1U]()), size(count), room_(count) {}
  Vector(const Vector&) = delete;
  Vector& operator=(const Vector&) = delete;
  constexpr Vector(Vector&& other) noexcept : items(other.items), size(other.size), room_(other.room_) {
    other.items = nullptr;
  }
  Vector& operator=(Vector&&) = delete;
  constexpr ~Vector() {
    if (room_ != borrowed) delete[] items;
  }

  /// Makes an empty vector stand for elements that outlive it. It must then stay as it is.
  constexpr void borrow(const T* from, int count) {
    items = const_cast<T*>(from);
    size = count;
    room_ = borrowed;
  }

  constexpr T& operator[](Index index) { return items[index]; }
  constexpr const T& operator[](Index index) const { return items[index]; }
  [[nodiscard]] constexpr T* begin() { return items; }
  [[nodiscard]] constexpr T* end() { return size == 0 ? items : items + size; }
  [[nodiscard]] constexpr const T* begin() const { return items; }
  [[nodiscard]] constexpr const T* end() const { return size == 0 ? items : items + size; }

  constexpr void reserve(int count) {
    if (count <= room_) return;
    T* const larger = new T[static_cast<unsigned>(count)];
    for (int k = 0; k < size; ++k) larger[k] = items[k];
    delete[] items;
    items = larger;
    room_ = count;
  }

  /// Returns the new element's index. Terse, to save steps.
  constexpr Index push(T value) {
    if (size == room_) reserve((4 * room_) + 8);
    return items[size] = value, static_cast<Index>(size++);
  }

  constexpr T pop() { return items[--size]; }

 private:
  static constexpr int borrowed = -1;

  int room_ = 0;
};

}  // namespace loopgrad::detail
