// What a call costs, counted without a clock, so that a test can say how the cost may grow.
//
// The code to be measured is compiled with -fsanitize-coverage=trace-pc, which makes each basic block call a counter in
// cost.cpp. That file is compiled without the flag, and linked with -Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <string>

struct Cost {
  std::int64_t work = 0;   // basic blocks, and words that the C library copied or filled
  std::int64_t bytes = 0;  // allocated, which includes all that loops keep
};

/// Since the program began. Only one thread may run.
Cost cost_so_far();

template <class Function, class... Args>
Cost cost_of(const Function& function, const Args&... args) {
  const Cost before = cost_so_far();
  // An optimiser must take the result as read.
  const auto result = function(args...);
  asm volatile("" : : "r"(&result) : "memory");
  const Cost after = cost_so_far();
  return {after.work - before.work, after.bytes - before.bytes};
}

/// A cost with the square grows a hundredfold. Storage that doubles may be half empty at one size and full at the
/// other.
inline void check_grows_tenfold(const std::string& what, Cost small, Cost large) {
  INFO(what, ", at ten times the size");
  CHECK(large.work > 2 * small.work);
  CHECK(large.work <= 13 * small.work);
  CHECK(large.bytes <= 22 * small.bytes);
}
