// Carries a pass's state from one constant expression to the next. A class lists its state once, in a member
// `carry(archive)`, which serves for saving and for loading.
#pragma once

#include <loopgrad/ir/frozen.hpp>
#include <utility>

namespace loopgrad::detail {

template <class T>
struct Shelf {
  Frozen<T, max_table_size> saved;
};

template <class... Ts>
struct Snapshot : Shelf<int>, Shelf<Ts>... {
  template <class... Members>
  constexpr void operator()(const Members&... members) {
    (save(members), ...);
  }

  [[nodiscard]] constexpr bool fits() const { return Shelf<int>::saved.fits() && (Shelf<Ts>::saved.fits() && ...); }

 private:
  template <class T>
  constexpr void save(const T& value) {
    Shelf<T>::saved.push(value);
  }

  template <class T>
  constexpr void save(const Vector<T>& values) {
    save(values.size);
    Frozen<T, max_table_size>& to = Shelf<T>::saved;
    const int start = std::exchange(to.size, to.size + values.size);
    for (int k = to.fits() ? 0 : values.size; k < values.size; ++k) to.items[start + k] = values.items[k];
  }
};

template <class T>
struct ShelfReader {
  const T* next;
};

template <class... Ts>
class Loader : ShelfReader<int>, ShelfReader<Ts>... {
 public:
  constexpr explicit Loader(const Snapshot<Ts...>& from)
      : ShelfReader<int>{from.Shelf<int>::saved.items}, ShelfReader<Ts>{from.Shelf<Ts>::saved.items}... {}

  template <class... Members>
  constexpr void operator()(Members&... members) {
    (load(members), ...);
  }

 private:
  template <class T>
  constexpr void load(T& value) {
    value = *ShelfReader<T>::next++;
  }

  template <class T>
  constexpr void load(Vector<T>& values) {
    const int count = *ShelfReader<int>::next++;
    values.size = 0;
    values.append(ShelfReader<T>::next, count);
    ShelfReader<T>::next += count;
  }
};

}  // namespace loopgrad::detail
