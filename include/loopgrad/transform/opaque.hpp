// Lends any C++ object to a traced function, which can only pass it on. Its address travels as an integer.
#pragma once

#include <bit>
#include <cstdint>
#include <loopgrad/ops/external.hpp>
#include <loopgrad/transform/arguments.hpp>
#include <memory>
#include <tuple>

namespace loopgrad {

/// What `opaque` returns. The object must outlive the call that is given this.
template <class T>
class Opaque {
 public:
  explicit Opaque(const T& object) : object_(std::addressof(object)) {}

  /// The object that is lent.
  [[nodiscard]] const T& get() const { return *object_; }

 private:
  const T* object_;
};

/// What a traced function sees of an `Opaque<T>`.
template <class T>
struct TracedOpaque {
  Expr<std::int64_t> address;
};

/// `opaque(object)`: an argument that lends `object`, for `external` to receive as a `const` reference.
template <class... T>
  requires(sizeof...(T) == 1)
[[nodiscard]] Opaque<T...> opaque(const T&... object) {
  return Opaque<T...>(object...);
}

namespace detail {

template <class T>
struct TracedLeaf<Opaque<T>> {
  using type = TracedOpaque<T>;

  static std::tuple<Late<T, Int>> data(const Opaque<T>& lent) {
    return {static_cast<Int>(std::bit_cast<std::intptr_t>(std::addressof(lent.get())))};
  }
};

/// An integer in a group is no object, although it has the same form.
template <class T, Alike<TracedOpaque<T>> A>
inline constexpr bool can_bind<TracedOpaque<T>, A> = false;

template <class T>
struct SeenOutside<TracedOpaque<T>> {
  static const T& operand(Int address) { return *std::bit_cast<const T*>(static_cast<std::intptr_t>(address)); }
};

}  // namespace detail
}  // namespace loopgrad
