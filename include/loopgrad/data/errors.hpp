#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <loopgrad/config.hpp>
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

namespace detail_data {

/// What failed, and where the user wrote it. `file` is null when that is not known.
struct Site {
  const char* operation;
  const char* file;
  int line;
  void (*raise)(const char*) = nullptr;  // `require` alone has one, and its `operation` is the message
};

/// Throws `text` as it is; without exceptions, prints it and aborts.
template <class E>
[[noreturn, gnu::cold, gnu::noinline]] void raise_text(const char* text) {
#if defined(__cpp_exceptions)
  throw E(text);
#else
  static_cast<void>(std::fprintf(stderr, "%s\n", text));
  std::abort();
#endif
}

template <class E>
[[noreturn, gnu::cold]] void raise_text(const std::string& text) {
  raise_text<E>(text.c_str());
}

/// Holds a message and the longest path. A `std::string` would cost every program the time to compile it.
class ErrorText {
 public:
  [[gnu::cold]] ErrorText(Site site, const char* format, const std::int64_t (&numbers)[3]) {
    advance(std::snprintf(end(), room(), "loopgrad: %s: ", site.operation));
    for (int used = 0; *format != '\0'; ++format) {
      if (format[0] == '{' && format[1] == '}' && used < 3) {
        advance(std::snprintf(end(), room(), "%lld", static_cast<long long>(numbers[used++])));
        ++format;
      } else {
        advance(std::snprintf(end(), room(), "%c", *format));
      }
    }
    if (site.file != nullptr) advance(std::snprintf(end(), room(), " (%s:%d)", site.file, site.line));
  }

  [[nodiscard]] const char* c_str() const { return characters_; }

 private:
  char* end() { return characters_ + length_; }
  [[nodiscard]] std::size_t room() const { return sizeof(characters_) - length_; }
  void advance(int wanted) {
    length_ += static_cast<std::size_t>(wanted) < room() ? static_cast<std::size_t>(wanted) : room() - 1;
  }

  char characters_[4608]{};
  std::size_t length_ = 0;
};

/// Throws "loopgrad: OPERATION: message (FILE:LINE)". Each `{}` in `format` takes the next number.
template <class E>
[[noreturn, gnu::cold, gnu::noinline]] void raise(Site site, const char* format, std::int64_t a = 0, std::int64_t b = 0,
                                                  std::int64_t c = 0) {
  const std::int64_t numbers[] = {a, b, c};
  raise_text<E>(ErrorText(site, format, numbers).c_str());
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

}  // namespace detail_data
}  // namespace loopgrad
