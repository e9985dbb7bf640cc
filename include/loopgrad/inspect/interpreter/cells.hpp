// The interpreter's values. Elements of every type are held alike, so that only kernels depend on types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/ir/element_type.hpp>
#include <utility>
#include <vector>

namespace loopgrad::detail::interpreter {

/// Names the place where a NaN or an infinity was made. Of two, the lower is the better explanation.
using Origin = Int;

inline constexpr Origin no_origin = INT64_MAX;

template <class Later, class T>
using LateVector = std::vector<Late<Later, T>>;

struct Cell {
  Int bits = 0;  // as `to_bits` gives them
  Origin origin = no_origin;
};

constexpr bool is_finite(Type type, Int bits) {
  constexpr Int exponent = Int{0x7FF} << 52;
  return !is_real(type) || (bits & exponent) != exponent;
}

constexpr bool is_nan(Int bits) { return __builtin_isnan(from_bits<double>(bits)) != 0; }

/// A tensor's row-major elements, which copies share until one is written. It spares the header `<memory>`.
template <class Element>
class Shared {
 public:
  Shared() = default;
  explicit Shared(Int count) : store_(new Store{1, std::vector<Element>(static_cast<std::size_t>(count)), {}}) {}
  Shared(const Shared& other) : store_(other.store_) {
    if (store_ != nullptr) ++store_->owners;
  }
  Shared& operator=(Shared other) {
    std::swap(store_, other.store_);
    return *this;
  }
  ~Shared() {
    if (store_ != nullptr && --store_->owners == 0) delete store_;
  }

  [[nodiscard]] const std::vector<Element>& elements() const { return store_->elements; }

  [[nodiscard]] std::vector<Element>& writable() {
    if (store_->owners > 1) {
      Shared copy(0);
      copy.store_->elements = store_->elements;
      std::swap(store_, copy.store_);
    }
    store_->converted.clear();
    return store_->elements;
  }

  /// Room for the same elements in their own type, as a call's kernel takes them. Writing empties it.
  [[nodiscard]] LateVector<Element, std::byte>& converted() const { return store_->converted; }

  [[nodiscard]] bool is_held() const { return store_ != nullptr; }

 private:
  struct Store {
    int owners;
    std::vector<Element> elements;
    LateVector<Element, std::byte> converted;
  };

  Store* store_ = nullptr;
};

/// A scalar, or a tensor. Extents are the values of other nodes.
template <class Element = Cell>
struct Value {
  Element scalar;
  Shared<Element> tensor;

  [[nodiscard]] Int size() const { return tensor.is_held() ? static_cast<Int>(tensor.elements().size()) : 1; }
  [[nodiscard]] const Element* cells() const { return tensor.is_held() ? tensor.elements().data() : &scalar; }
  [[nodiscard]] Element* writable() { return tensor.is_held() ? tensor.writable().data() : &scalar; }
};

}  // namespace loopgrad::detail::interpreter
