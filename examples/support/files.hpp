// Whole files, with errors that say what is wrong.
#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include "program.hpp"

namespace support {

inline std::string read_file(const std::string& path) {
  constexpr std::size_t largest = std::size_t{1} << 30;
  if (std::filesystem::is_directory(path)) fail(path, " is a folder, not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot open ", path, ": ", std::strerror(errno));
  std::string contents;
  std::array<char, 65'536> chunk;
  while (file.read(chunk.data(), chunk.size()).gcount() > 0) {
    contents.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
    if (contents.size() > largest) fail(path, " is larger than 1 GiB");
  }
  if (file.bad()) fail("cannot read ", path, ": ", std::strerror(errno));
  if (contents.empty()) fail(path, " is empty");
  return contents;
}

inline void write_file(const std::string& path, const std::string& contents) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents).flush()) fail("cannot write ", path, ": ", std::strerror(errno));
}

}  // namespace support
