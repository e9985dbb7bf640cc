// One register of floats or doubles. Without xsimd a batch is one scalar, so kernels are written once.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/config.hpp>
#include <loopgrad/runtime/strict_math.hpp>
#include <type_traits>
#include <utility>

// g++ 12 warns inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#if defined(__AVX512F__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#if LOOPGRAD_HAS_XSIMD
#include <xsimd/xsimd.hpp>
#endif

namespace loopgrad::detail::simd {

template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int register_count = 32;
#else
inline constexpr int register_count = 16;
#endif

inline constexpr bool has_fma = LOOPGRAD_HAS_FMA;

/// a * b + c: rounded once at run time where `has_fma`, and twice otherwise.
template <Arithmetic T>
[[gnu::always_inline]] constexpr T fma(T a, T b, T c) {
  if constexpr (has_fma && Real<T>) {
    if (!__builtin_is_constant_evaluated()) {
      if constexpr (std::same_as<T, float>)
        return __builtin_fmaf(a, b, c);
      else
        return __builtin_fma(a, b, c);
    }
  }
  return a * b + c;
}

template <Arithmetic T>
[[gnu::always_inline]] constexpr T select(bool mask, T a, T b) {
  return mask ? a : b;
}

template <Arithmetic T>
[[gnu::always_inline]] constexpr bool not_equal(T a, T b) {
  return a != b;
}

template <Real T>
[[gnu::always_inline]] constexpr T sum_lanes(T x) {
  return x;
}

[[gnu::always_inline]] constexpr bool any(bool mask) { return mask; }
[[gnu::always_inline]] constexpr bool all(bool mask) { return mask; }
[[gnu::always_inline]] constexpr bool both(bool a, bool b) { return a && b; }
[[gnu::always_inline]] constexpr bool either(bool a, bool b) { return a || b; }
[[gnu::always_inline]] constexpr bool negate(bool mask) { return !mask; }

#if LOOPGRAD_HAS_XSIMD

#ifdef __aarch64__
using Architecture = xsimd::neon64;
#else
using Architecture = xsimd::default_arch;
#endif

template <Real T>
using Batch = xsimd::batch<T, Architecture>;

template <Real T>
using Mask = xsimd::batch_bool<T, Architecture>;

#if defined(__AVX512F__)
inline constexpr int register_bytes = 64;
#elif defined(__AVX__)
inline constexpr int register_bytes = 32;
#else
inline constexpr int register_bytes = 16;
#endif

template <Real T>
inline constexpr int width = register_bytes / static_cast<int>(sizeof(T));

template <Real T>
[[gnu::always_inline]] inline Batch<T> load(const T* from) {
  static_assert(Batch<T>::size == width<T>, "loopgrad: xsimd's default architecture must be the compiler's widest");
  return Batch<T>::load_unaligned(from);
}

/// g++ 12 makes one instruction of this, but four of `__builtin_convertvector`.
template <class Doubles, class Floats, std::size_t... Lanes>
[[gnu::always_inline]] inline Doubles widened(Floats floats, std::index_sequence<Lanes...> /*lanes*/) {
  return Doubles{static_cast<double>(floats[Lanes])...};
}

/// A batch of `T` from elements of the other real type.
template <Real T, Real From>
[[gnu::always_inline]] inline Batch<T> load_as(const From* from) {
  using Source [[gnu::vector_size(width<T> * sizeof(From))]] = From;
  using Converted [[gnu::vector_size(register_bytes)]] = T;
  Source source;
  __builtin_memcpy(&source, from, sizeof(source));
  if constexpr (sizeof(From) < sizeof(T))
    return __builtin_bit_cast(Batch<T>, simd::widened<Converted>(source, std::make_index_sequence<width<T>>{}));
  else
    return __builtin_bit_cast(Batch<T>, __builtin_convertvector(source, Converted));
}

template <Real T>
[[gnu::always_inline]] inline void store(T* to, Batch<T> x) {
  x.store_unaligned(to);
}

template <Real T>
[[gnu::always_inline]] inline Batch<T> splat(T x) {
  return Batch<T>(x);
}

template <Real T>
[[gnu::always_inline]] inline Mask<T> splat_mask(bool value) {
  return splat(static_cast<T>(value)) > splat(T{0});
}

template <Real T>
inline constexpr T lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/// True in lanes [0, n), for 0 <= n <= width.
template <Real T>
[[gnu::always_inline]] inline Mask<T> first_lanes(int n) {
#ifdef __AVX512F__
  return Mask<T>(static_cast<typename Mask<T>::register_type>((1U << n) - 1U));
#else
  return load(lane_numbers<T>) < splat(static_cast<T>(n));
#endif
}

template <Real T>
[[gnu::always_inline]] inline Batch<T> select(Mask<T> mask, Batch<T> a, Batch<T> b) {
  return xsimd::select(mask, a, b);
}

template <Real T>
[[gnu::always_inline]] inline bool any(Mask<T> mask) {
  return xsimd::any(mask);
}

template <Real T>
[[gnu::always_inline]] inline bool all(Mask<T> mask) {
  return xsimd::all(mask);
}

template <Real T>
[[gnu::always_inline]] inline Mask<T> both(Mask<T> a, Mask<T> b) {
  return a & b;
}

template <Real T>
[[gnu::always_inline]] inline Mask<T> either(Mask<T> a, Mask<T> b) {
  return a | b;
}

template <Real T>
[[gnu::always_inline]] inline Mask<T> negate(Mask<T> mask) {
  return ~mask;
}

/// Use this, never `a != b`: with xsimd 8.1 on AVX and AVX-512 the operator is false for NaN.
template <Real T>
[[gnu::always_inline]] inline Mask<T> not_equal(Batch<T> a, Batch<T> b) {
  return ~(a == b);
}

// xsimd 8.1 does not fuse on every architecture that can, and the elementary functions rely on one rounding.
template <Real T>
[[gnu::always_inline]] inline Batch<T> fma(Batch<T> a, Batch<T> b, Batch<T> c) {
#if defined(__AVX512F__)
  if constexpr (std::same_as<T, float>)
    return _mm512_fmadd_ps(a, b, c);
  else
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__FMA__)
  if constexpr (std::same_as<T, float>)
    return _mm256_fmadd_ps(a, b, c);
  else
    return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (std::same_as<T, float>)
    return vfmaq_f32(c, a, b);
  else
    return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

/// Reads only the first n elements; the other lanes hold `fill`.
template <Real T>
[[gnu::always_inline]] inline Batch<T> load_first(const T* from, int n, T fill) {
#if defined(__AVX512F__)
  if constexpr (std::same_as<T, float>)
    return _mm512_mask_loadu_ps(splat(fill), first_lanes<T>(n).data, from);
  else
    return _mm512_mask_loadu_pd(splat(fill), first_lanes<T>(n).data, from);
#elif defined(__AVX__)
  const Mask<T> mask = first_lanes<T>(n);
  if constexpr (std::same_as<T, float>)
    return simd::select(mask, Batch<T>(_mm256_maskload_ps(from, _mm256_castps_si256(mask.data))), splat(fill));
  else
    return simd::select(mask, Batch<T>(_mm256_maskload_pd(from, _mm256_castpd_si256(mask.data))), splat(fill));
#else
  Batch<T> result = splat(fill);
#pragma GCC unroll 4
  for (int lane = 0; lane < width<T>; ++lane)
    if (lane < n) result.data[lane] = from[lane];
  return result;
#endif
}

/// A mask of the first n of some bools.
template <Real T>
[[gnu::always_inline]] inline Mask<T> load_mask(const bool* from, int n) {
  using Word = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  using Words [[gnu::vector_size(register_bytes)]] = Word;
  Word bits = 0;
  Words lane_bits{};
#pragma GCC unroll 16
  for (int lane = 0; lane < width<T>; ++lane) {
    bits |= lane < n ? static_cast<Word>(from[lane]) << lane : 0;
    lane_bits[lane] = Word{1} << lane;
  }
  const Words ones = ((lane_bits & bits) != 0) & __builtin_bit_cast(Word, T{1});
  return __builtin_bit_cast(Batch<T>, ones) > splat(T{0});
}

/// Writes only the first n elements.
template <Real T>
[[gnu::always_inline]] inline void store_first(T* to, Batch<T> x, int n) {
#if defined(__AVX512F__)
  if constexpr (std::same_as<T, float>)
    _mm512_mask_storeu_ps(to, first_lanes<T>(n).data, x);
  else
    _mm512_mask_storeu_pd(to, first_lanes<T>(n).data, x);
#elif defined(__AVX__)
  if constexpr (std::same_as<T, float>)
    _mm256_maskstore_ps(to, _mm256_castps_si256(first_lanes<T>(n).data), x);
  else
    _mm256_maskstore_pd(to, _mm256_castpd_si256(first_lanes<T>(n).data), x);
#else
#pragma GCC unroll 4
  for (int lane = 0; lane < width<T>; ++lane)
    if (lane < n) to[lane] = x.data[lane];
#endif
}

template <Real T>
[[gnu::always_inline]] inline T sum_lanes(Batch<T> x) {
#if defined(__AVX512F__)
  // xsimd uses horizontal additions, which are slow.
  if constexpr (std::same_as<T, float>)
    return _mm512_reduce_add_ps(x);
  else
    return _mm512_reduce_add_pd(x);
#elif XSIMD_VERSION_MAJOR >= 9
  return xsimd::reduce_add(x);
#else
  return xsimd::hadd(x);
#endif
}

#else

template <Real T>
using Batch = T;

template <Real T>
using Mask = bool;

template <Real T>
inline constexpr int width = 1;

template <Real T>
[[gnu::always_inline]] constexpr T load(const T* from) {
  return *from;
}

template <Real T, Real From>
[[gnu::always_inline]] constexpr T load_as(const From* from) {
  return static_cast<T>(*from);
}

template <Real T>
[[gnu::always_inline]] constexpr void store(T* to, T x) {
  *to = x;
}

template <Real T>
[[gnu::always_inline]] constexpr T splat(T x) {
  return x;
}

template <Real T>
[[gnu::always_inline]] constexpr bool splat_mask(bool value) {
  return value;
}

template <Real T>
[[gnu::always_inline]] constexpr bool first_lanes(int n) {
  return n > 0;
}

template <Real T>
[[gnu::always_inline]] constexpr T load_first(const T* from, int n, T fill) {
  return n > 0 ? *from : fill;
}

template <Real T>
[[gnu::always_inline]] constexpr bool load_mask(const bool* from, int n) {
  return n > 0 && *from;
}

template <Real T>
[[gnu::always_inline]] constexpr void store_first(T* to, T x, int n) {
  if (n > 0) *to = x;
}

#endif

/// A few whole batches, which are best unrolled. g++ would call memcpy or memset, which costs a loop its vector
/// registers.
template <class T, std::int64_t Count>
inline constexpr bool is_short_run = false;
template <Real T, std::int64_t Count>
inline constexpr bool is_short_run<T, Count> =
    width<T> > 1 && Count > 0 && Count % width<T> == 0 && Count / width<T> <= 16;

}  // namespace loopgrad::detail::simd

#pragma GCC diagnostic pop
