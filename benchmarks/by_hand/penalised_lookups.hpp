#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

namespace by_hand {

/// The squared norms of the rows named, plus that of the whole table, and the gradient by the table.
template <std::size_t Width>
class PenalisedLookups {
 public:
  auto operator()(std::span<const double> table, std::span<const std::int64_t> ids) {
    d_table_.resize(table.size());
    // One sum a column, so that the compiler may vectorise.
    double sums[Width]{};
    for (std::size_t row = 0; row < table.size(); row += Width) {
      for (std::size_t k = 0; k < Width; ++k) {
        sums[k] += table[row + k] * table[row + k];
        d_table_[row + k] = 2 * table[row + k];
      }
    }
    for (const std::int64_t id : ids) {
      for (std::size_t k = 0; k < Width; ++k) {
        sums[k] += table[id * Width + k] * table[id * Width + k];
        d_table_[id * Width + k] += 2 * table[id * Width + k];
      }
    }
    double value = 0;
    for (const double sum : sums) value += sum;
    return std::tuple{value, std::span(d_table_)};
  }

 private:
  std::vector<double> d_table_;
};

}  // namespace by_hand
