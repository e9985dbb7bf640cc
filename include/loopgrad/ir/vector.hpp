#pragma once

#include <initializer_list>
#include <loopgrad/config.hpp>

namespace loopgrad::detail {

/// A growing array for the compile-time passes. `std::vector` costs the constant evaluator several times the steps,
/// and for the same reason hot code reads `items` directly.
template <class T>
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
  constexpr ~Vector() { delete[] items; }

  constexpr T& operator[](int index) const { return items[index]; }
  [[nodiscard]] constexpr T* begin() const { return items; }
  [[nodiscard]] constexpr T* end() const { return size == 0 ? items : items + size; }

  constexpr void reserve(int count) {
    if (count <= room_) return;
    T* const larger = new T[static_cast<unsigned>(count)];
    for (int k = 0; k < size; ++k) larger[k] = items[k];
    delete[] items;
    items = larger;
    room_ = count;
  }

  /// Returns the new element's index.
  constexpr int push(T value) {
    if (size == room_) reserve((2 * room_) + 8);
    return items[size] = value, size++;
  }

  constexpr void append(const T* from, int count) {
    if (size + count > room_) reserve((2 * room_) + count);
    for (int k = 0; k < count; ++k) items[size++] = from[k];
  }

 private:
  int room_ = 0;
};

/// What a pass hands to the next: a `Vector` that outlives constant evaluation. `size` may exceed `Room`, and then
/// the items mean nothing. `T` must have no default member values, or clang would store all `Room` of them.
template <class T, int Room>
struct Frozen {
  int size = 0;
  T items[Room + 1]{};

  constexpr void fill(const Vector<T>& from) {
    size = from.size;
    if (size > Room) return;
    for (int k = 0; k < size; ++k) items[k] = from.items[k];
  }
  constexpr int push(T value) { return items[size < Room ? size : Room] = value, size++; }
  [[nodiscard]] constexpr bool fits() const { return size <= Room; }
};

}  // namespace loopgrad::detail
