// How many places a program needs, of each kind and element type.
#pragma once

#include <loopgrad/ir/element_type.hpp>

namespace loopgrad::detail {

inline constexpr int storage_count = static_cast<int>(Storage::table) + 1;

struct SlotCounts {
  int counts[storage_count][type_count]{};
  int stacks = 0;
  std::uint64_t sparse_leaves = 0;  // a bit for each leaf of the arguments that is read as indices and rows
  bool is_long = false;             // it has a loop or a large tensor

  [[nodiscard]] constexpr int of(Storage storage, Type type) const {
    return counts[static_cast<int>(storage)][static_cast<int>(type)];
  }
  /// Returns the first of `count` new places.
  constexpr int add(Storage storage, Type type, int count = 1) {
    return (counts[static_cast<int>(storage)][static_cast<int>(type)] += count) - count;
  }
};

}  // namespace loopgrad::detail
