// One implementation of a workload, warmed up and ready to be timed.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "harness/answer.hpp"
#include "harness/process.hpp"

namespace bench {

struct Contender {
  std::string name;
  Answer answer;
  double peak_bytes = 0;
  /// Runs once and returns the seconds taken.
  std::function<double()> run;
  double best_seconds = std::numeric_limits<double>::infinity();
};

/// Stops the optimiser from dropping a result, or from reusing one across calls.
template <class T>
void escape(const T& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

/// `make(args...)` gives the function to time, which is called with the same arguments. They must outlive the result.
template <class Make, class... Args>
Contender warm_up(std::string name, Make make, const Args&... args) {
  using Function = decltype(make(args...));
  const PeakMemory peak;
  const std::shared_ptr<Function> function(new Function(make(args...)));
  // A function may alternate between two sets of results, so the second call can still allocate.
  escape((*function)(args...));
  const auto& result = (*function)(args...);

  Contender contender;
  contender.peak_bytes = peak.bytes();
  contender.name = std::move(name);
  append_parts(contender.answer, result);
  contender.run = [function, &args...] {
    const double start = processor_seconds();
    (escape(args), ...);
    escape((*function)(args...));
    return processor_seconds() - start;
  };
  return contender;
}

/// The `make` of a function object that needs no preparation beyond its first call.
template <class Function>
inline constexpr auto constructed = [](const auto&... /*args*/) { return Function(); };

}  // namespace bench
