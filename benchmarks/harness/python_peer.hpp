// A contender that runs in Python, on the same core and the same inputs. peers/protocol.py is the other end.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "harness/contender.hpp"

namespace bench {

class PythonProcess {
 public:
  PythonProcess(std::string python, std::string script) : script_(std::move(script)) {
    std::array<int, 2> requests{};
    std::array<int, 2> replies{};
    if (pipe2(requests.data(), O_CLOEXEC) != 0 || pipe2(replies.data(), O_CLOEXEC) != 0) fail("has no pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, requests[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, replies[1], STDOUT_FILENO);
    const std::array<char*, 3> command{python.data(), script_.data(), nullptr};
    const int error = posix_spawnp(&id_, python.c_str(), &actions, nullptr, command.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(requests[0]);
    close(replies[1]);
    requests_.reset(fdopen(requests[1], "w"));
    replies_.reset(fdopen(replies[0], "r"));
    if (error != 0) fail("cannot be started with " + python);
  }
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;

  ~PythonProcess() {
    // The script stops at the end of its input.
    requests_.reset();
    replies_.reset();
    waitpid(id_, nullptr, 0);
  }

  void send_line(const std::string& line) { send(std::span<const char>(line + '\n')); }

  /// A line with the NumPy type and the extents, then the elements.
  template <class Argument>
  void send_argument(const Argument& argument) {
    if constexpr (std::is_arithmetic_v<Argument>) {
      send_line(numpy_type<Argument>());
      send(std::span(&argument, 1));
    } else {
      std::string header = numpy_type<typename Argument::value_type>();
      if constexpr (requires { argument.shape(); })
        for (const auto extent : argument.shape()) header.append(" ").append(std::to_string(extent));
      else
        header.append(" ").append(std::to_string(argument.size()));
      send_line(header);
      send(std::span(argument.data(), static_cast<std::size_t>(argument.size())));
    }
  }

  double receive_number() {
    double number = 0;
    receive({&number, 1});
    return number;
  }

  Answer receive_answer() {
    Answer answer(static_cast<std::size_t>(receive_number()));
    for (Part& part : answer) {
      part.resize(static_cast<std::size_t>(receive_number()));
      receive(part);
    }
    return answer;
  }

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  template <class T>
  static std::string numpy_type() {
    return {std::is_floating_point_v<T> ? 'f' : 'i', static_cast<char>('0' + sizeof(T))};
  }

  template <class T>
  void send(std::span<const T> elements) {
    const std::size_t sent = std::fwrite(elements.data(), sizeof(T), elements.size(), requests_.get());
    if (sent != elements.size() || std::fflush(requests_.get()) != 0) fail("stopped reading");
  }

  void receive(std::span<double> numbers) {
    if (std::fread(numbers.data(), sizeof(double), numbers.size(), replies_.get()) != numbers.size())
      fail("stopped without an answer");
  }

  [[noreturn]] void fail(const std::string& what) const { throw std::runtime_error(script_ + " " + what); }

  std::string script_;
  pid_t id_ = 0;
  std::unique_ptr<std::FILE, CloseFile> requests_;
  std::unique_ptr<std::FILE, CloseFile> replies_;
};

/// `script` is a file in peers/. It times itself, so the pipe costs it nothing.
template <class... Args>
Contender warm_up_peer(std::string name, const std::string& python, const std::string& script, const Args&... args) {
  const auto process = std::make_shared<PythonProcess>(python, LOOPGRAD_SOURCE_DIR "/benchmarks/peers/" + script);
  process->send_line(std::to_string(sizeof...(args)));
  (process->send_argument(args), ...);

  Contender contender;
  contender.name = std::move(name);
  contender.peak_bytes = process->receive_number();
  contender.answer = process->receive_answer();
  contender.run = [process] {
    process->send_line("run");
    return process->receive_number();
  };
  return contender;
}

}  // namespace bench
