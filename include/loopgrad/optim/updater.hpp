#pragma once

// Runs an update rule over one parameter, a SIMD batch at a time.

#include <array>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/optim/arithmetic.hpp>
#include <loopgrad/runtime/simd/batch.hpp>
#include <utility>

namespace loopgrad::detail::optim {

/// What a sparse step does with the rows that its gradient leaves out.
enum class MissingRows : std::uint8_t { skip, update };

/// A kernel that squares gradients. Its `update` returns false when a square leaves the range of its type, and
/// `update_wide` then takes that element.
template <class Kernel>
concept Squaring = requires { &Kernel::update_wide; };

/// Applies `kernel.update(gradient, parameter, state...)` to `Count` arrays of one shape: the parameter, then its
/// state.
template <simd::Real T, class Kernel, std::size_t Count>
class Updater {
 public:
  Updater(const Kernel& kernel, double gradient_scale, const std::array<T*, Count>& arrays)
      : kernel_(kernel), scale_(gradient_scale), arrays_(arrays) {}

  void dense(const T* gradient, std::int64_t size) const {
    // Copies stay in registers; the stores might alias the members.
    const Kernel kernel = kernel_;
    const Scale<T> scale = scale_;
    run<true>(kernel, scale, gradient, 0, size, every_array);
  }

  template <MissingRows Missing, class Slices>
  void sparse(const Slices& gradient) const {
    const Kernel kernel = kernel_;
    const Scale<T> scale = scale_;
    const std::int64_t width = gradient.row_size();
    const auto indices = gradient.indices();
    [[maybe_unused]] std::int64_t done = 0;
    for (std::size_t position = 0; position < indices.size(); ++position) {
      const T* row = gradient.values().data() + (static_cast<std::int64_t>(position) * width);
      const std::int64_t begin = indices[position] * width;
      if constexpr (Missing == MissingRows::update) {
        run<false>(kernel, scale, nullptr, done, begin - done, every_array);
        done = begin + width;
      } else if (position + rows_ahead < indices.size()) {
        prefetch(indices[position + rows_ahead] * width, width);
      }
      run<true>(kernel, scale, row, begin, width, every_array);
    }
    if constexpr (Missing == MissingRows::update)
      run<false>(kernel, scale, nullptr, done, leaf_access::size_of(gradient) - done, every_array);
  }

 private:
  static constexpr std::make_index_sequence<Count> every_array{};
  static constexpr std::size_t rows_ahead = 4;

  [[gnu::always_inline]] void prefetch(std::int64_t begin, std::int64_t width) const {
    for (const T* array : arrays_) prefetch_elements<true>(array + begin, width);
  }

  template <class... Values>
  [[gnu::always_inline]] static bool try_update(const Kernel& kernel, Batch<T> gradient, Values&... values) {
    if constexpr (Squaring<Kernel>) {
      return kernel.update(gradient, values...);
    } else {
      kernel.update(gradient, values...);
      return true;
    }
  }

  template <bool HasGradient, std::size_t... Is>
  [[gnu::always_inline]] void run(const Kernel& kernel, const Scale<T>& scale, const T* gradient, std::int64_t begin,
                                  std::int64_t size, std::index_sequence<Is...> /*arrays*/) const {
    const Batch<T> zero = simd::splat(T{0});
    const std::array<T*, Count> arrays{(arrays_[Is] + begin)...};
    std::int64_t i = 0;
    for (; i + simd::width<T> <= size; i += simd::width<T>) {
      std::array<Batch<T>, Count> values{simd::load(arrays[Is] + i)...};
      const Batch<T> scaled = HasGradient ? scale(simd::load(gradient + i)) : zero;
      if (try_update(kernel, scaled, values[Is]...)) [[likely]]
        (simd::store(arrays[Is] + i, values[Is]), ...);
      else
        run_singly(HasGradient ? gradient + i : nullptr, begin + i, simd::width<T>, every_array);
    }
    if (const auto rest = static_cast<int>(size - i); rest > 0) {
      std::array<Batch<T>, Count> values{simd::load_first(arrays[Is] + i, rest, T{0})...};
      const Batch<T> scaled = HasGradient ? scale(simd::load_first(gradient + i, rest, T{0})) : zero;
      if (try_update(kernel, scaled, values[Is]...)) [[likely]]
        (simd::store_first(arrays[Is] + i, values[Is], rest), ...);
      else
        run_singly(HasGradient ? gradient + i : nullptr, begin + i, rest, every_array);
    }
  }

  /// An element that fits gets the same bits here as in a batch, so no result depends on its neighbours.
  template <std::size_t... Is>
  [[gnu::noinline, gnu::cold]] void run_singly(const T* gradient, std::int64_t begin, int size,
                                               std::index_sequence<Is...> /*arrays*/) const {
    if constexpr (Squaring<Kernel>) {
      for (int i = 0; i < size; ++i) {
        const std::array<T*, Count> elements{(arrays_[Is] + begin + i)...};
        std::array<Batch<T>, Count> values{simd::splat(*elements[Is])...};
        const Batch<T> scaled = scale_(simd::splat(gradient == nullptr ? T{0} : gradient[i]));
        if (kernel_.update(scaled, values[Is]...)) {
          (simd::store_first(elements[Is], values[Is], 1), ...);
        } else {
          T element{};
          simd::store_first(&element, scaled, 1);
          kernel_.update_wide(optim::widen(element), *elements[Is]...);
        }
      }
    }
  }

  Kernel kernel_;
  Scale<T> scale_;
  std::array<T*, Count> arrays_;
};

}  // namespace loopgrad::detail::optim
