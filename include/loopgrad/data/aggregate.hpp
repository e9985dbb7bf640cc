#pragma once

#include <cstddef>
#include <loopgrad/config.hpp>

namespace loopgrad::detail {

inline constexpr std::size_t max_aggregate_members = 16;

/// Calls `visit` with every member. C++20 has no pack of structured bindings, so each count is written out.
template <std::size_t Count, class Aggregate, class Visit>
constexpr decltype(auto) unpack_aggregate(Aggregate& aggregate, Visit& visit) {
  if constexpr (Count == 1) {
    auto& [a] = aggregate;
    return visit(a);
  } else if constexpr (Count == 2) {
    auto& [a, b] = aggregate;
    return visit(a, b);
  } else if constexpr (Count == 3) {
    auto& [a, b, c] = aggregate;
    return visit(a, b, c);
  } else if constexpr (Count == 4) {
    auto& [a, b, c, d] = aggregate;
    return visit(a, b, c, d);
  } else if constexpr (Count == 5) {
    auto& [a, b, c, d, e] = aggregate;
    return visit(a, b, c, d, e);
  } else if constexpr (Count == 6) {
    auto& [a, b, c, d, e, f] = aggregate;
    return visit(a, b, c, d, e, f);
  } else if constexpr (Count == 7) {
    auto& [a, b, c, d, e, f, g] = aggregate;
    return visit(a, b, c, d, e, f, g);
  } else if constexpr (Count == 8) {
    auto& [a, b, c, d, e, f, g, h] = aggregate;
    return visit(a, b, c, d, e, f, g, h);
  } else if constexpr (Count == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i);
  } else if constexpr (Count == 10) {
    auto& [a, b, c, d, e, f, g, h, i, j] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j);
  } else if constexpr (Count == 11) {
    auto& [a, b, c, d, e, f, g, h, i, j, k] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k);
  } else if constexpr (Count == 12) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l);
  } else if constexpr (Count == 13) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m);
  } else if constexpr (Count == 14) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
  } else if constexpr (Count == 15) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
  }
}

}  // namespace loopgrad::detail
