// The innermost matrix kernels: each keeps one tile of a product in registers.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/runtime/simd/batch.hpp>
#include <loopgrad/runtime/simd/totals.hpp>
#include <utility>

// Forcing a whole kernel inline only pays when its loops and constants then fold.
#ifdef __OPTIMIZE__
#define LOOPGRAD_KERNEL_INLINE [[gnu::always_inline]] inline
#else
#define LOOPGRAD_KERNEL_INLINE inline
#endif

namespace loopgrad::detail {

/// A matrix read in place. Strides count elements, and may be zero or negative.
template <class T>
struct Strided {
  const T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  [[nodiscard]] constexpr T at(std::int64_t row, std::int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  [[nodiscard]] constexpr Strided from(std::int64_t row, std::int64_t column) const {
    return {data + (row * row_stride + column * column_stride), row_stride, column_stride};
  }
  [[nodiscard]] constexpr Strided transposed() const { return {data, column_stride, row_stride}; }
};

namespace matrix {

/// What a kernel does with the product and its destination.
enum class Update : std::uint8_t { assign, add, subtract };

/// What the later parts of a sum over k do, once the first has been written.
constexpr Update continued(Update update, std::int64_t done) {
  return done > 0 && update == Update::assign ? Update::add : update;
}

constexpr std::int64_t smaller(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

constexpr std::int64_t round_down(std::int64_t count, std::int64_t step) { return count / step * step; }

/// How many of `count` elements are handled a batch at a time: none in a constant expression.
template <simd::Real T>
[[gnu::always_inline]] constexpr std::int64_t batched(std::int64_t count) {
  return __builtin_is_constant_evaluated() ? 0 : count & -std::int64_t{simd::width<T>};
}

/// Twelve accumulators, two registers of the right operand and one of the left fit in sixteen registers.
inline constexpr int tile_rows = 6;
inline constexpr int panel_batches = 2;

/// Two multiply-adds start each cycle and take four, so this many independent sums keep the units busy.
inline constexpr int busy_sums = 8;

template <simd::Arithmetic T>
inline constexpr std::int64_t panel_width = 1;
template <simd::Arithmetic T>
  requires simd::Real<T>
inline constexpr std::int64_t panel_width<T> = panel_batches * simd::width<T>;

/// A right operand as panels of `panel_width` adjacent columns, whether packed or in place.
template <simd::Arithmetic T>
struct Panels {
  const T* data;
  std::int64_t row_stride;
  std::int64_t panel_stride;

  [[nodiscard]] constexpr Panels from(std::int64_t row, std::int64_t column) const {
    const std::int64_t start = column / panel_width<T> * panel_stride + column % panel_width<T>;
    return {data + (row * row_stride + start), row_stride, panel_stride};
  }
};

/// A matrix whose rows are contiguous.
template <simd::Arithmetic T>
constexpr Panels<T> panels_in_place(Strided<T> b) {
  return {b.data, b.row_stride, panel_width<T>};
}

template <simd::Real T>
LOOPGRAD_KERNEL_INLINE void update_batch(T* c, simd::Batch<T> product, Update update) {
  if (update == Update::assign)
    simd::store(c, product);
  else
    simd::store(c, update == Update::add ? simd::load(c) + product : simd::load(c) - product);
}

template <simd::Arithmetic T>
[[gnu::always_inline]] constexpr void update_element(T& c, T product, Update update) {
  c = update == Update::assign ? product : static_cast<T>(update == Update::add ? c + product : c - product);
}

template <simd::Real T>
LOOPGRAD_KERNEL_INLINE void update_lanes(T* c, simd::Batch<T> product, int lanes, Update update) {
  if (lanes == simd::width<T>) {
    update_batch(c, product, update);
    return;
  }
  // A masked store is slow on AMD, and stalls the loads of neighbouring rows.
  T elements[simd::width<T>];
  simd::store(elements, product);
#pragma GCC unroll 16
  for (int lane = 0; lane < simd::width<T> - 1; ++lane)
    if (lane < lanes) update_element(c[lane], elements[lane], update);
}

/// Left alone, g++ loads a shared batch again for each use, and the tile is then bound by its loads.
template <simd::Real T>
LOOPGRAD_KERNEL_INLINE void keep_in_register([[maybe_unused]] simd::Batch<T>& batch) {
#if LOOPGRAD_HAS_XSIMD && defined(__SSE2__) && !defined(__clang__)
  auto held = batch.data;
  __asm__("" : "+v"(held));
  batch.data = held;
#endif
}

/// Four elements, each in every lane. A product with one row is bound by its loads, so neighbours share one.
template <simd::Real T>
LOOPGRAD_KERNEL_INLINE void splat_four(const T* from, std::int64_t stride, simd::Batch<T>* to) {
#if LOOPGRAD_HAS_XSIMD && defined(__AVX__) && !defined(__AVX512F__)
  if (stride == 1)
    if constexpr (std::same_as<T, float>) {
      const __m256 both_halves = _mm256_broadcast_ps(reinterpret_cast<const __m128*>(from));
      to[0] = _mm256_permute_ps(both_halves, 0x00);
      to[1] = _mm256_permute_ps(both_halves, 0x55);
      to[2] = _mm256_permute_ps(both_halves, 0xaa);
      to[3] = _mm256_permute_ps(both_halves, 0xff);
      return;
    }
#endif
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) to[i] = simd::splat(from[i * stride]);
}

/// Rows × Batches registers of a product. With `Partial`, the last batch of each row has only `lanes` columns.
/// Taking several `Steps` of k at once pays for static strides; with others it makes g++ shuffle the sums between
/// registers.
template <simd::Real T, int Rows, int Batches, bool Partial = false, int Steps = 1>
class Tile {
 public:
  LOOPGRAD_KERNEL_INLINE static void run(std::int64_t k, Strided<T> a, Panels<T> b, T* c, std::int64_t c_stride,
                                         Update update, int lanes = simd::width<T>) {
    if constexpr (std::same_as<T, float>) {
      constexpr std::int64_t deepest = most_additions * chains;
      for (std::int64_t p = 0; p < k; p += deepest)
        run_once(smaller(deepest, k - p), a.from(0, p), b.from(p, 0), c, c_stride, continued(update, p), lanes);
    } else {
      run_once(k, a, b, c, c_stride, update, lanes);
    }
  }

