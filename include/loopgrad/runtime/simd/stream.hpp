// Copies into a tensor that is far larger than the cache, such as the stack of a grid, without reading it first.
#pragma once

#include <bit>
#include <cstdint>
#include <loopgrad/runtime/simd/batch.hpp>
#include <loopgrad/runtime/simd/walk.hpp>

namespace loopgrad::detail {

#if LOOPGRAD_HAS_XSIMD && defined(__SSE2__)

inline constexpr Int shortest_stream = 8192;

template <simd::Real T>
[[gnu::noinline]] void stream(const T* from, Int count, T* to) {
  constexpr Int step = sizeof(__m128i) / sizeof(T);
  Int i = 0;
  for (; std::bit_cast<std::uintptr_t>(to + i) % sizeof(__m128i) != 0; ++i) to[i] = from[i];
  for (; i + step <= count; i += step)
    _mm_stream_si128(std::bit_cast<__m128i*>(to + i), _mm_loadu_si128(std::bit_cast<const __m128i*>(from + i)));
  for (; i < count; ++i) to[i] = from[i];
  _mm_sfence();
}

/// Does a plain copy of a long line that starts far into its target, and returns true; or returns false.
template <class Length, simd::Real T, class From>
  requires(std::is_convertible_v<From, const T*> && (fixed_value<Length> < 0 || fixed_value<Length> >= shortest_stream))
LOOPGRAD_INLINE constexpr bool try_special_copy(Axes<Length> line, Walk<T*, Axes<Fixed<1>>> to,
                                                Walk<From, Axes<Fixed<1>>> from) {
  constexpr Int cached = (Int{8} << 20) / sizeof(T);
  if (__builtin_is_constant_evaluated() || line.first < shortest_stream || to.offset < cached) return false;
  detail::stream<T>(from.base + from.offset, line.first, to.base + to.offset);
  return true;
}

#endif

}  // namespace loopgrad::detail
