// How the kernel of a whole-tensor operation sees a tensor.
#pragma once

#include <loopgrad/tree/node.hpp>
#include <type_traits>

namespace loopgrad::detail {

/// Row-major elements. `rows` is the first extent and `columns` the product of the others; each converts to `Int`, and
/// is a `Fixed` if it is static. A kernel writes only to the results of its call.
template <class T, class Rows, class Columns>
struct ArrayRef {
  using value_type = std::remove_const_t<T>;

  T* data;
  Rows rows;
  Columns columns;

  [[nodiscard]] constexpr Int size() const { return rows * columns; }
  constexpr T& operator()(Int row, Int column) const { return data[(row * columns) + column]; }
};

template <class A>
inline constexpr bool is_array_ref = false;
template <class T, class Rows, class Columns>
inline constexpr bool is_array_ref<ArrayRef<T, Rows, Columns>> = true;

template <class A>
concept ArrayOperand = is_array_ref<A>;

}  // namespace loopgrad::detail
