#pragma once

// Shows text from a file in an error message.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <loopgrad/config.hpp>
#include <string>
#include <string_view>

namespace loopgrad::detail::io {

/// The bytes of the UTF-8 character that starts `text`, or 0 if there is none or a terminal would obey it.
inline std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= ' ' && lead <= '~' ? 1 : 0;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (const char c : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0U) != 0x80U) return 0;
    code = (code << 6U) | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 3> least_by_length{0xA0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least_by_length[length - 2] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

/// `text` in quotes and cut short, with `\xNN` for each byte that is not printable UTF-8.
inline std::string quoted(std::string_view text) {
  constexpr int most_characters = 120;
  std::string result = "'";
  for (int shown = 0; shown < most_characters && !text.empty(); ++shown) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      result.append(text.substr(0, length));
    } else {
      std::array<char, 5> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02X", static_cast<unsigned char>(text.front()));
      result.append(escape.data());
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result.append(text.empty() ? "'" : "...'");
}

}  // namespace loopgrad::detail::io
