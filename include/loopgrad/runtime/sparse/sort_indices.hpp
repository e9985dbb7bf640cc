// Sorts the indices of a sparse result without allocating.
#pragma once

#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <utility>

namespace loopgrad::detail {

/// Sorts `count` keys, given room for as many more in `spare`. They are already in order by the bits below `low_bit`.
constexpr void sort_indices(std::int64_t* keys, std::int64_t count, std::int64_t* spare, int low_bit = 0) {
  constexpr std::int64_t insertion_limit = 32;
  if (count <= insertion_limit) {
    for (std::int64_t i = 1; i < count; ++i) {
      const std::int64_t key = keys[i];
      std::int64_t j = i;
      for (; j > 0 && keys[j - 1] > key; --j) keys[j] = keys[j - 1];
      keys[j] = key;
    }
    return;
  }
  // A radix sort on the bytes in which the keys differ. Flipping the sign bit orders them as unsigned numbers.
  constexpr int digit_bits = 8;
  constexpr std::uint64_t digit_mask = (1U << digit_bits) - 1;
  constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;
  std::uint64_t differing = 0;
  for (std::int64_t i = 0; i < count; ++i) differing |= static_cast<std::uint64_t>(keys[i] ^ keys[0]);
  std::int64_t* from = keys;
  std::int64_t* to = spare;
  for (int shift = low_bit; shift < 64; shift += digit_bits) {
    if ((differing >> shift & digit_mask) == 0) continue;
    const auto digit = [shift](std::int64_t key) {
      return (static_cast<std::uint64_t>(key) ^ sign_bit) >> shift & digit_mask;
    };
    std::int64_t starts[digit_mask + 1] = {};
    for (std::int64_t i = 0; i < count; ++i) ++starts[digit(from[i])];
    std::int64_t total = 0;
    for (std::int64_t& start : starts) total += std::exchange(start, total);
    for (std::int64_t i = 0; i < count; ++i) to[starts[digit(from[i])]++] = from[i];
    std::swap(from, to);
  }
  if (from != keys) copy_elements(from, count, keys);
}

}  // namespace loopgrad::detail
