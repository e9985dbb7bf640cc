#pragma once

// Runs an update rule over one parameter, a SIMD batch at a time.

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/runtime/simd/batch.hpp>
#include <utility>

namespace loopgrad::detail::optim {

using simd::Batch;

template <simd::Real T>
[[gnu::always_inline]] inline Batch<T> setting(double value) {
  return simd::splat(static_cast<T>(value));
}

template <class Lanes>
[[gnu::always_inline]] inline Lanes square_root(Lanes x) {
  using std::sqrt;
  return sqrt(x);
}

/// An average that gets no gradient decays to a subnormal number and sticks there, making every later step slow.
template <simd::Real T>
[[gnu::always_inline]] inline Batch<T> flush_subnormal(Batch<T> x) {
  using std::abs;
  return simd::select(abs(x) < simd::splat(std::numeric_limits<T>::min()), simd::splat(T{0}), x);
}

/// What a sparse step does with the rows that its gradient leaves out.
enum class MissingRows : std::uint8_t { skip, update };

/// Applies `kernel(gradient, parameter, state...)` to `Count` arrays of one shape: the parameter, then its state.
template <simd::Real T, class Kernel, std::size_t Count>
class Updater {
 public:
  Updater(const Kernel& kernel, double gradient_scale, const std::array<T*, Count>& arrays)
      : kernel_(kernel), scale_(setting<T>(gradient_scale)), arrays_(arrays) {}

  void dense(const T* gradient, std::int64_t size) const { run<true>(gradient, 0, size, every_array); }

  template <MissingRows Missing, class Slices>
  void sparse(const Slices& gradient) const {
    const std::int64_t width = gradient.row_size();
    const auto indices = gradient.indices();
    const T* row = gradient.values().data();
    [[maybe_unused]] std::int64_t done = 0;
    for (std::size_t position = 0; position < indices.size(); ++position, row += width) {
      const std::int64_t begin = indices[position] * width;
      if constexpr (Missing == MissingRows::update) {
        run<false>(nullptr, done, begin - done, every_array);
        done = begin + width;
      } else if (position + rows_ahead < indices.size()) {
        prefetch(indices[position + rows_ahead] * width, width);
      }
      run<true>(row, begin, width, every_array);
    }
    if constexpr (Missing == MissingRows::update)
      run<false>(nullptr, done, leaf_access::size_of(gradient) - done, every_array);
  }

 private:
  static constexpr std::make_index_sequence<Count> every_array{};
  static constexpr std::size_t rows_ahead = 4;

  [[gnu::always_inline]] void prefetch(std::int64_t begin, std::int64_t width) const {
    for (const T* array : arrays_) prefetch_elements<true>(array + begin, width);
  }

  template <bool HasGradient, std::size_t... Is>
  void run(const T* gradient, std::int64_t begin, std::int64_t size, std::index_sequence<Is...> /*arrays*/) const {
    // Copies stay in registers; the stores below might alias the members.
    const Kernel kernel = kernel_;
    const Batch<T> scale = scale_;
    const Batch<T> zero = simd::splat(T{0});
    const std::array<T*, Count> arrays{(arrays_[Is] + begin)...};
    std::int64_t i = 0;
    for (; i + simd::width<T> <= size; i += simd::width<T>) {
      std::array<Batch<T>, Count> values{simd::load(arrays[Is] + i)...};
      kernel(HasGradient ? simd::load(gradient + i) * scale : zero, values[Is]...);
      (simd::store(arrays[Is] + i, values[Is]), ...);
    }
    if (const auto rest = static_cast<int>(size - i); rest > 0) {
      std::array<Batch<T>, Count> values{simd::load_first(arrays[Is] + i, rest, T{0})...};
      kernel(HasGradient ? simd::load_first(gradient + i, rest, T{0}) * scale : zero, values[Is]...);
      (simd::store_first(arrays[Is] + i, values[Is], rest), ...);
    }
  }

  Kernel kernel_;
  Batch<T> scale_;
  std::array<T*, Count> arrays_;
};

}  // namespace loopgrad::detail::optim
