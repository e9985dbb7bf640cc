// How a kernel steps through an operand. Extents and strides that are known are types, so they cost nothing.
#pragma once

#include <loopgrad/tree/node.hpp>
#include <type_traits>

namespace loopgrad::detail {

template <Int Value>
using Fixed = std::integral_constant<Int, Value>;

/// -1 for a number that is known only at run time.
template <class Number>
inline constexpr Int fixed_value = -1;
template <Int Value>
inline constexpr Int fixed_value<Fixed<Value>> = Value;

/// Lines no longer than this are unrolled, which lets their elements stay in registers.
inline constexpr Int unrolled_length = 8;

template <class Length>
inline constexpr bool is_unrolled = fixed_value<Length> >= 0 && fixed_value<Length> <= unrolled_length;

/// One number an axis, outermost first.
template <class... Numbers>
struct Axes {
  static constexpr int rank = 0;
};

template <class First, class... Rest>
struct Axes<First, Rest...> {
  static constexpr int rank = 1 + sizeof...(Rest);

  First first;
  Axes<Rest...> rest;

  LOOPGRAD_INLINE constexpr explicit Axes(First outer, Rest... inner) : first(outer), rest{inner...} {}
};

template <class Strides>
inline constexpr bool stands_still = false;
template <Int... Strides>
inline constexpr bool stands_still<Axes<Fixed<Strides>...>> = ((Strides == 0) && ...);

/// A base whose every element is its own position.
struct Counting {
  LOOPGRAD_INLINE constexpr Int operator[](Int position) const { return position; }
};

/// The offset stays apart from the base, so that an empty tensor never makes a pointer out of bounds.
template <class Base, class Strides>
struct Walk {
  using Stride = decltype(Strides::first);
  static constexpr bool is_consecutive = std::is_pointer_v<Base> && std::is_same_v<Stride, Fixed<1>>;
  static constexpr bool is_uniform = std::is_same_v<Stride, Fixed<0>>;

  Base base;
  Int offset;
  Strides strides;

  [[nodiscard]] LOOPGRAD_INLINE constexpr Walk<Base, decltype(Strides::rest)> row(Int i) const {
    return {base, offset + (i * strides.first), strides.rest};
  }
  [[nodiscard]] LOOPGRAD_INLINE constexpr decltype(auto) at(Int i) const { return base[offset + (i * strides.first)]; }
};

template <class T>
LOOPGRAD_INLINE constexpr Walk<T*, Axes<Fixed<1>>> in_order(T* elements) {
  return {elements, 0, Axes<Fixed<1>>({})};
}

/// A scalar, which is the same at every place.
template <class T>
struct Uniform {
  static constexpr bool is_consecutive = false;
  static constexpr bool is_uniform = true;

  T value;

  [[nodiscard]] LOOPGRAD_INLINE constexpr Uniform row(Int /*i*/) const { return *this; }
  [[nodiscard]] LOOPGRAD_INLINE constexpr T at(Int /*i*/) const { return value; }
};

}  // namespace loopgrad::detail
