// This process's core, clock and memory, on Linux.
#pragma once

#include <malloc.h>
#include <sched.h>

#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

#ifdef LOOPGRAD_USE_CBLAS
#include <cblas.h>
#endif

namespace bench {

/// Child processes inherit the core.
inline void pin_to_one_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) throw std::runtime_error("cannot pin the process to a core");
#ifdef LOOPGRAD_USE_CBLAS
  // Its threads start before main, on every core.
  openblas_set_num_threads(1);
#endif
}

/// Counts every thread and the kernel's work for them. Unlike the wall clock, it leaves out other programs' turns.
inline double processor_seconds() {
  timespec now{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// How far resident memory has risen since construction, at its highest.
class PeakMemory {
 public:
  PeakMemory() {
    // Memory that the allocator holds from earlier work would be reused without showing.
    malloc_trim(0);
    if (!(std::ofstream("/proc/self/clear_refs") << reset_peak << std::flush))
      throw std::runtime_error("cannot reset the peak of resident memory");
    start_ = peak();
  }

  [[nodiscard]] double bytes() const { return peak() - start_; }

 private:
  static constexpr std::string_view reset_peak = "5";

  static double peak() {
    std::ifstream status("/proc/self/status");
    double kibibytes = 0;
    for (std::string word; status >> word;)
      if (word == "VmHWM:" && status >> kibibytes) return 1024 * kibibytes;
    throw std::runtime_error("cannot read the peak of resident memory");
  }

  double start_ = 0;
};

}  // namespace bench
