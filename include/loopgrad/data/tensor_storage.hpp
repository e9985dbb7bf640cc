#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/data/extents.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail_data {

inline constexpr std::size_t max_inline_bytes = std::size_t{32} * 1024;

template <class T, std::size_t... Extents>
constexpr bool fits_inline() {
  // In floating point, so that a huge static shape cannot wrap round to a small one.
  return dyn_count<Extents...> == 0 &&
         (static_cast<double>(sizeof(T)) * ... * static_cast<double>(Extents)) <= static_cast<double>(max_inline_bytes);
}

/// The elements of a small static tensor. Trivially copyable, so it can be a `constexpr` variable.
template <class T, std::size_t... Extents>
class InlineStorage : public DenseLayout<Extents...> {
  static constexpr std::size_t count = (Extents * ...);

 public:
  [[nodiscard]] constexpr T* data() noexcept { return elements_; }
  [[nodiscard]] constexpr const T* data() const noexcept { return elements_; }

 protected:
  constexpr void allocate(const std::array<std::int64_t, sizeof...(Extents)>& extents, Site site) {
    this->checked_size(extents, site);
  }

 private:
  T elements_[count == 0 ? 1 : count]{};  // NOLINT(*-avoid-c-arrays): cheaper than std::array to constant-evaluate
};

/// The elements of any other tensor. Moving from it leaves its `dyn` extents 0.
template <class T, std::size_t... Extents>
class HeapStorage : public DenseLayout<Extents...> {
 public:
  constexpr HeapStorage() noexcept = default;
  constexpr HeapStorage(const HeapStorage& other) : DenseLayout<Extents...>() { *this = other; }
  constexpr HeapStorage(HeapStorage&& other) noexcept : DenseLayout<Extents...>() { *this = std::move(other); }
  constexpr ~HeapStorage() = default;

  constexpr HeapStorage& operator=(const HeapStorage& other) {
    // A static tensor that was moved from has its size but no elements.
    const std::int64_t count = other.data() == nullptr ? 0 : other.size();
    if (this != &other) {
      copy_elements(other.data(), count, buffer_.reserve(count));
      this->set_shape(other.shape());
    }
    return *this;
  }

  constexpr HeapStorage& operator=(HeapStorage&& other) noexcept {
    if (this != &other) {
      buffer_ = std::move(other.buffer_);
      this->set_shape(other.shape());
      other.set_shape({});
    }
    return *this;
  }

  [[nodiscard]] constexpr T* data() noexcept { return buffer_.data(); }
  [[nodiscard]] constexpr const T* data() const noexcept { return buffer_.data(); }

 protected:
  /// Leaves the elements uninitialised.
  constexpr void allocate(const std::array<std::int64_t, sizeof...(Extents)>& extents, Site site) {
    buffer_.reserve(this->checked_size(extents, site));
    this->set_shape(extents);
  }

 private:
  friend struct TensorAccess;
  Buffer<T> buffer_;
};

template <class T, std::size_t... Extents>
using TensorStorage =
    std::conditional_t<fits_inline<T, Extents...>(), InlineStorage<T, Extents...>, HeapStorage<T, Extents...>>;

}  // namespace loopgrad::detail_data
