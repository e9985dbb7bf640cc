#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <loopgrad/data/errors.hpp>
#include <random>
#include <string>
#include <string_view>

inline std::filesystem::path fixture(const std::string& name) {
  return std::filesystem::path(LOOPGRAD_TEST_DATA) / name;
}

inline std::string contents(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

// How such files start.
inline const std::string lfs_pointer = "version https://git-lfs.example/spec/v1\noid sha256:4d7a\nsize 12345\n";
inline const std::string zip_archive("PK\3\4\0\0\10\10\0\0\0\0", 12);

/// A folder that lasts for one test, and a path in it.
struct Scratch {
  std::filesystem::path folder = make_folder();
  std::filesystem::path file = folder / "file";

  ~Scratch() { std::filesystem::remove_all(folder); }

  const std::filesystem::path& holding(const std::string& bytes) const {
    std::filesystem::remove(file);
    std::ofstream(file, std::ios::binary) << bytes;
    return file;
  }

  [[nodiscard]] auto file_count() const { return std::distance(std::filesystem::directory_iterator(folder), {}); }

  static std::filesystem::path make_folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "loopgrad-XXXXXX";
    REQUIRE(::mkdtemp(pattern.data()) != nullptr);
    return pattern;
  }
};

/// Damages `original` in many ways. `load` must work or throw one of loopgrad's errors, and both must happen.
/// The environment variable LOOPGRAD_FUZZ_ROUNDS asks for a longer run.
template <class Load>
void fuzz(const Scratch& scratch, const std::string& original, const Load& load) {
  constexpr std::string_view syntax = "0123456789999-,:()[]{}'\" ";
  const char* requested = std::getenv("LOOPGRAD_FUZZ_ROUNDS");
  const int rounds = requested == nullptr ? 1000 : std::stoi(requested);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = original;
    for (auto edits = 1 + (random() % 3); edits > 0; --edits) {
      const std::size_t position = random() % bytes.size();
      const char symbol = random() % 3 == 0 ? static_cast<char>(random()) : syntax[random() % syntax.size()];
      const std::size_t length = random() % 2 == 0 ? 1 : 1 + (random() % 20);
      bytes.replace(position, random() % 8 == 0 ? 1 : length, length, symbol);
    }
    try {
      load(scratch.holding(bytes));
    } catch (const loopgrad::Error&) {
      ++refused;
    }
  }
  CHECK(refused > rounds / 2);
  CHECK(refused < rounds);
}
