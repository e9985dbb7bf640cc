// Which optional back ends a translation unit is compiled with.
#pragma once

#include <iosfwd>
#include <loopgrad/runtime/simd/batch.hpp>
#include <string_view>

namespace loopgrad {

/// The optional features and the SIMD target that a source file was built with.
struct BuildInfo {
  bool xsimd = false;
  int xsimd_major = 0;
  int xsimd_minor = 0;
  int xsimd_patch = 0;
  std::string_view architecture = "portable";
  bool cblas = false;
  bool openmp = false;

  // A template, so that only a program that prints needs <ostream>.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const BuildInfo& info) {
    if (info.xsimd)
      out << "xsimd " << info.xsimd_major << '.' << info.xsimd_minor << '.' << info.xsimd_patch;
    else
      out << "xsimd off";
    return out << " (" << info.architecture << "), CBLAS " << (info.cblas ? "on" : "off") << ", OpenMP "
               << (info.openmp ? "on" : "off");
  }
};

inline namespace LOOPGRAD_BUILD {

/// This source file's features. They print as, for example, `xsimd 8.1.0 (avx512bw), CBLAS off, OpenMP on`.
constexpr BuildInfo build_info() {
  BuildInfo info;
#if LOOPGRAD_HAS_XSIMD
  info.xsimd = true;
  info.xsimd_major = XSIMD_VERSION_MAJOR;
  info.xsimd_minor = XSIMD_VERSION_MINOR;
  info.xsimd_patch = XSIMD_VERSION_PATCH;
  info.architecture = detail::simd::Architecture::name();
#endif
  info.cblas = LOOPGRAD_HAS_CBLAS;
  info.openmp = LOOPGRAD_HAS_OPENMP;
  return info;
}

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad
