#include <doctest/doctest.h>

#include <loopgrad/runtime/build_info.hpp>
#include <sstream>

TEST_CASE("build_info: prints every back end") {
  std::ostringstream text;
  text << loopgrad::BuildInfo{.xsimd = true, .xsimd_major = 8, .xsimd_minor = 1, .architecture = "avx2", .cblas = true}
       << '\n'
       << loopgrad::BuildInfo{.openmp = true};
  CHECK(text.str() == "xsimd 8.1.0 (avx2), CBLAS on, OpenMP off\nxsimd off (portable), CBLAS off, OpenMP on");
}

TEST_CASE("build_info: says whether batches are vectors") {
  constexpr auto info = loopgrad::build_info();
  CHECK(info.xsimd == (loopgrad::detail::simd::width<float> > 1));
  CHECK(info.xsimd == (info.architecture != "portable"));
}
