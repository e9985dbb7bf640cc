// What every benchmark's main does.
#pragma once

#include <csignal>
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>

#include "harness/process.hpp"

namespace bench {

struct Options {
  /// The interpreter that runs the peers; empty when they are not wanted.
  std::string python;

  [[nodiscard]] bool with_peers() const { return !python.empty(); }
};

/// Calls `benchmark(options)` on one core, and returns the exit status.
template <class Benchmark>
int run_main(int argc, char** argv, Benchmark benchmark) {
  Options options;
  if (argc == 3 && std::string_view(argv[1]) == "--python") {
    options.python = argv[2];
  } else if (argc != 1) {
    std::fprintf(stderr, "usage: %s [--python INTERPRETER]\n", argv[0]);
    return 2;
  }
  // A peer that dies must give an error, not end this process silently.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    pin_to_one_core();
    benchmark(options);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace bench
