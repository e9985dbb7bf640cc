#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/errors.hpp>

namespace loopgrad {

/// An extent known only at run time. Equal to `std::dynamic_extent`.
inline constexpr std::size_t dyn = static_cast<std::size_t>(-1);

/// What a tensor can hold.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int32_t> ||
                  std::same_as<T, std::int64_t> || std::same_as<T, bool>;

namespace detail_data {

template <class T>
concept Number = std::is_arithmetic_v<T>;

/// `T`, but compiled only where the template that has the parameter `Later` is used, and not wherever it is declared.
template <class Later, class T>
using Late = std::conditional_t<std::is_void_v<Later*>, Later, T>;

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// Apart from the test, which a program has for each of its buffers.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_extents(std::int64_t a, std::int64_t b, const Site& site) {
  if (a < 0 || b < 0) raise<ShapeError>(site, "the extent {} is negative", a < 0 ? a : b);
  raise<ShapeError>(site, "{} x {} elements are too many to count", a, b);
}

constexpr std::int64_t checked_product(std::int64_t a, std::int64_t b, const Site& site) {
  std::int64_t product = 0;
  if ((a | b) < 0 || __builtin_mul_overflow(a, b, &product)) refuse_extents(a, b, site);
  return product;
}

/// An integer that knows where it was written, for calls that cannot end in a defaulted parameter.
struct LocatedInteger {
  std::int64_t value;
  Caller caller;

  template <Integer I>
  constexpr LocatedInteger(I number, const char* file = __builtin_FILE(), int line = __builtin_LINE()) noexcept
      : value(static_cast<std::int64_t>(number)), caller{file, line} {}
};

// A wholly static shape takes no space.
template <std::size_t Count>
struct RunTimeExtents {
  std::array<std::int64_t, Count> run_time_extents{};
};
template <>
struct RunTimeExtents<0> {};

template <std::size_t... Extents>
inline constexpr std::size_t dyn_count = (std::size_t{0} + ... + (Extents == dyn ? 1U : 0U));

/// The row-major shape that tensors and views have in common.
template <std::size_t... Extents>
class DenseLayout : RunTimeExtents<dyn_count<Extents...>> {
 public:
  static constexpr std::size_t rank = sizeof...(Extents);
  static constexpr std::array<std::size_t, rank> static_extents{Extents...};
  using shape_type = std::array<std::int64_t, rank>;

  static_assert(rank > 0, "loopgrad: a tensor needs at least one extent; use a plain number for a scalar");

  /// The extent of that axis in the type, which may be `dyn`.
  [[nodiscard]] static constexpr std::size_t static_extent(std::size_t axis) {
    check_axis(axis, {"static_extent", nullptr, 0});
    return static_extents[axis];
  }

  /// The length of that axis.
  [[nodiscard]] constexpr std::int64_t extent(std::size_t axis, Caller caller = Caller::here()) const {
    check_axis(axis, caller.in("extent"));
    return shape()[axis];
  }

  /// The length of every axis.
  [[nodiscard]] constexpr shape_type shape() const noexcept {
    if constexpr (dyn_count<Extents...> == 0) {
      return {static_cast<std::int64_t>(Extents)...};
    } else {
      std::size_t next = 0;
      return {(Extents == dyn ? this->run_time_extents[next++] : static_cast<std::int64_t>(Extents))...};
    }
  }

  /// The number of elements.
  [[nodiscard]] constexpr std::int64_t size() const noexcept {
    std::int64_t count = (std::int64_t{1} * ... * static_cast<std::int64_t>(Extents == dyn ? 1 : Extents));
    if constexpr (dyn_count<Extents...> != 0)
      for (const std::int64_t length : this->run_time_extents) count *= length;
    return count;
  }

  /// Whether there are no elements.
  [[nodiscard]] constexpr bool empty() const noexcept { return size() == 0; }

 protected:
  /// The whole shape, given its `dyn` extents in order.
  static constexpr shape_type complete_shape(const std::array<std::int64_t, dyn_count<Extents...>>& given) {
    std::size_t next = 0;
    return {(Extents == dyn ? given[next++] : static_cast<std::int64_t>(Extents))...};
  }

  /// Checks `extents` against the static ones, and returns how many elements they hold.
  static constexpr std::int64_t checked_size(const shape_type& extents, Site site) {
    // Leaving zeros out of the product keeps every partial product, and so every stride, in range.
    std::int64_t count = 1;
    bool has_zero = false;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const auto fixed = static_cast<std::int64_t>(static_extents[axis]);
      if (static_extents[axis] != dyn && fixed != extents[axis]) {
        raise<ShapeError>(site, "axis {} has the static extent {}, but was given {}", static_cast<std::int64_t>(axis),
                          fixed, extents[axis]);
      }
      has_zero = has_zero || extents[axis] == 0;
      count = checked_product(count, extents[axis] == 0 ? 1 : extents[axis], site);
    }
    return has_zero ? 0 : count;
  }

  constexpr void set_shape([[maybe_unused]] const shape_type& extents) noexcept {
    if constexpr (dyn_count<Extents...> != 0) {
      std::size_t next = 0;
      for (std::size_t axis = 0; axis < rank; ++axis)
        if (static_extents[axis] == dyn) this->run_time_extents[next++] = extents[axis];
    }
  }

  template <Integer... Is>
  [[nodiscard]] constexpr std::int64_t checked_offset(LocatedInteger first, Is... rest) const {
    const shape_type index{first.value, static_cast<std::int64_t>(rest)...};
    const shape_type extents = shape();
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (index[axis] < 0 || index[axis] >= extents[axis]) {
        raise<IndexError>(first.caller.in("element access"), "index {} is outside [0, {}) on axis {}", index[axis],
                          extents[axis], static_cast<std::int64_t>(axis));
      }
      offset = (offset * extents[axis]) + index[axis];
    }
    return offset;
  }

 private:
  static constexpr void check_axis(std::size_t axis, Site site) {
    if (axis >= rank) raise<IndexError>(site, "axis {} is outside [0, {})", static_cast<std::int64_t>(axis), rank);
  }
};

template <std::size_t... Extents>
void accept_dense_layout(const DenseLayout<Extents...>&);

/// A tensor or a view.
template <class A>
concept DenseArray = requires(const A& array) { detail_data::accept_dense_layout(array); };

/// Whether two types could have the same shape at run time.
template <class A, class B>
constexpr bool extents_may_agree() {
  if constexpr (A::rank == B::rank) {
    for (std::size_t axis = 0; axis < A::rank; ++axis) {
      const std::size_t a = A::static_extents[axis];
      const std::size_t b = B::static_extents[axis];
      if (a != b && a != dyn && b != dyn) return false;
    }
  }
  return A::rank == B::rank;
}

/// Whether giving `From`'s shape to a `To` can fail; such conversions are explicit.
template <class From, class To>
constexpr bool conversion_may_fail() {
  // clang 14 asks this before it checks a constructor's constraints.
  if constexpr (requires { requires From::rank == To::rank; }) {
    for (std::size_t axis = 0; axis < From::rank; ++axis) {
      const std::size_t given = From::static_extents[axis];
      const std::size_t needed = To::static_extents[axis];
      if (given == dyn && needed != dyn) return true;
    }
  }
  return false;
}

}  // namespace detail_data
}  // namespace loopgrad
