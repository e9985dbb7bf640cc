// A GradBench tool that talks over standard input and output.
#include <charconv>
#include <exception>
#include <iostream>
#include <string_view>

#include "evals.hpp"
#include "protocol.hpp"

namespace {

/// 0 when the command line is not understood.
int thread_count(int argc, char** argv) {
  if (argc == 1) return 1;
  if (argc != 3 || std::string_view(argv[1]) != "--threads") return 0;
  const std::string_view text = argv[2];
  int count = 0;
  return std::from_chars(text.data(), text.data() + text.size(), count).ptr == text.data() + text.size() ? count : 0;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace gradbench;
  const int threads = thread_count(argc, argv);
  if (threads < 1) {
    std::cerr << "usage: gradbench [--threads COUNT]\n";
    return 2;
  }
  const Evals evals{
      {"ba", evaluate_ba},
      {"det", evaluate_det},
      {"gmm", evaluate_gmm},
      {"hello", evaluate_hello},
      {"ht", evaluate_ht},
      {"kmeans", evaluate_kmeans},
      {"llsq", evaluate_llsq},
      {"lse", evaluate_lse},
      {"lstm", evaluate_lstm},
      {"ode", evaluate_ode},
      {"particle", evaluate_particle},
      {"saddle", evaluate_saddle},
  };
  std::ios::sync_with_stdio(false);
  try {
    serve(std::cin, std::cout, evals, threads);
  } catch (const std::exception& error) {
    std::cerr << "not a GradBench message: " << error.what() << '\n';
    return 1;
  }
}
