#pragma once

#include <bit>
#include <loopgrad/config.hpp>
#include <type_traits>

namespace loopgrad::detail {

/// The one value of an empty function object. A `[&]` lambda that captured nothing has no default constructor.
template <class F>
constexpr F make_empty() {
  if constexpr (std::is_default_constructible_v<F>)
    return F{};
  else
    return std::bit_cast<F>(char{});
}

/// Holds a function object, and is empty if that is. `Position` keeps two such bases apart.
template <class F, int Position = 0, bool = std::is_empty_v<F>>
class Stored {
 public:
  constexpr explicit Stored(const F& function) : function_(function) {}
  [[nodiscard]] constexpr const F& stored() const { return function_; }

 private:
  F function_;
};

template <class F, int Position>
class Stored<F, Position, true> {
 public:
  constexpr Stored() = default;
  constexpr explicit Stored(const F& /*function*/) {}
  [[nodiscard]] static constexpr F stored() { return make_empty<F>(); }
};

}  // namespace loopgrad::detail
