#pragma once

// The element types that files hold, and how their bytes become numbers.

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <loopgrad/data/extents.hpp>
#include <string>
#include <string_view>

namespace loopgrad::detail::io {

static_assert(std::endian::native == std::endian::little, "loopgrad: files need a little-endian machine");

enum class NumberKind : std::uint8_t { boolean, signed_integer, unsigned_integer, ieee_float, brain_float };

struct StoredType {
  std::string_view name;
  std::string_view npy_code;
  std::string_view safetensors_code;
  NumberKind kind;
  int bytes;

  [[nodiscard]] constexpr bool is_floating() const noexcept {
    return kind == NumberKind::ieee_float || kind == NumberKind::brain_float;
  }
};

inline constexpr std::array<StoredType, 13> stored_types{{
    {"bool", "b1", "BOOL", NumberKind::boolean, 1},
    {"int8", "i1", "I8", NumberKind::signed_integer, 1},
    {"int16", "i2", "I16", NumberKind::signed_integer, 2},
    {"int32", "i4", "I32", NumberKind::signed_integer, 4},
    {"int64", "i8", "I64", NumberKind::signed_integer, 8},
    {"uint8", "u1", "U8", NumberKind::unsigned_integer, 1},
    {"uint16", "u2", "U16", NumberKind::unsigned_integer, 2},
    {"uint32", "u4", "U32", NumberKind::unsigned_integer, 4},
    {"uint64", "u8", "U64", NumberKind::unsigned_integer, 8},
    {"float16", "f2", "F16", NumberKind::ieee_float, 2},
    {"float32", "f4", "F32", NumberKind::ieee_float, 4},
    {"float64", "f8", "F64", NumberKind::ieee_float, 8},
    {"bfloat16", "", "BF16", NumberKind::brain_float, 2},
}};

/// The type whose `field` is `text`, or null.
constexpr const StoredType* find_type(std::string_view StoredType::* field, std::string_view text) noexcept {
  for (const StoredType& type : stored_types)
    if (type.*field == text && !text.empty()) return &type;
  return nullptr;
}

template <Element T>
const StoredType& stored_type_of() noexcept {
  if constexpr (std::same_as<T, bool>)
    return *find_type(&StoredType::name, "bool");
  else if constexpr (std::integral<T>)
    return *find_type(&StoredType::name, sizeof(T) == 4 ? "int32" : "int64");
  else
    return *find_type(&StoredType::name, sizeof(T) == 4 ? "float32" : "float64");
}

/// Anything converts to floating point, integers and bools to integers, and only bools to bools.
template <Element T>
constexpr bool converts_to(const StoredType& type) noexcept {
  return std::floating_point<T> || type.kind == NumberKind::boolean || (Integer<T> && !type.is_floating());
}

inline std::uint64_t read_bits(const char* bytes, int count, bool big_endian = false) noexcept {
  std::uint64_t bits = 0;
  for (int i = 0; i < count; ++i)
    bits = (bits << 8U) | static_cast<unsigned char>(bytes[big_endian ? i : count - 1 - i]);
  return bits;
}

inline std::string little_endian_bytes(std::uint64_t bits, std::size_t count) {
  return {std::bit_cast<std::array<char, 8>>(bits).data(), count};
}

inline double half_to_double(std::uint64_t bits) noexcept {
  const auto exponent = static_cast<int>((bits >> 10U) & 0x1FU);
  const auto fraction = static_cast<double>(bits & 0x3FFU);
  double magnitude = 0;
  if (exponent == 0x1F)
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  else
    magnitude = exponent == 0 ? fraction * 0x1p-24 : (fraction + 1024) * 0x1p-25 * static_cast<double>(1 << exponent);
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

inline double floating_value(const StoredType& type, std::uint64_t bits) noexcept {
  if (type.kind == NumberKind::brain_float) return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16U));
  if (type.bytes == 2) return half_to_double(bits);
  return type.bytes == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
}

/// Converts one stored element, given `converts_to<T>(type)`. Returns false if it is outside the range of `T`.
template <Element T>
bool decode(const StoredType& type, std::uint64_t bits, T& out) noexcept {
  if (type.kind == NumberKind::boolean) {
    out = static_cast<T>(bits != 0);
    return true;
  }
  if (type.kind == NumberKind::unsigned_integer) {
    out = static_cast<T>(bits);
    return std::floating_point<T> || (bits <= INT64_MAX && static_cast<std::uint64_t>(out) == bits);
  }
  if (type.kind == NumberKind::signed_integer) {
    const int unused_bits = 64 - (8 * type.bytes);
    const std::int64_t value = static_cast<std::int64_t>(bits << unused_bits) >> unused_bits;
    out = static_cast<T>(value);
    return std::floating_point<T> || static_cast<std::int64_t>(out) == value;
  }
  const double value = floating_value(type, bits);
  out = static_cast<T>(value);
  return std::isinf(out) == std::isinf(value);
}

}  // namespace loopgrad::detail::io
