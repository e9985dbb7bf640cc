// The message of a `require` that has failed. All are templates, so that other programs do not compile them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <limits>
#include <loopgrad/data/errors.hpp>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/runtime/array_ref.hpp>
#include <string>
#include <type_traits>

namespace loopgrad::detail {

/// The first element of a tensor of tests that is false, and how many there are. A single test has the count -1.
struct Unmet {
  Int position = 0;
  Int count = -1;
};

/// Appends a real number with the fewest digits, from 6 up, that tell it from its neighbours.
template <class T>
void append_real(std::string& text, T number) {
  char digits[32]{};
  for (int count = 6; count <= std::numeric_limits<T>::max_digits10; ++count) {
    static_cast<void>(std::snprintf(digits, sizeof(digits), "%.*g", count, static_cast<double>(number)));
    if (static_cast<T>(std::strtod(digits, nullptr)) == number) break;
  }
  text += digits;
}

/// Of a tensor with as many elements as the test, it shows the one that failed, and of any other the first few.
template <class V>
void append_value(std::string& text, const V& value, Unmet unmet) {
  if constexpr (ArrayOperand<V>) {
    constexpr Int most_shown = 8;
    if (value.size() == unmet.count) return detail::append_value(text, value.data[unmet.position], unmet);
    text += '[';
    for (Int k = 0; k < value.size() && k < most_shown; ++k) {
      if (k > 0) text += ", ";
      detail::append_value(text, value.data[k], unmet);
    }
    text += value.size() > most_shown ? ", ...]" : "]";
  } else if constexpr (std::is_floating_point_v<V>) {
    detail::append_real(text, value);
  } else if constexpr (std::is_same_v<V, bool>) {
    text += value ? "true" : "false";
  } else {
    text += std::to_string(static_cast<Int>(value));
  }
}

/// Only `{}` means anything in the message. One that has no value stays as it is, and spare values go at the end.
template <class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void raise_unmet(const Site& site, Unmet unmet, Values... values) {
  Late<void(Values...), std::string> text = "loopgrad: ";
  const char* rest = site.operation;
  [[maybe_unused]] const auto fill = [&](const auto& value) {
    while (*rest != '\0' && (rest[0] != '{' || rest[1] != '}')) text += *rest++;
    if (*rest == '\0')
      text += ' ';
    else
      rest += 2;
    detail::append_value(text, value, unmet);
  };
  (fill(values), ...);
  text += rest;
  if (unmet.count >= 0) {
    text += ", at element ";
    detail::append_value(text, unmet.position, unmet);
  }
  if (site.file != nullptr) {
    text.append(" (").append(site.file).append(":");
    detail::append_value(text, site.line, unmet);
    text += ')';
  }
  site.raise(text.c_str());
  std::abort();
}

}  // namespace loopgrad::detail
