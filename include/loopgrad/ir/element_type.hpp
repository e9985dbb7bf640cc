// Element types and numbers, as tables hold them.
#pragma once

#include <bit>
#include <cstdint>
#include <loopgrad/tree/node.hpp>
#include <type_traits>

namespace loopgrad::detail {

/// Only Vectorise makes the last two, which are a float or a double in each lane of a register.
enum class Type : unsigned char { none, boolean, int32, int64, float32, float64, lanes32, lanes64 };

constexpr bool is_lanes(Type type) { return type > Type::float64; }
constexpr Type lanes_of(Type real) { return real == Type::float32 ? Type::lanes32 : Type::lanes64; }
constexpr Type element_of_lanes(Type lanes) { return lanes == Type::lanes32 ? Type::float32 : Type::float64; }

/// Of elements, with none.
inline constexpr int type_count = static_cast<int>(Type::float64) + 1;

template <class T>
inline constexpr Type type_of = std::is_same_v<T, double>         ? Type::float64
                                : std::is_same_v<T, float>        ? Type::float32
                                : std::is_same_v<T, std::int64_t> ? Type::int64
                                : std::is_same_v<T, std::int32_t> ? Type::int32
                                                                  : Type::boolean;

template <Type Code>
using ElementOf = std::conditional_t<
    Code == Type::float64, double,
    std::conditional_t<Code == Type::float32, float,
                       std::conditional_t<Code == Type::int64, std::int64_t,
                                          std::conditional_t<Code == Type::int32, std::int32_t, bool>>>>;

constexpr bool is_real(Type type) { return type >= Type::float32; }

LOOPGRAD_INLINE constexpr std::int32_t saturated_int32(Int value) {
  return value > INT32_MAX ? INT32_MAX : value < INT32_MIN ? INT32_MIN : static_cast<std::int32_t>(value);
}

/// Tables and template arguments hold every number as an integer.
template <class T>
constexpr Int to_bits(T value) {
  if constexpr (std::is_floating_point_v<T>)
    return std::bit_cast<Int>(static_cast<double>(value));
  else
    return static_cast<Int>(value);
}

template <class T>
constexpr T from_bits(Int bits) {
  if constexpr (std::is_floating_point_v<T>)
    return static_cast<T>(std::bit_cast<double>(bits));
  else
    return static_cast<T>(bits);
}

}  // namespace loopgrad::detail
