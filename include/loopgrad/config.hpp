// What every header needs first: the language, the optional features, and a namespace for this kind of build.
#pragma once

// A missing file stops the compiler, where #error would be followed by thousands of others.
#if __cplusplus <= 201703L
#include "loopgrad: this library needs C++20; compile with -std=c++20 or later"
#endif

// Other architectures run the portable path: some have no batch of doubles, and none is tested.
#if !defined(LOOPGRAD_NO_XSIMD) && (defined(__SSE2__) || defined(__aarch64__)) && \
    __has_include(<xsimd/config/xsimd_config.hpp>)
#include <xsimd/config/xsimd_config.hpp>
#define LOOPGRAD_XSIMD_VERSION XSIMD_VERSION_MAJOR
#else
#define LOOPGRAD_XSIMD_VERSION 0
#endif

#if LOOPGRAD_XSIMD_VERSION >= 8
#define LOOPGRAD_HAS_XSIMD 1
#else
#define LOOPGRAD_HAS_XSIMD 0
#endif

#if defined(__FMA__) || defined(__AVX512F__) || defined(__ARM_FEATURE_FMA)
#define LOOPGRAD_HAS_FMA 1
#else
#define LOOPGRAD_HAS_FMA 0
#endif

#ifdef LOOPGRAD_USE_CBLAS
#define LOOPGRAD_HAS_CBLAS 1
#else
#define LOOPGRAD_HAS_CBLAS 0
#endif

#ifdef _OPENMP
#define LOOPGRAD_HAS_OPENMP 1
#else
#define LOOPGRAD_HAS_OPENMP 0
#endif

#if defined(__AVX512F__)
#define LOOPGRAD_REGISTERS z
#elif defined(__AVX2__)
#define LOOPGRAD_REGISTERS y2
#elif defined(__AVX__)
#define LOOPGRAD_REGISTERS y
#else
#define LOOPGRAD_REGISTERS x
#endif

#define LOOPGRAD_PASTE(a, b, c, d, e) a##b##c##d##e
#define LOOPGRAD_JOIN(a, b, c, d, e) LOOPGRAD_PASTE(a, b, c, d, e)

/// Such as `z1101`. It is short, because it stands in every symbol and in every line of g++'s errors.
#define LOOPGRAD_BUILD \
  LOOPGRAD_JOIN(LOOPGRAD_REGISTERS, LOOPGRAD_HAS_FMA, LOOPGRAD_HAS_XSIMD, LOOPGRAD_HAS_CBLAS, LOOPGRAD_HAS_OPENMP)

namespace loopgrad {

/// What tensors, slices and errors are made of. It is the same in every build, so that files can exchange them.
namespace detail_data {}

/// A linker keeps one copy of each inline function, so kernels of different builds must not share a name. Every later
/// `namespace loopgrad::detail` reopens this one.
inline namespace LOOPGRAD_BUILD {
namespace detail {
using namespace detail_data;

// These hide the operators of traced values, which a compiler would try on every pair of ids. Their operands still find
// them.
enum class NoOperand : unsigned char;
void operator+(NoOperand, NoOperand) = delete;
void operator-(NoOperand, NoOperand) = delete;
void operator*(NoOperand, NoOperand) = delete;
void operator==(NoOperand, NoOperand) = delete;
void operator!=(NoOperand, NoOperand) = delete;
void operator<(NoOperand, NoOperand) = delete;
void operator>(NoOperand, NoOperand) = delete;
void operator<=(NoOperand, NoOperand) = delete;
void operator>=(NoOperand, NoOperand) = delete;
}  // namespace detail
}  // namespace LOOPGRAD_BUILD

}  // namespace loopgrad
