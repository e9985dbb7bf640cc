// Replaces the global allocator with one that counts, and can be told to fail. Only one file of a program includes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

struct Allocations {
  static constexpr std::int64_t never = -1;

  static inline std::int64_t made = 0;
  static inline std::int64_t live = 0;
  static inline std::int64_t bytes_made = 0;
  static inline std::int64_t failing = never;  // the value of `made` at which one fails

  static void* allocate(std::size_t bytes, std::size_t alignment) {
    void* memory = nullptr;
    if (made++ == failing || posix_memalign(&memory, alignment, bytes == 0 ? 1 : bytes) != 0) throw std::bad_alloc();
    ++live;
    bytes_made += static_cast<std::int64_t>(bytes);
    return memory;
  }

  static void release(void* memory) {
    live -= memory != nullptr ? 1 : 0;
    std::free(memory);  // NOLINT(*-no-malloc)
  }
};

template <class Action>
std::int64_t allocations_in(Action action) {
  const std::int64_t before = Allocations::made;
  action();
  return Allocations::made - before;
}

// NOLINTBEGIN(misc-definitions-in-headers): replacements may not be inline
void* operator new(std::size_t bytes) { return Allocations::allocate(bytes, alignof(std::max_align_t)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return Allocations::allocate(bytes, static_cast<std::size_t>(alignment));
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return operator new(bytes); }
void operator delete(void* memory) noexcept { Allocations::release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { Allocations::release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { Allocations::release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  Allocations::release(memory);
}
// NOLINTEND(misc-definitions-in-headers)
