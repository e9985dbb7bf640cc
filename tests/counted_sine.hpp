// A sine that counts its calls, to show how often forward code runs.
#pragma once

#include <cmath>
#include <cstdint>
#include <loopgrad/loopgrad.hpp>
#include <utility>

struct CountedSine {
  static inline std::int64_t calls = 0;

  static double value(double x) {
    ++calls;
    return std::sin(x);
  }
  /// The calls since this was last asked.
  static std::int64_t take_calls() { return std::exchange(calls, 0); }
};

template <>
struct loopgrad::Gradient<CountedSine> {
  static constexpr auto rule = hana::make_tuple(dy * cos(arg<0>));
};
