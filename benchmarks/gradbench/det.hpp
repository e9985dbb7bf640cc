// A determinant by expansion by minors. Loops walk the top of the recursion, and its last levels are unrolled.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace gradbench::det {

namespace lg = loopgrad;

/// The minor of the last `Size` rows of `entries` and the given columns.
template <std::size_t Size>
constexpr lg::Expr<double> expand(const auto& entries, const std::array<std::size_t, Size>& columns) {
  const auto& row = entries[entries.size() - Size];
  if constexpr (Size == 1) {
    return row[columns[0]];
  } else {
    lg::Expr<double> total = 0.0;
    for (std::size_t j = 0; j < Size; ++j) {
      std::array<std::size_t, Size - 1> others{};
      for (std::size_t k = 0; k + 1 < Size; ++k) others[k] = columns[k < j ? k : k + 1];
      const auto term = row[columns[j]] * expand(entries, others);
      total = j % 2 == 0 ? total + term : total - term;
    }
    return total;
  }
}

/// For a matrix of at least `Unrolled` rows.
template <std::size_t Unrolled>
inline constexpr auto determinant = [](auto a) {
  auto size = a.extent(0);
  auto looped = size - static_cast<std::int64_t>(Unrolled);
  // The digits of `path` choose each row's column, which is swapped to the front of those that remain.
  auto descend = [&](auto row, auto path, auto columns, auto factor) {
    auto place = row + path % (size - row);
    auto entry = a[row][columns[place]];
    return std::tuple{path / (size - row), update(columns, place, columns[row]),
                      factor * where(place == row, entry, -entry)};
  };
  auto add_path = [&](auto path, auto total) {
    auto [rest, columns, factor] = lg::for_loop(0, looped, descend, std::tuple{path, iota(size), 1.0});
    std::array<std::array<lg::Expr<double>, Unrolled>, Unrolled> entries;
    std::array<std::size_t, Unrolled> all{};
    for (std::size_t j = 0; j < Unrolled; ++j) {
      all[j] = j;
      for (std::size_t i = 0; i < Unrolled; ++i) entries[i][j] = a[looped + i][columns[looped + j]];
    }
    return total + factor * expand(entries, all);
  };
  auto paths = lg::for_loop(0, looped, [&](auto row, auto count) { return count * (size - row); }, 1);
  return lg::for_loop(0, paths, add_path, 0.0);
};

}  // namespace gradbench::det