 private:
  LOOPGRAD_KERNEL_INLINE static void run_once(std::int64_t k, Strided<T> a, Panels<T> b, T* c, std::int64_t c_stride,
                                              Update update, int lanes) {
    Batch sums[static_cast<std::size_t>(chains)][static_cast<std::size_t>(size)];
#pragma GCC unroll 16
    for (int i = 0; i < chains * size; ++i) sums[i / size][i % size] = simd::splat(T{0});
    const std::int64_t whole = round_down(k, unrolled);
    for (std::int64_t p = 0; p < whole; p += unrolled) {
      if constexpr (Rows == 1) {
        Batch left[static_cast<std::size_t>(unrolled)];
        splat_four(a.from(0, p).data, a.column_stride, left);
#pragma GCC unroll 4
        for (int step = 0; step < unrolled; ++step)
          add_row(sums[step % chains], left[step], b.from(p + step, 0), lanes);
      } else {
#pragma GCC unroll 4
        for (int step = 0; step < unrolled; ++step)
          add_outer_product(sums[step % chains], a.from(0, p + step), b.from(p + step, 0), lanes);
      }
    }
    if constexpr (unrolled > 1) {
#pragma GCC unroll 1
      for (std::int64_t p = whole; p < k; ++p) add_outer_product(sums[0], a.from(0, p), b.from(p, 0), lanes);
    }
#pragma GCC unroll 16
    for (int i = size; i < chains * size; ++i) sums[0][i % size] += sums[i / size][i % size];
    if (update == Update::assign) {
      write(sums[0], c, c_stride, Update::assign, lanes);
    } else {
      const Batch sign = simd::splat(update == Update::add ? T{1} : T{-1});
#pragma GCC unroll 16
      for (int i = 0; i < size; ++i) sums[0][i] *= sign;
      write(sums[0], c, c_stride, Update::add, lanes);
    }
  }

