// Results of any type in one form, so that implementations can be compared.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <tuple>
#include <type_traits>
#include <vector>

namespace bench {

using Part = std::vector<double>;

/// One part a scalar or array, in order. A sparse gradient is two parts: its indices, then its rows.
using Answer = std::vector<Part>;

template <class Result>
void append_parts(Answer& answer, const Result& result) {
  if constexpr (std::is_arithmetic_v<Result>) {
    answer.push_back({static_cast<double>(result)});
  } else if constexpr (requires { result.indices(); }) {
    append_parts(answer, result.indices());
    append_parts(answer, result.values());
  } else if constexpr (requires { result.begin(); }) {
    answer.emplace_back(result.begin(), result.end());
  } else {
    std::apply([&](const auto&... members) { (append_parts(answer, members), ...); }, result);
  }
}

/// The largest difference over the largest magnitude. It is infinite if the sizes differ or a number is not finite.
inline double relative_difference(const Part& a, const Part& b) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (a.size() != b.size()) return infinity;
  double difference = 0;
  double magnitude = std::numeric_limits<double>::min();
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (!std::isfinite(a[k]) || !std::isfinite(b[k])) return infinity;
    difference = std::max(difference, std::abs(a[k] - b[k]));
    magnitude = std::max({magnitude, std::abs(a[k]), std::abs(b[k])});
  }
  return difference / magnitude;
}

}  // namespace bench
