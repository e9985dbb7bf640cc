// Hands large factorisations to the LAPACK in OpenBLAS, when the build has it. LAPACK's columns are our rows. Without
// it, `takes` is false and the other functions are empty.
#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/runtime/matrix/cblas.hpp>
#include <type_traits>

namespace loopgrad::detail::lapack {

// The extents from which LAPACK is the faster. The built-in LU and Cholesky gain from registers as wide as LAPACK's.
inline constexpr std::int64_t least_for_elimination = simd::has_fma ? 384 : 48;
inline constexpr std::int64_t least_for_qr = 48;
inline constexpr std::int64_t least_for_eigh = 32;
inline constexpr std::int64_t least_for_svd = 16;

/// Whether a matrix is large enough, and its workspace can be counted in an `int`.
constexpr bool takes(std::int64_t least, std::int64_t rows, std::int64_t columns) {
  return LOOPGRAD_HAS_CBLAS != 0 && !std::is_constant_evaluated() && rows >= least && columns >= least &&
         rows <= INT_MAX / 8 / columns;
}

#ifdef LOOPGRAD_USE_CBLAS

// Other libraries declare these routines with other types, so they have C++ names here. A `char` has a hidden length.
#define LOOPGRAD_TEXT(text) #text
#define LOOPGRAD_LABEL(prefix, name) __asm__(LOOPGRAD_TEXT(prefix) #name "_")
#define LOOPGRAD_ROUTINE(name, ...)                                      \
  namespace in_float {                                                   \
  using T = float;                                                       \
  void name(__VA_ARGS__) LOOPGRAD_LABEL(__USER_LABEL_PREFIX__, s##name); \
  }                                                                      \
  namespace in_double {                                                  \
  using T = double;                                                      \
  void name(__VA_ARGS__) LOOPGRAD_LABEL(__USER_LABEL_PREFIX__, d##name); \
  }                                                                      \
  using in_float::name;                                                  \
  using in_double::name

/// Fortran takes each number by its address.
using Count = const int&;

LOOPGRAD_ROUTINE(getrf, Count m, Count n, T* a, Count stride, void* pivots, int& info);
LOOPGRAD_ROUTINE(potrf, const char* triangle, Count n, T* a, Count stride, int& info, std::size_t);
LOOPGRAD_ROUTINE(geqrf, Count m, Count n, T* a, Count stride, T* scales, T* work, Count size, int& info);
LOOPGRAD_ROUTINE(orgqr, Count m, Count n, Count k, T* a, Count stride, const T* scales, T* work, Count size, int& info);
LOOPGRAD_ROUTINE(syevd, const char* job, const char* triangle, Count n, T* a, Count stride, T* values, T* work,
                 Count size, int* integers, Count integer_count, int& info, std::size_t, std::size_t);
LOOPGRAD_ROUTINE(gesdd, const char* job, Count m, Count n, T* a, Count stride, T* values, T* u, Count u_stride, T* vt,
                 Count vt_stride, T* work, Count size, int* integers, int& info, std::size_t);

#undef LOOPGRAD_ROUTINE
#undef LOOPGRAD_LABEL
#undef LOOPGRAD_TEXT

constexpr int narrow(std::int64_t extent) { return static_cast<int>(extent); }

/// Calls `routine(work, size, info)` to ask how much workspace it wants, and again with that. True if it succeeded.
template <simd::Real T, class Routine>
bool with_workspace(Routine routine) {
  T wanted = 0;
  int info = 0;
  routine(&wanted, -1, info);
  // A float may have rounded the size down.
  const int size = static_cast<int>(static_cast<double>(wanted) * (1 + 0x1p-20)) + 1;
  Buffer<T> work;
  routine(work.reserve(size), size, info);
  return info == 0;
}

/// Returns the first column with no pivot, or n.
template <simd::Real T>
std::int64_t factor_lu(std::int64_t n, T* columns, std::int64_t* pivots) {
  int info = 0;
  getrf(narrow(n), narrow(n), columns, narrow(n), pivots, info);
  // They came as `int`, and count from 1.
  for (std::int64_t i = n - 1; i >= 0; --i) {
    int pivot = 0;
    __builtin_memcpy(&pivot, reinterpret_cast<const char*>(pivots) + (i * std::int64_t{sizeof(int)}), sizeof(int));
    pivots[i] = pivot - 1;
  }
  return info == 0 ? n : info - 1;
}

/// Leaves the transpose of the factor on and above the diagonal. Returns the first pivot that is not above 0, or n.
template <simd::Real T>
std::int64_t factor_cholesky(std::int64_t n, T* a) {
  int info = 0;
  potrf("L", narrow(n), a, narrow(n), info, 1);
  return info == 0 ? n : info - 1;
}

template <simd::Real T>
void find_reflections(std::int64_t m, std::int64_t n, T* columns, T* scales) {
  with_workspace<T>(
      [&](T* work, int size, int& info) { geqrf(narrow(m), narrow(n), columns, narrow(m), scales, work, size, info); });
}

template <simd::Real T>
void multiply_reflections(std::int64_t m, std::int64_t k, T* columns, const T* scales) {
  with_workspace<T>([&](T* work, int size, int& info) {
    orgqr(narrow(m), narrow(k), narrow(k), columns, narrow(m), scales, work, size, info);
  });
}

/// The rows of a become its eigenvectors. True if that converged.
template <simd::Real T>
bool diagonalise(std::int64_t n, T* a, T* values) {
  const int count = narrow(3 + (5 * n));
  Buffer<int> integers;
  return with_workspace<T>([&](T* work, int size, int& info) {
    syevd("V", "L", narrow(n), a, narrow(n), values, work, size, integers.reserve(count), count, info, 1, 1);
  });
}

/// Destroys a (m × n). True if it converged.
template <simd::Real T>
bool find_singular_values(std::int64_t m, std::int64_t n, T* a, T* u, T* values, T* vt) {
  const std::int64_t k = matrix::smaller(m, n);
  Buffer<int> integers;
  return with_workspace<T>([&](T* work, int size, int& info) {
    gesdd("S", narrow(n), narrow(m), a, narrow(n), values, vt, narrow(n), u, narrow(k), work, size,
          integers.reserve(8 * k), info, 1);
  });
}

#else

constexpr std::int64_t factor_lu(auto... /*unused*/) { return 0; }
constexpr std::int64_t factor_cholesky(auto... /*unused*/) { return 0; }
constexpr void find_reflections(auto... /*unused*/) {}
constexpr void multiply_reflections(auto... /*unused*/) {}
constexpr bool diagonalise(auto... /*unused*/) { return false; }
constexpr bool find_singular_values(auto... /*unused*/) { return false; }

#endif

}  // namespace loopgrad::detail::lapack
