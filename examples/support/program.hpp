// What every example's main function needs: its arguments, its error messages and a check of its answer.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace support {

using Arguments = std::vector<std::string>;

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  message.precision(12);
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

inline int run_main(int argc, char** argv, void (*program)(const Arguments&)) {
  try {
    program(Arguments(argv + 1, argv + argc));
    return 0;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}

inline std::int64_t parse_count(const std::string& name, const std::string& text, std::int64_t least,
                                std::int64_t most) {
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || end != text.data() + text.size() || count < least || count > most)
    fail(name, " must be a whole number from ", least, " to ", most, ", not '", text, "'");
  return count;
}

inline void expect_near(const char* name, double value, double expected, double tolerance) {
  if (!(std::abs(value - expected) <= tolerance))
    fail(name, " is ", value, ", but should be within ", tolerance, " of ", expected);
}

}  // namespace support
