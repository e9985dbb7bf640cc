// The memory of a unit, as its caller holds it. Its type is left out, so that the unit can be planned after the caller,
// at the end of the file: only there does g++ collect its garbage between one unit and the next.
#pragma once

#include <loopgrad/config.hpp>
#include <utility>

namespace loopgrad::detail {

class UnitMemory {
 public:
  /// Whether the unit has yet to run in this call of the program.
  bool is_unused = true;

  constexpr UnitMemory() = default;
  constexpr UnitMemory(UnitMemory&& other) noexcept
      : held_(std::exchange(other.held_, nullptr)), release_(other.release_) {}
  constexpr UnitMemory& operator=(UnitMemory&& other) noexcept {
    std::swap(held_, other.held_);
    std::swap(release_, other.release_);
    return *this;
  }
  constexpr ~UnitMemory() {
    if (held_ != nullptr) release_(held_);
  }

  /// Makes it if need be. `Contents` is always the same.
  template <class Contents>
  constexpr Contents& as() {
    if (held_ == nullptr) [[unlikely]] {
      held_ = new Holder<Contents>;
      release_ = release<Contents>;
    }
    return static_cast<Holder<Contents>*>(held_)->contents;
  }

 private:
  struct Held {};

  template <class Contents>
  struct Holder : Held {
    Contents contents;
  };

  template <class Contents>
  static constexpr void release(Held* held) {
    delete static_cast<Holder<Contents>*>(held);
  }

  Held* held_ = nullptr;
  void (*release_)(Held*) = nullptr;
};

}  // namespace loopgrad::detail
