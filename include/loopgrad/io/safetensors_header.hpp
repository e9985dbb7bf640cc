#pragma once

// The header of a safetensors file: a length, then JSON that says where each tensor is.

#include <cstddef>
#include <cstdint>
#include <loopgrad/io/quoted.hpp>
#include <loopgrad/io/stored_array.hpp>
#include <loopgrad/io/wrong_format.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace loopgrad::detail::io {

using Metadata = std::map<std::string, std::string>;

// The format's own limit.
inline constexpr std::int64_t max_safetensors_header_bytes = 100'000'000;
inline constexpr int safetensors_length_bytes = 8;
inline constexpr std::string_view metadata_key = "__metadata__";

struct TensorEntry {
  std::optional<std::string> dtype;
  std::optional<Shape> shape;
  std::optional<Shape> data_offsets;
};

struct SafetensorsHeader {
  std::map<std::string, TensorEntry> tensors;
  Metadata metadata;
  std::int64_t data_offset = 0;
};

/// Takes the parser's events, so that a repeated key is seen and hostile nesting stops at once.
class HeaderEvents {
 public:
  HeaderEvents(const Request& request, SafetensorsHeader& header) : request_(request), header_(header) {}

  bool start_object(std::size_t /*size*/) {
    if (place_ == Place::outside) {
      place_ = Place::names;
    } else if (place_ == Place::names && name_ == metadata_key) {
      place_ = Place::metadata;
    } else if (place_ == Place::names) {
      const auto [position, is_new] = header_.tensors.try_emplace(name_);
      refuse_unless(is_new, "a second entry");
      entry_ = &position->second;
      place_ = Place::tensor;
    } else {
      refuse("an object");
    }
    return true;
  }

  bool end_object() {
    place_ = place_ == Place::names ? Place::outside : Place::names;
    return true;
  }

  bool key(std::string& text) {
    (place_ == Place::names ? name_ : field_) = std::move(text);
    return true;
  }

  bool string(std::string& text) {
    if (place_ == Place::metadata)
      return refuse_unless(header_.metadata.try_emplace(field_, std::move(text)).second, "a repeated key");
    refuse_unless(place_ == Place::tensor && field_ == "dtype" && !entry_->dtype, "a string");
    entry_->dtype = std::move(text);
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    refuse_unless(place_ == Place::tensor && (field_ == "shape" || field_ == "data_offsets"), "a list");
    std::optional<Shape>& list = field_ == "shape" ? entry_->shape : entry_->data_offsets;
    refuse_unless(!list, "a second list");
    numbers_ = &list.emplace();
    place_ = Place::numbers;
    return true;
  }

  bool end_array() {
    place_ = Place::tensor;
    return true;
  }

  bool number_unsigned(std::uint64_t number) {
    refuse_unless(place_ == Place::numbers, "a number");
    refuse_unless(number <= INT64_MAX, "a number that is too large");
    refuse_unless(numbers_->size() < max_rank, "a list that is too long");
    numbers_->push_back(static_cast<std::int64_t>(number));
    return true;
  }

