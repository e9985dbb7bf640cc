// From a file to batches of table rows and target bytes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "../support/files.hpp"
#include "model.hpp"

namespace language_model {

inline constexpr std::size_t window_length = 64;
inline constexpr std::size_t windows_per_step = 16;
inline constexpr std::size_t bytes_per_step = window_length * windows_per_step;

/// The manual and the library's headers, mixed so that the last tenth is like the rest.
inline std::string own_text() {
  std::vector<std::filesystem::path> paths;
  for (const char* folder : {LOOPGRAD_SOURCE_DIR "/docs", LOOPGRAD_SOURCE_DIR "/include"}) {
    if (!std::filesystem::is_directory(folder)) support::fail("there is no ", folder, "; name a file to train on");
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
      if (entry.path().extension() == ".md" || entry.path().extension() == ".hpp") paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  std::shuffle(paths.begin(), paths.end(), std::mt19937(1));
  std::string text;
  for (const auto& path : paths) text += support::read_file(path.string());
  return text;
}

/// The table's row for the `order` bytes before `position`. Bytes before the start count as 0.
inline std::int32_t row_for(std::string_view text, std::size_t position, std::size_t order, std::int64_t table_rows) {
  std::uint64_t key = 1;
  for (std::size_t back = 1; back <= order; ++back)
    key = (key << 8) | (back <= position ? static_cast<unsigned char>(text[position - back]) : 0U);
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
  return static_cast<std::int32_t>((((key * golden_ratio) >> 32) * static_cast<std::uint64_t>(table_rows)) >> 32);
}

struct Batch {
  lg::Tensor<std::int32_t, lg::dyn, orders, lg::dyn> rows;
  lg::Tensor<std::int32_t, lg::dyn, lg::dyn> targets;

  /// One sequence of `length` bytes from each of `starts`.
  Batch(std::string_view text, std::span<const std::size_t> starts, std::size_t length, std::int64_t table_rows)
      : rows(length, starts.size()), targets(length, starts.size()) {
    for (std::size_t t = 0; t < length; ++t) {
      for (std::size_t s = 0; s < starts.size(); ++s) {
        targets(t, s) = static_cast<unsigned char>(text[starts[s] + t]);
        for (std::size_t k = 0; k < orders; ++k) rows(t, k, s) = row_for(text, starts[s] + t, k + 1, table_rows);
      }
    }
  }
};

/// Shuffles the windows afresh for each pass. A step's windows depend only on its number, so a run can be resumed.
class Schedule {
 public:
  explicit Schedule(std::size_t bytes) : starts_(bytes / window_length) {}

  [[nodiscard]] std::int64_t steps_per_pass() const { return std::ssize(starts_) / std::int64_t{windows_per_step}; }

  std::span<const std::size_t> starts_for(std::int64_t step) {
    if (const std::int64_t pass = step / steps_per_pass(); pass != pass_) {
      pass_ = pass;
      for (std::size_t k = 0; k < starts_.size(); ++k) starts_[k] = k * window_length;
      std::shuffle(starts_.begin(), starts_.end(), std::mt19937_64(static_cast<std::uint64_t>(pass)));
    }
    return std::span(starts_).subspan(static_cast<std::size_t>(step % steps_per_pass()) * windows_per_step,
                                      windows_per_step);
  }

 private:
  std::vector<std::size_t> starts_;
  std::int64_t pass_ = -1;
};

}  // namespace language_model
