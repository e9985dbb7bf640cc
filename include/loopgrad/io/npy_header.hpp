#pragma once

// The header of a .npy file: a magic string, a version, a length, and a Python dictionary.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <loopgrad/io/quoted.hpp>
#include <loopgrad/io/stored_array.hpp>
#include <loopgrad/io/wrong_format.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace loopgrad::detail::io {

inline constexpr std::int64_t max_npy_header_bytes = std::int64_t{1} << 20;

/// Parses `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class NpyDictionary {
 public:
  NpyDictionary(const Request& request, std::string_view text) : request_(request), rest_(text) {}

  StoredArray parse(std::int64_t data_offset) {
    expect("{");
    while (!accept("}")) {
      parse_entry();
      if (!accept(",")) {
        expect("}");
        break;
      }
    }
    skip_spaces();
    if (!rest_.empty()) fail_expecting("the end");
    if (!descr_ || !fortran_order_ || !shape_)
      request_.fail("its header is malformed: it needs 'descr', 'fortran_order' and 'shape'");
    return {"the array", element_type(*descr_), *shape_, data_offset, descr_->starts_with('>'), *fortran_order_};
  }

 private:
  void parse_entry() {
    const std::string_view key = parse_string();
    expect(":");
    if (key == "descr" && !descr_) {
      if (accept("[")) request_.fail("it holds a structured array, which is not supported");
      descr_ = parse_string();
    } else if (key == "fortran_order" && !fortran_order_) {
      fortran_order_ = accept("True");
      if (!*fortran_order_) expect("False");
    } else if (key == "shape" && !shape_) {
      shape_ = parse_shape();
    } else {
      request_.fail("its header is malformed: the key " + io::quoted(key) + " is unknown or repeated");
    }
  }

  std::string_view parse_string() {
    skip_spaces();
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t close = opens ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (close == std::string_view::npos) fail_expecting("a string");
    const std::string_view text = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    return text;
  }

  Shape parse_shape() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      if (shape.size() == max_rank) request_.fail("its shape has more than " + std::to_string(max_rank) + " axes");
      shape.push_back(parse_extent());
      if (!accept(",")) {
        expect(")");
        break;
      }
    }
    return shape;
  }

  std::int64_t parse_extent() {
    std::int64_t extent = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
    if (error != std::errc{} || extent < 0) fail_expecting("an extent in [0, 2^63)");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2 marked long integers.
    return extent;
  }

  [[nodiscard]] const StoredType* element_type(std::string_view descr) const {
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const StoredType* type = find_type(&StoredType::npy_code, code);
    if (type == nullptr)
      request_.fail("it holds " + unsupported_kind(code) + " (" + io::quoted(descr) + "), which are not supported");
    return type;
  }

  static std::string unsupported_kind(std::string_view code) {
    switch (code.empty() ? '?' : code.front()) {
      case 'c':
        return "complex numbers";
      case 'f':
        return "extended-precision numbers";
      case 'O':
        return "Python objects";
      case 'S':
      case 'U':
        return "strings";
      case 'M':
      case 'm':
        return "dates or durations";
      default:
        return "elements of another type";
    }
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    const bool found = rest_.starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(io::quoted(token));
  }

  [[noreturn]] void fail_expecting(const std::string& wanted) const {
    constexpr std::size_t shown = 24;
    request_.fail("its header is malformed: expected " + wanted + " at " + io::quoted(rest_.substr(0, shown)));
  }

  const Request& request_;
  std::string_view rest_;
  std::optional<std::string_view> descr_;
  std::optional<bool> fortran_order_;
  std::optional<Shape> shape_;
};

/// Also checks that the data fills the rest of the file exactly.
inline StoredArray read_npy_header(const InputFile& file) {
  constexpr std::int64_t length_offset = npy_magic.size() + 2;
  const std::string start = file.read_text(0, length_offset, "the signature");
  if (!start.starts_with(npy_magic)) fail_as_wrong_format(file, ".npy");
  const int major_version = static_cast<unsigned char>(start[npy_magic.size()]);
  const int minor_version = static_cast<unsigned char>(start.back());
  if (major_version < 1 || major_version > 3 || minor_version != 0) {
    file.fail("its format version is " + std::to_string(major_version) + "." + std::to_string(minor_version) +
              "; 1.0, 2.0 and 3.0 are supported");
  }
  const int length_bytes = major_version == 1 ? 2 : 4;
  const std::string length_field = file.read_text(length_offset, length_bytes, "the header's length");
  const auto length = static_cast<std::int64_t>(read_bits(length_field.data(), length_bytes));
  if (length > max_npy_header_bytes) file.fail("its header is too large: " + std::to_string(length) + " bytes");
  const std::string text = file.read_text(length_offset + length_bytes, length, "the header");
  StoredArray array = NpyDictionary(file, text).parse(length_offset + length_bytes + length);

  const std::int64_t bytes = stored_bytes(file, array);
  file.require(array.offset, bytes, "an array of shape " + shape_text(array.shape));
  if (const std::int64_t extra = file.size() - array.offset - bytes; extra != 0)
    file.fail("it has " + std::to_string(extra) + " bytes after the end of its array");
  return array;
}

/// Version 1.0, padded so that the data starts on a multiple of 64 bytes.
inline std::string npy_header(const StoredType& type, const Shape& shape) {
  std::string extents = shape_text(shape);
  if (shape.size() == 1) extents.insert(extents.size() - 1, 1, ',');
  std::string text = type.bytes == 1 ? "{'descr': '|" : "{'descr': '<";
  text.append(type.npy_code).append("', 'fortran_order': False, 'shape': ").append(extents).append(", }");

  constexpr std::size_t alignment = 64;
  constexpr std::size_t prefix_bytes = npy_magic.size() + 4;
  text.append(alignment - 1 - ((prefix_bytes + text.size()) % alignment), ' ').push_back('\n');
  return std::string(npy_magic).append({'\1', '\0'}).append(little_endian_bytes(text.size(), 2)).append(text);
}

}  // namespace loopgrad::detail::io
