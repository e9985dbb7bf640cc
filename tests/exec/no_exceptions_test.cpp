// Built with -fno-exceptions: an error prints its message and aborts.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <loopgrad/io/npy.hpp>
#include <loopgrad/io/safetensors.hpp>
#include <loopgrad/loopgrad.hpp>
#include <loopgrad/optim/optim.hpp>
#include <string_view>

#if defined(__cpp_exceptions) && !defined(__clang_analyzer__)
#error "this test needs -fno-exceptions"
#endif

namespace lg = loopgrad;

int main() {
  constexpr auto gradient = lg::grad([](auto x, auto i) { return x[i] * x[i]; });
  const lg::Tensor<double, lg::dyn> x{1, 2, 3};
  std::array<int, 2> ends{};
  if (gradient(x, 1) != lg::Tensor<double, lg::dyn>{0, 4, 0} || pipe(ends.data()) != 0) return 1;

  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core_file{0, 0};
    setrlimit(RLIMIT_CORE, &no_core_file);
    dup2(ends[1], STDERR_FILENO);
    gradient(x, 7);
    _exit(0);
  }
  close(ends[1]);
  int status = 0;
  std::array<char, 1024> printed{};
  if (waitpid(child, &status, 0) != child || read(ends[0], printed.data(), printed.size() - 1) <= 0) return 1;
  std::puts(printed.data());
  const std::string_view message = printed.data();
  const bool is_clear = message.starts_with("loopgrad: ") && message.find("7 is outside [0, 3)") != message.npos;
  return is_clear && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT ? 0 : 1;
}
