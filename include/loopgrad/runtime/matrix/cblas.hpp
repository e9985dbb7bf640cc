// Hands large matrix products and triangular solves to CBLAS, when the build has it.
#pragma once

#include <climits>
#include <concepts>
#include <cstdint>
#include <loopgrad/runtime/matrix/tile.hpp>
#include <loopgrad/runtime/simd/batch.hpp>

#ifdef LOOPGRAD_USE_CBLAS
// OpenBLAS declares C99 complex types, and pkg-config does not make it a system header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"
#include <cblas.h>
#pragma GCC diagnostic pop

namespace loopgrad::detail::matrix {

/// How CBLAS describes an operand; `leading` is 0 for one that it cannot describe.
struct CblasLayout {
  CBLAS_TRANSPOSE transpose;
  int leading;
};

template <simd::Real T>
CblasLayout cblas_layout(std::int64_t rows, std::int64_t columns, Strided<T> x) {
  if (x.column_stride == 1 && x.row_stride >= columns && x.row_stride <= INT_MAX)
    return {CblasNoTrans, static_cast<int>(x.row_stride)};
  if (x.row_stride == 1 && x.column_stride >= rows && x.column_stride <= INT_MAX)
    return {CblasTrans, static_cast<int>(x.column_stride)};
  return {CblasNoTrans, 0};
}

/// False, having done nothing, for a product that is small, thin, or beyond what CBLAS can describe.
template <simd::Real T>
bool multiply_with_cblas(std::int64_t m, std::int64_t n, std::int64_t k, Strided<T> a, Strided<T> b, T* c,
                         std::int64_t c_stride, Update update) {
  // CBLAS packs both operands on every call, which only many operations an element repay.
  // It chooses its instructions at run time, so it wins much sooner over a build for a baseline processor.
  constexpr std::int64_t least_extent = simd::has_fma ? 64 : 8;
  constexpr std::int64_t least_operations = std::int64_t{1} << (simd::has_fma ? 24 : 13);
  if (smaller(m, smaller(n, k)) < least_extent || m > INT_MAX || c_stride > INT_MAX || k > INT_MAX ||
      m * n < least_operations / k)
    return false;
  const CblasLayout left = cblas_layout(m, k, a);
  const CblasLayout right = cblas_layout(k, n, b);
  if (left.leading == 0 || right.leading == 0) return false;
  const auto call = [&](auto gemm) {
    gemm(CblasRowMajor, left.transpose, right.transpose, static_cast<int>(m), static_cast<int>(n), static_cast<int>(k),
         update == Update::subtract ? T{-1} : T{1}, a.data, left.leading, b.data, right.leading,
         update == Update::assign ? T{0} : T{1}, c, static_cast<int>(c_stride));
  };
  if constexpr (std::same_as<T, float>)
    call(cblas_sgemm);
  else
    call(cblas_dgemm);
  return true;
}

/// Replaces b (n × columns) with a⁻¹ · b. False, having done nothing, for what CBLAS cannot describe.
template <simd::Real T>
bool substitute_with_cblas(std::int64_t n, std::int64_t columns, Strided<T> a, bool lower, bool unit_diagonal, T* b,
                           std::int64_t stride) {
  const CblasLayout layout = cblas_layout(n, n, a);
  if (layout.leading == 0 || stride > INT_MAX) return false;
  const auto call = [&](auto trsm) {
    trsm(CblasRowMajor, CblasLeft, lower == (layout.transpose == CblasNoTrans) ? CblasLower : CblasUpper,
         layout.transpose, unit_diagonal ? CblasUnit : CblasNonUnit, static_cast<int>(n), static_cast<int>(columns),
         T{1}, a.data, layout.leading, b, static_cast<int>(stride));
  };
  if constexpr (std::same_as<T, float>)
    call(cblas_strsm);
  else
    call(cblas_dtrsm);
  return true;
}

}  // namespace loopgrad::detail::matrix
#endif