  bool null() { return refuse_unless(place_ == Place::names && name_ == metadata_key, "null"); }
  bool boolean(bool /*value*/) { refuse("a bool"); }
  bool number_integer(std::int64_t /*number*/) { refuse("a negative number"); }
  bool number_float(double /*number*/, const std::string& /*text*/) { refuse("a number that is no 64-bit integer"); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { refuse("binary data"); }

  bool parse_error(std::size_t position, const std::string& token, const nlohmann::json::exception& /*error*/) {
    request_.fail("its header is not valid JSON in UTF-8 at byte " + std::to_string(position) + ", after " +
                  io::quoted(token));
  }

 private:
  enum class Place : std::uint8_t { outside, names, metadata, tensor, numbers };

  [[noreturn]] void refuse(const std::string& found) const {
    const bool in_field = place_ != Place::outside && place_ != Place::names;
    request_.fail("its header is malformed: it has " + found + " for " +
                  (in_field ? io::quoted(field_) + " of " : std::string()) +
                  (place_ == Place::outside ? "the whole" : io::quoted(name_)));
  }

  bool refuse_unless(bool allowed, const char* found) const {
    if (!allowed) refuse(found);
    return true;
  }

  const Request& request_;
  SafetensorsHeader& header_;
  Place place_ = Place::outside;
  std::string name_;
  std::string field_;
  TensorEntry* entry_ = nullptr;
  Shape* numbers_ = nullptr;
};

inline SafetensorsHeader parse_safetensors_header(const Request& request, const std::string& text) {
  SafetensorsHeader header;
  HeaderEvents events(request, header);
  nlohmann::json::sax_parse(text, &events);
  header.data_offset = safetensors_length_bytes + static_cast<std::int64_t>(text.size());
  return header;
}

/// Its type is null when the dtype is one that loopgrad cannot read.
inline StoredArray stored_array(const SafetensorsHeader& header, const std::string& name, const TensorEntry& entry) {
  return {"the tensor " + io::quoted(name), find_type(&StoredType::safetensors_code, *entry.dtype), *entry.shape,
          header.data_offset + entry.data_offsets->front()};
}

inline void check_entry(const InputFile& file, const SafetensorsHeader& header, const std::string& name,
                        const TensorEntry& entry) {
  if (!entry.dtype || !entry.shape || !entry.data_offsets || entry.data_offsets->size() != 2 ||
      entry.data_offsets->front() > entry.data_offsets->back()) {
    file.fail("its header is malformed: " + io::quoted(name) +
              " needs a dtype, a shape and two ascending data_offsets");
  }
  file.require(header.data_offset, entry.data_offsets->back(), "the data up to the end of " + io::quoted(name));
  const StoredArray array = stored_array(header, name, entry);
  const std::int64_t given = entry.data_offsets->back() - entry.data_offsets->front();
  if (array.type != nullptr && stored_bytes(file, array) != given) {
    file.fail(array.label + " has the shape " + shape_text(array.shape) + " of " + *entry.dtype +
              ", which does not match its " + std::to_string(given) + " bytes");
  }
}

/// Also checks that the tensors fill the rest of the file, with no gap and no overlap.
inline SafetensorsHeader read_safetensors_header(const InputFile& file) {
  const std::string length_field = file.read_text(0, safetensors_length_bytes, "the header's length");
  const std::uint64_t length = read_bits(length_field.data(), safetensors_length_bytes);
  if (length > max_safetensors_header_bytes) {
    if (length > UINT32_MAX) fail_as_wrong_format(file, "safetensors");
    file.fail("its header is too large: " + std::to_string(length) + " bytes");
  }
  SafetensorsHeader header = parse_safetensors_header(
      file, file.read_text(safetensors_length_bytes, static_cast<std::int64_t>(length), "the header"));

  std::multimap<std::pair<std::int64_t, std::int64_t>, std::string_view> names_by_range;
  for (const auto& [name, entry] : header.tensors) {
    check_entry(file, header, name, entry);
    names_by_range.emplace(std::pair{entry.data_offsets->front(), entry.data_offsets->back()}, name);
  }
  std::int64_t covered = 0;
  for (const auto& [range, name] : names_by_range) {
    if (range.first != covered)
      file.fail("the tensor " + io::quoted(name) + (range.first < covered ? " overlaps another" : " follows a gap"));
    covered = range.second;
  }
  if (const std::int64_t extra = file.size() - header.data_offset - covered; extra != 0)
    file.fail("it has " + std::to_string(extra) + " bytes after the end of its tensors");
  return header;
}

inline void check_utf8(const Request& request, const std::string& text) {
  // The two handlers differ only on bad bytes. The default one throws, which not every build can catch.
  using Handler = nlohmann::ordered_json::error_handler_t;
  const nlohmann::ordered_json value = text;
  if (value.dump(-1, ' ', false, Handler::replace) != value.dump(-1, ' ', false, Handler::ignore))
    request.fail("names and metadata must be UTF-8, and " + io::quoted(text) + " is not");
}

/// The length and the JSON for `arrays`, whose labels are their names and whose offsets count from the data's start.
inline std::string safetensors_header(const Request& request, const std::vector<StoredArray>& arrays,
                                      const Metadata& metadata) {
  auto header = nlohmann::ordered_json::object();
  for (const auto& [key, value] : metadata) {
    check_utf8(request, key);
    check_utf8(request, value);
  }
  if (!metadata.empty()) header[std::string(metadata_key)] = metadata;
  for (const StoredArray& array : arrays) {
    check_utf8(request, array.label);
    header[array.label] = {{"dtype", array.type->safetensors_code},
                           {"shape", array.shape},
                           {"data_offsets", {array.offset, array.offset + stored_bytes(request, array)}}};
  }
  std::string text = header.dump();
  text.append((8 - (text.size() % 8)) % 8, ' ');

  // A good file must not be replaced with one that cannot be loaded.
  if (text.size() > max_safetensors_header_bytes)
    request.fail("its header would be too large: " + std::to_string(text.size()) + " bytes");
  return little_endian_bytes(text.size(), safetensors_length_bytes) + text;
}

}  // namespace loopgrad::detail::io
