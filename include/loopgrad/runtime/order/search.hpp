// Binary search in a sorted table.
#pragma once

#include <loopgrad/data/errors.hpp>
#include <loopgrad/runtime/order/sort.hpp>

namespace loopgrad::detail::order {

/// The position of the first element that precedes the one before it, or 0.
template <class T>
constexpr std::int64_t first_descent(std::int64_t count, const T* table) {
  for (std::int64_t i = 1; i < count; ++i)
    if (order::precedes(table[i], table[i - 1])) return i;
  return 0;
}

constexpr void check_sorted(std::int64_t descent, const Site& site) {
  if (descent != 0) [[unlikely]]
    raise<DomainError>(site, "the table is not sorted: element {} is below element {}", descent, descent - 1);
}

/// How many leading elements satisfy `is_before`. It has no branch to mispredict.
template <class T, class IsBefore>
constexpr std::int64_t count_leading(std::int64_t count, const T* table, IsBefore is_before) {
  if (count == 0) return 0;
  std::int64_t first = 0;
  for (; count > 1; count -= count / 2) first += (count / 2) & -std::int64_t{is_before(table[first + (count / 2) - 1])};
  return first + std::int64_t{is_before(table[first])};
}

/// The ends of the segment that gives a point its value and slope. They are the same outside the table.
struct Segment {
  std::int64_t from;
  std::int64_t to;
};

/// The table is not empty.
template <class T>
constexpr Segment segment_of(std::int64_t count, const T* table, T x) {
  const std::int64_t last = count - 1;
  if (__builtin_isnan(x)) return {0, last};
  const std::int64_t reached = order::count_leading(count, table, [x](T knot) { return knot <= x; });
  if (reached < count) return {reached == 0 ? 0 : reached - 1, reached};
  // The last knot has the last segment's slope, and is its start so that the value there is exact.
  return {last, last > 0 && x == table[last] && table[last - 1] < x ? last - 1 : last};
}

}  // namespace loopgrad::detail::order
