#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/data/errors.hpp>
#include <new>
#include <type_traits>
#include <utility>

#if defined(__linux__) && __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

namespace loopgrad::detail_data {

/// Large tables and stacks otherwise spend much of their time on page walks and faults. It is only advice.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) noexcept {
#if defined(__linux__) && defined(MADV_HUGEPAGE)
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (bytes >= 2 * huge_page) {
    const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(memory)) % huge_page;
    ::madvise(static_cast<char*>(memory) + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
}

/// Copies between ranges that do not overlap.
template <class T>
constexpr void copy_elements(const T* from, std::int64_t count, T* to) noexcept {
  if (std::is_constant_evaluated())
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[i];
  else if (count > 0)
    __builtin_memcpy(to, from, static_cast<std::size_t>(count) * sizeof(T));
}

/// Asks for the start of a range; the processor follows a longer one by itself.
template <bool ForWriting = false, class T>
[[gnu::always_inline]] constexpr void prefetch_elements(const T* first, std::int64_t count) noexcept {
  if (!__builtin_is_constant_evaluated()) {
    constexpr std::int64_t line = 64 / sizeof(T);
    const std::int64_t end = count < 8 * line ? count : 8 * line;
    for (std::int64_t i = 0; i < end; i += line) __builtin_prefetch(first + i, ForWriting ? 1 : 0);
  }
}

/// Owned storage: uninitialised and aligned to a cache line at run time, zeros in a constant expression.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>, "loopgrad: a buffer never constructs or destroys its elements");

 public:
  static constexpr std::size_t alignment = 64;

  constexpr Buffer() noexcept = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  constexpr Buffer(Buffer&& other) noexcept { swap(other); }
  constexpr Buffer& operator=(Buffer&& other) noexcept {
    Buffer taken(std::move(other));
    swap(taken);
    return *this;
  }
  constexpr ~Buffer() { release(); }

  [[nodiscard]] constexpr T* data() noexcept { return data_; }
  [[nodiscard]] constexpr const T* data() const noexcept { return data_; }
  [[nodiscard]] constexpr std::int64_t capacity() const noexcept { return capacity_; }

  /// Room for `count` elements. The contents are lost if it has to grow.
  constexpr T* reserve(std::int64_t count) {
    if (count > capacity_) [[unlikely]]
      reallocate(count, 0);
    return data_;
  }

  /// Room for `count` elements, keeping the first `used`. It at least doubles, so appending is amortised.
  constexpr T* grow(std::int64_t count, std::int64_t used) {
    if (count > capacity_) [[unlikely]]
      reallocate(count / 2 < capacity_ ? 2 * capacity_ : count, used);
    return data_;
  }

  constexpr void swap(Buffer& other) noexcept {
    T* const elements = data_;
    const std::int64_t count = capacity_;
    data_ = other.data_;
    capacity_ = other.capacity_;
    other.data_ = elements;
    other.capacity_ = count;
  }

 private:
  // Not `cold`: every new tensor calls it, and g++ would then optimise the rest of the caller for size.
  [[gnu::noinline]] constexpr void reallocate(std::int64_t count, std::int64_t used) {
    if (count > PTRDIFF_MAX / static_cast<std::int64_t>(sizeof(T))) {
      raise<LimitError>({"allocation", nullptr, 0}, "{} elements of {} bytes exceed the address space", count,
                        sizeof(T));
    }
    const auto length = static_cast<std::size_t>(count);
    T* fresh = nullptr;
    if (std::is_constant_evaluated()) {
      fresh = new T[length]();
    } else {
      fresh = static_cast<T*>(::operator new(length * sizeof(T), std::align_val_t{alignment}));
      prefer_huge_pages(fresh, length * sizeof(T));
    }
    if (data_ != nullptr) copy_elements(data_, used, fresh);
    release();
    data_ = fresh;
    capacity_ = count;
  }

  constexpr void release() noexcept {
    if (data_ == nullptr) return;
    if (std::is_constant_evaluated())
      delete[] data_;
    else
      ::operator delete(data_, std::align_val_t{alignment});
  }

  T* data_ = nullptr;
  std::int64_t capacity_ = 0;
};

}  // namespace loopgrad::detail_data
