// A stable sort that tells where each value came from, and needs no memory of its own.
#pragma once

#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail::order {

/// Ascending order, with NaN last.
template <class T>
constexpr bool precedes(T a, T b) {
  if constexpr (std::is_floating_point_v<T>)
    return !(a >= b) && !__builtin_isnan(a);
  else
    return a < b;
}

/// Values, and the position that each had.
template <class T>
struct Line {
  T* values;
  std::int64_t* origins;
};

template <class T>
constexpr void sort_by_insertion(Line<T> line, std::int64_t begin, std::int64_t end) {
  for (std::int64_t i = begin; i < end; ++i) {
    const T value = line.values[i];
    std::int64_t j = i;
    for (; j > begin && order::precedes(value, line.values[j - 1]); --j) {
      line.values[j] = line.values[j - 1];
      line.origins[j] = line.origins[j - 1];
    }
    line.values[j] = value;
    line.origins[j] = i;
  }
}

template <class T>
constexpr void merge_runs(Line<T> from, Line<T> to, std::int64_t begin, std::int64_t middle, std::int64_t end) {
  std::int64_t left = begin;
  std::int64_t right = middle;
  std::int64_t next = begin;
  const auto move = [&](std::int64_t source) {
    to.values[next] = from.values[source];
    to.origins[next++] = from.origins[source];
  };
  while (left < middle && right < end) {
    // Arithmetic in place of a branch, which would be mispredicted half the time.
    const std::int64_t is_right = order::precedes(from.values[right], from.values[left]) ? 1 : 0;
    move(left + ((right - left) & -is_right));
    right += is_right;
    left += 1 - is_right;
  }
  while (left < middle) move(left++);
  while (right < end) move(right++);
}

/// Sorts `line`. The origins of `spare` become the inverse of those of `line`: where each value went.
template <class T>
constexpr void sort_line(std::int64_t count, Line<T> line, Line<T> spare) {
  constexpr std::int64_t first_run = 8;
  const auto within = [&](std::int64_t position) { return position < count ? position : count; };
  for (std::int64_t begin = 0; begin < count; begin += first_run)
    order::sort_by_insertion(line, begin, within(begin + first_run));
  Line<T> from = line;
  Line<T> to = spare;
  for (std::int64_t run = first_run; run < count; run *= 2) {
    for (std::int64_t begin = 0; begin < count; begin += 2 * run)
      order::merge_runs(from, to, begin, within(begin + run), within(begin + (2 * run)));
    std::swap(from, to);
  }
  if (from.values != line.values) {
    copy_elements(from.values, count, line.values);
    copy_elements(from.origins, count, line.origins);
  }
  for (std::int64_t i = 0; i < count; ++i) spare.origins[line.origins[i]] = i;
}

}  // namespace loopgrad::detail::order
