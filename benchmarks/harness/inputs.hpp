// Random inputs that are the same on every run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

namespace bench {

/// Fills `elements` from [-bound, bound).
template <class Elements>
Elements uniform(Elements elements, double bound, unsigned seed) {
  std::mt19937 bits(seed);
  for (auto& element : elements)
    element = static_cast<typename Elements::value_type>(bound * (static_cast<double>(bits()) * 0x1p-31 - 1));
  return elements;
}

inline std::vector<std::int64_t> uniform_ids(std::size_t count, std::int64_t rows, unsigned seed) {
  std::mt19937 bits(seed);
  std::vector<std::int64_t> ids(count);
  for (std::int64_t& id : ids) id = static_cast<std::int64_t>(bits()) % rows;
  return ids;
}

}  // namespace bench
