// Groups a pattern's columns, and its longest rows, so that one product with the matrix gives all of a group's entries.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <loopgrad/sparsity/pattern.hpp>
#include <numeric>
#include <vector>

namespace loopgrad::detail::sparsity {

/// One product, and the entries that are read from it.
template <class Index>
struct Colour {
  struct Reading {
    Index entry;
    Index position;
  };

  std::vector<Index> seeds;  // where the seed is 1
  std::vector<Reading> readings;
};

template <class Index>
struct Colouring {
  std::vector<Colour<Index>> of_columns;
  std::vector<Colour<Index>> of_rows;  // products from the left

  [[nodiscard]] Int size() const { return static_cast<Int>(of_columns.size() + of_rows.size()); }
};

/// The least colour for each row of `lines`, in order, that no earlier row with one of its columns has; -1 for an empty
/// one. A word holds 64 colours for each column, so the work is the entries times the colours over 64.
template <class Index>
std::vector<Index> greedy_colours(const Pattern<Index>& lines) {
  constexpr int word_bits = 64;
  std::vector<Index> colours(static_cast<std::size_t>(lines.rows()), -1);
  std::vector<Index> waiting(colours.size());
  std::iota(waiting.begin(), waiting.end(), Index{0});
  std::erase_if(waiting, [&](Index line) { return lines.length(line) == 0; });
  for (Index first = 0; !waiting.empty(); first += word_bits) {
    std::vector<Late<Index, std::uint64_t>> used(static_cast<std::size_t>(lines.columns));
    for (const Index line : waiting) {
      std::uint64_t taken = 0;
      for (const Index crossing : lines.row(line)) {
        taken |= used[crossing];
        if (taken == UINT64_MAX) break;
      }
      const int free = std::countr_one(taken);
      if (free == word_bits) continue;
      colours[line] = first + free;
      for (const Index crossing : lines.row(line)) used[crossing] |= std::uint64_t{1} << free;
    }
    std::erase_if(waiting, [&](Index line) { return colours[line] >= 0; });
  }
  return colours;
}

/// Rows longer than this are better taken from the left. The others need a colour for each entry of their longest, and
/// these one for each of them that a column meets, at `price` times the cost.
template <class Index>
Int longest_short_row(const Pattern<Index>& pattern, Int price) {
  std::vector<Index> order(static_cast<std::size_t>(pattern.rows()));
  std::iota(order.begin(), order.end(), Index{0});
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return pattern.length(a) > pattern.length(b); });
  std::vector<Index> crossings(static_cast<std::size_t>(pattern.columns));
  Int most_crossings = 0;
  Int best_length = 0;
  Int best_cost = INT64_MAX;
  Int previous = -1;
  for (const Index row : order) {
    const Int length = pattern.length(row);
    if (const Int cost = length + (price * most_crossings); length != previous && cost < best_cost) {
      best_cost = cost;
      best_length = length;
    }
    previous = length;
    for (const Index column : pattern.row(row)) most_crossings = std::max<Int>(most_crossings, ++crossings[column]);
  }
  return price * most_crossings < best_cost ? 0 : best_length;
}

template <class Index>
std::vector<Colour<Index>> grouped(const std::vector<Index>& colours) {
  std::vector<Colour<Index>> groups;
  for (Index line = 0; const Index colour : colours) {
    if (colour >= static_cast<Index>(groups.size())) groups.resize(static_cast<std::size_t>(colour) + 1);
    if (colour >= 0) groups[colour].seeds.push_back(line);
    ++line;
  }
  return groups;
}

/// In a symmetric matrix a product from the left is one from the right, and a long row gives its column too.
template <class Index>
Colouring<Index> split_colouring(const Pattern<Index>& pattern, bool is_symmetric, Int longest) {
  const auto is_long = [&](Int row) { return pattern.length(row) > longest; };
  const auto is_by_column = [&](Int row, Int column) { return !is_long(row) && !(is_symmetric && is_long(column)); };

  Pattern<Index> long_rows{pattern.columns};
  for (Int row = 0; row < pattern.rows(); ++row) {
    if (is_long(row))
      long_rows.indices.insert(long_rows.indices.end(), pattern.row(row).begin(), pattern.row(row).end());
    long_rows.end_row();
  }
  const std::vector<Index> row_colours = greedy_colours(long_rows);
  const std::vector<Index> column_colours = greedy_colours(pattern.transposed(is_by_column));

  Colouring<Index> colouring{grouped(column_colours), grouped(row_colours)};
  Index entry = 0;
  for (Index row = 0; row < pattern.rows(); ++row)
    for (const Index column : pattern.row(row)) {
      if (is_long(row))
        colouring.of_rows[row_colours[row]].readings.push_back({entry, column});
      else if (is_by_column(row, column))
        colouring.of_columns[column_colours[column]].readings.push_back({entry, row});
      else
        colouring.of_rows[row_colours[column]].readings.push_back({entry, row});
      ++entry;
    }
  return colouring;
}

/// It has no more colours than the matrix has columns.
template <class Index>
Colouring<Index> colouring_of(const Pattern<Index>& pattern, bool is_symmetric) {
  Colouring<Index> split = split_colouring(pattern, is_symmetric, longest_short_row(pattern, is_symmetric ? 1 : 2));
  if (split.size() <= pattern.columns) return split;
  return split_colouring(pattern, is_symmetric, pattern.columns);
}

}  // namespace loopgrad::detail::sparsity
