// The demo's command line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "../support/program.hpp"

namespace language_model {

inline constexpr const char* usage = R"(usage: language_model [FILE] [OPTION...]
Trains a byte-level language model on FILE, or on this project's own text. Under mpirun, the ranks share each step.

  --steps N      train until N steps are done in all (one pass over the text)
  --rows N       rows in the hashed table (1048576); a resumed run keeps the table it has
  --sample N     bytes of text to generate (400)
  --save PATH    write the model and its optimisers to a safetensors file
  --resume PATH  go on from such a file
)";

struct Options {
  std::optional<std::string> file;
  std::optional<std::string> save;
  std::optional<std::string> resume;
  std::optional<std::int64_t> steps;
  std::int64_t rows = 1 << 20;
  std::int64_t sample = 400;
  bool help = false;
};

inline Options parse_options(const support::Arguments& arguments) {
  Options options;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const std::string& word = arguments[k];
    const auto value = [&] {
      if (++k == arguments.size()) support::fail(word, " needs a value");
      return arguments[k];
    };
    if (word == "--help" || word == "-h")
      options.help = true;
    else if (word == "--steps")
      options.steps = support::parse_count(word, value(), 0, 1'000'000'000);
    else if (word == "--rows")
      options.rows = support::parse_count(word, value(), 1, 1 << 24);
    else if (word == "--sample")
      options.sample = support::parse_count(word, value(), 0, 1'000'000'000);
    else if (word == "--save")
      options.save = value();
    else if (word == "--resume")
      options.resume = value();
    else if (word.starts_with('-'))
      support::fail("there is no option ", word, "; --help lists them");
    else if (options.file)
      support::fail("name one file to train on, not both ", *options.file, " and ", word);
    else
      options.file = word;
  }
  // Found now, a mistyped path costs no training time.
  if (options.save) {
    const std::filesystem::path target = std::filesystem::absolute(*options.save);
    if (!is_directory(target.parent_path()))
      support::fail("--save: there is no folder ", target.parent_path().string());
    if (is_directory(target)) support::fail("--save: ", *options.save, " is a folder; name a file");
    if (options.file && exists(target) && std::filesystem::exists(*options.file) && equivalent(target, *options.file))
      support::fail("--save would replace ", *options.file, ", which is the text to train on");
  }
  return options;
}

}  // namespace language_model
