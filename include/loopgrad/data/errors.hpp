#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace loopgrad {

/// The base of everything that loopgrad throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Extents that do not fit together.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// An index outside `[0, extent)`.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// A value that an operation is not defined for.
class DomainError : public Error {
 public:
  using Error::Error;
};

/// Too many iterations, or too much memory.
class LimitError : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// What failed, and where the user wrote it. `file` is null when that is not known.
struct Site {
  const char* operation;
  const char* file;
  int line;
};

/// Throws `text` as it is; without exceptions, prints it and aborts.
template <class E>
[[noreturn, gnu::cold, gnu::noinline]] void raise_text(const std::string& text) {
#if defined(__cpp_exceptions)
  throw E(text);
#else
  static_cast<void>(std::fprintf(stderr, "%s\n", text.c_str()));
  std::abort();
#endif
}

[[gnu::cold]] inline std::string error_text(Site site, const char* format, const std::array<std::int64_t, 3>& numbers) {
  std::string text = "loopgrad: ";
  text.append(site.operation).append(": ");
  std::size_t used = 0;
  for (; *format != '\0'; ++format) {
    if (format[0] == '{' && format[1] == '}' && used < numbers.size()) {
      text.append(std::to_string(numbers[used++]));
      ++format;
    } else {
      text.push_back(*format);
    }
  }
  if (site.file != nullptr) {
    text.append(" (").append(site.file).append(":").append(std::to_string(site.line)).append(")");
  }
  return text;
}

/// Throws "loopgrad: OPERATION: message (FILE:LINE)". Each `{}` in `format` takes the next number.
template <class E>
[[noreturn, gnu::cold, gnu::noinline]] void raise(Site site, const char* format, std::int64_t a = 0, std::int64_t b = 0,
                                                  std::int64_t c = 0) {
  raise_text<E>(error_text(site, format, {a, b, c}));
}

/// The place of the call that defaults this parameter.
struct Caller {
  const char* file;
  int line;

  static constexpr Caller here(const char* path = __builtin_FILE(), int row = __builtin_LINE()) noexcept {
    return {path, row};
  }
  [[nodiscard]] constexpr Site in(const char* operation) const noexcept { return {operation, file, line}; }
};

}  // namespace detail
}  // namespace loopgrad
