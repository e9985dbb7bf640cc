// The counters behind cost.hpp.
#include "random/cost.hpp"

#include <cstddef>

#include "exec/counted_allocations.hpp"

namespace {

std::int64_t work = 0;

void count_words(std::size_t bytes) { work += static_cast<std::int64_t>(bytes / sizeof(double)); }

}  // namespace

Cost cost_so_far() { return {work, Allocations::bytes_made}; }

// NOLINTBEGIN(readability-identifier-naming): the compiler and the linker fix these names
extern "C" {

void __sanitizer_cov_trace_pc() { ++work; }

void* __real_memcpy(void* to, const void* from, std::size_t bytes);
void* __real_memmove(void* to, const void* from, std::size_t bytes);
void* __real_memset(void* to, int value, std::size_t bytes);

void* __wrap_memcpy(void* to, const void* from, std::size_t bytes) {
  count_words(bytes);
  return __real_memcpy(to, from, bytes);
}

void* __wrap_memmove(void* to, const void* from, std::size_t bytes) {
  count_words(bytes);
  return __real_memmove(to, from, bytes);
}

void* __wrap_memset(void* to, int value, std::size_t bytes) {
  count_words(bytes);
  return __real_memset(to, value, bytes);
}
}
// NOLINTEND(readability-identifier-naming)