  using Batch = simd::Batch<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int size = Rows * Batches;
  /// A small tile splits k between several sums, or each step would wait for the one before.
  static constexpr int chains = 4 * size <= busy_sums ? 4 : 2 * size <= busy_sums ? 2 : 1;
  static constexpr int unrolled = Rows == 1 ? 4 : chains * Steps;

  LOOPGRAD_KERNEL_INLINE static Batch right_batch(Panels<T> b, int j, int lanes) {
    const T* from = b.from(0, std::int64_t{j} * width).data;
    return Partial && j == Batches - 1 ? simd::load_first(from, lanes, T{0}) : simd::load(from);
  }

  LOOPGRAD_KERNEL_INLINE static void add_row(Batch* sums, Batch factor, Panels<T> b, int lanes) {
#pragma GCC unroll 16
    for (int j = 0; j < Batches; ++j) sums[j] = simd::fma(factor, right_batch(b, j, lanes), sums[j]);
  }

  LOOPGRAD_KERNEL_INLINE static void add_outer_product(Batch* sums, Strided<T> a, Panels<T> b, int lanes) {
    Batch right[static_cast<std::size_t>(Batches)];
#pragma GCC unroll 16
    for (int j = 0; j < Batches; ++j) {
      right[j] = right_batch(b, j, lanes);
      if constexpr (Rows > 1) keep_in_register<T>(right[j]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < Rows; ++i) {
      const Batch left = simd::splat(a.at(i, 0));
#pragma GCC unroll 16
      for (int j = 0; j < Batches; ++j) sums[i * Batches + j] = simd::fma(left, right[j], sums[i * Batches + j]);
    }
  }

  LOOPGRAD_KERNEL_INLINE static void write(const Batch* sums, T* c, std::int64_t c_stride, Update update, int lanes) {
#pragma GCC unroll 16
    for (int i = 0; i < size; ++i) {
      T* to = c + (i / Batches * c_stride + std::int64_t{i % Batches} * width);
      if (Partial && i % Batches == Batches - 1)
        update_lanes(to, sums[i], lanes, update);
      else
        update_batch(to, sums[i], update);
    }
  }
};

#if LOOPGRAD_HAS_XSIMD
/// Transposes each 2 × 2 arrangement of runs of `Run` lanes that the two batches form.
template <simd::Real T, int Run, int... Lane>
LOOPGRAD_KERNEL_INLINE void exchange_runs(simd::Batch<T>& upper, simd::Batch<T>& lower,
                                          std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int width = simd::width<T>;
  const auto a = upper.data;
  const auto b = lower.data;
  upper.data = __builtin_shufflevector(a, b, ((Lane & Run) != 0 ? width + Lane - Run : Lane)...);
  lower.data = __builtin_shufflevector(a, b, ((Lane & Run) != 0 ? width + Lane : Lane + Run)...);
}
#endif

/// Transposes `width` batches in place.
template <simd::Real T, int Run = simd::width<T> / 2>
LOOPGRAD_KERNEL_INLINE void transpose_batches([[maybe_unused]] simd::Batch<T>* rows) {
#if LOOPGRAD_HAS_XSIMD
  if constexpr (Run > 0) {
#pragma GCC unroll 16
    for (int i = 0; i < simd::width<T>; ++i)
      if ((i & Run) == 0)
        exchange_runs<T, Run>(rows[i], rows[i + Run], std::make_integer_sequence<int, simd::width<T>>{});
    transpose_batches<T, Run / 2>(rows);
  }
#endif
}

/// Lane i of the result is the sum of the lanes of rows[i]. It overwrites the `width` rows.
template <simd::Real T, int Run = 1>
LOOPGRAD_KERNEL_INLINE simd::Batch<T> sum_each_batch(simd::Batch<T>* rows) {
#if LOOPGRAD_HAS_XSIMD
  if constexpr (Run < simd::width<T>) {
#pragma GCC unroll 16
    for (int i = 0; i < simd::width<T>; i += 2 * Run) {
      exchange_runs<T, Run>(rows[i], rows[i + Run], std::make_integer_sequence<int, simd::width<T>>{});
      rows[i] += rows[i + Run];
    }
    return sum_each_batch<T, 2 * Run>(rows);
  }
#endif
  return rows[0];
}

/// y = factor · x
template <simd::Real T>
LOOPGRAD_KERNEL_INLINE void scale_row(std::int64_t count, T factor, const T* x, T* y) {
  for (std::int64_t i = 0; i < batched<T>(count); i += simd::width<T>)
    simd::store(y + i, simd::splat(factor) * simd::load(x + i));
  for (std::int64_t i = batched<T>(count); i < count; ++i) y[i] = factor * x[i];
}

/// y += factor · x
template <simd::Real T>
LOOPGRAD_KERNEL_INLINE constexpr void add_multiple(std::int64_t count, T factor, const T* x, T* y) {
  for (std::int64_t i = 0; i < batched<T>(count); i += simd::width<T>)
    simd::store(y + i, simd::fma(simd::splat(factor), simd::load(x + i), simd::load(y + i)));
  for (std::int64_t i = batched<T>(count); i < count; ++i) y[i] = simd::fma(factor, x[i], y[i]);
}

template <simd::Real T>
LOOPGRAD_KERNEL_INLINE T dot_contiguous(std::int64_t k, const T* x, const T* y) {
  constexpr std::int64_t width = simd::width<T>;
  constexpr int chains = 4;
  const simd::Batch<T> zero = simd::splat(T{0});
  simd::Batch<T> sums[chains] = {zero, zero, zero, zero};
  const std::int64_t chained = round_down(k, chains * width);
  const std::int64_t whole = batched<T>(k);
  for (std::int64_t p = 0; p < chained; p += chains * width) {
#pragma GCC unroll 4
    for (int i = 0; i < chains; ++i)
      sums[i] = simd::fma(simd::load(x + p + i * width), simd::load(y + p + i * width), sums[i]);
  }
  for (std::int64_t p = chained; p < whole; p += width)
    sums[0] = simd::fma(simd::load(x + p), simd::load(y + p), sums[0]);
  if (const auto lanes = static_cast<int>(k - whole); lanes > 0)
    sums[1] = simd::fma(simd::load_first(x + whole, lanes, T{0}), simd::load_first(y + whole, lanes, T{0}), sums[1]);
  return simd::sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

template <simd::Real T>
inline constexpr int dot_tile_rows = simd::width<T> < busy_sums ? busy_sums : simd::width<T>;

/// The dot products of x with `dot_tile_rows` contiguous rows.
template <simd::Real T>
LOOPGRAD_KERNEL_INLINE void dot_tile(std::int64_t k, const T* x, const T* rows, std::int64_t row_stride, T* c,
                                     Update update) {
  constexpr int width = simd::width<T>;
  constexpr int count = dot_tile_rows<T>;
  simd::Batch<T> sums[static_cast<std::size_t>(count)];
#pragma GCC unroll 16
  for (int i = 0; i < count; ++i) sums[i] = simd::splat(T{0});
  const std::int64_t whole = batched<T>(k);
  for (std::int64_t p = 0; p < whole; p += width) {
    const simd::Batch<T> shared = simd::load(x + p);
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) sums[i] = simd::fma(simd::load(rows + i * row_stride + p), shared, sums[i]);
  }
  if (const auto lanes = static_cast<int>(k - whole); lanes > 0) {
    const simd::Batch<T> shared = simd::load_first(x + whole, lanes, T{0});
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i)
      sums[i] = simd::fma(simd::load_first(rows + i * row_stride + whole, lanes, T{0}), shared, sums[i]);
  }
#pragma GCC unroll 16
  for (int i = 0; i < count; i += width) update_batch(c + i, sum_each_batch<T>(sums + i), update);
}

}  // namespace matrix
}  // namespace loopgrad::detail
