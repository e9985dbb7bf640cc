// Matrix products in registers, for the sizes of the hand-written baselines.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>
#include <xsimd/xsimd.hpp>

namespace by_hand {

using Batch = xsimd::batch<float>;
using Floats = std::vector<float, xsimd::aligned_allocator<float, 64>>;

inline constexpr std::size_t lanes = Batch::size;
// Twelve sums, two operands and a broadcast fill sixteen registers.
inline constexpr std::size_t tile_rows = 6;
inline constexpr std::size_t panel_width = 2 * lanes;

inline Batch load(const float* from) { return Batch::load_unaligned(from); }
inline void store(float* to, Batch batch) { batch.store_unaligned(to); }

inline float sum_lanes(Batch batch) {
  float elements[lanes];
  store(elements, batch);
  float sum = 0;
  for (const float element : elements) sum += element;
  return sum;
}

/// Where the left factor's elements are. A tile is `tile_rows` rows.
struct LeftLayout {
  std::size_t row_stride;
  std::size_t depth_stride;
  bool is_packed = false;

  [[nodiscard]] constexpr std::size_t tile_stride(std::size_t depth) const {
    return tile_rows * (is_packed ? depth : row_stride);
  }
};

constexpr LeftLayout row_major(std::size_t row_stride) { return {row_stride, 1}; }
constexpr LeftLayout transposed(std::size_t depth_stride) { return {1, depth_stride}; }
/// As `pack_panels<tile_rows>` leaves it.
inline constexpr LeftLayout packed{1, tile_rows, true};

/// Copies `depth` x `Columns` elements into panels of `Width` columns, each contiguous.
template <std::size_t Width, std::size_t Columns>
void pack_panels(const float* from, std::size_t depth, std::size_t depth_stride, std::size_t column_stride, float* to) {
  // Blocks of rows, so that neither side is walked with a stride that maps to few cache sets.
  constexpr std::size_t block = 8;
  for (std::size_t first = 0; first < depth; first += block) {
    const auto copy = [&](std::size_t column, std::size_t width) {
      for (std::size_t k = first; k < std::min(depth, first + block); ++k) {
        const float* __restrict source = from + k * depth_stride + column * column_stride;
        float* __restrict target = to + column * depth + k * Width;
        for (std::size_t j = 0; j < width; ++j) target[j] = source[j * column_stride];
      }
    };
    constexpr std::size_t whole = Columns / Width * Width;
    for (std::size_t column = 0; column < whole; column += Width) copy(column, Width);
    copy(whole, Columns - whole);
  }
}

/// Adds to one tile of `out`. `upcoming` is memory to prefetch meanwhile, at a quarter of the panel's pace.
template <std::size_t Rows, LeftLayout layout>
[[gnu::noinline]] void add_tile(const float* left, const float* panel, std::size_t panel_stride, std::size_t depth,
                                float* out, std::size_t out_stride, const float* upcoming) {
  Batch sums[Rows][2];
#pragma GCC unroll 8
  for (std::size_t row = 0; row < Rows; ++row) {
    sums[row][0] = sums[row][1] = Batch(0.0f);
    __builtin_prefetch(out + row * out_stride);
  }
#pragma GCC unroll 4
  for (std::size_t k = 0; k < depth; ++k) {
    __builtin_prefetch(upcoming + k * (panel_width / 4), 0, 2);
    const Batch low = load(panel + k * panel_stride);
    const Batch high = load(panel + k * panel_stride + lanes);
#pragma GCC unroll 8
    for (std::size_t row = 0; row < Rows; ++row) {
      const Batch factor(left[row * layout.row_stride + k * layout.depth_stride]);
      sums[row][0] = xsimd::fma(factor, low, sums[row][0]);
      sums[row][1] = xsimd::fma(factor, high, sums[row][1]);
    }
  }
#pragma GCC unroll 8
  for (std::size_t row = 0; row < Rows; ++row) {
    float* target = out + row * out_stride;
    store(target, load(target) + sums[row][0]);
    store(target + lanes, load(target + lanes) + sums[row][1]);
  }
}

/// Adds `left` (`Rows` x `depth`) times one panel to `out`, and prefetches `next_panel`.
template <std::size_t Rows, LeftLayout layout>
void add_panel_product(const float* left, const float* panel, std::size_t panel_stride, std::size_t depth, float* out,
                       std::size_t out_stride, const float* next_panel) {
  constexpr std::size_t whole_tiles = Rows / tile_rows;
  for (std::size_t tile = 0; tile < whole_tiles; ++tile) {
    add_tile<tile_rows, layout>(left + tile * layout.tile_stride(depth), panel, panel_stride, depth,
                                out + tile * tile_rows * out_stride, out_stride,
                                next_panel + tile % 4 * depth * (panel_width / 4));
  }
  if constexpr (Rows % tile_rows != 0) {
    add_tile<Rows % tile_rows, layout>(left + whole_tiles * layout.tile_stride(depth), panel, panel_stride, depth,
                                       out + whole_tiles * tile_rows * out_stride, out_stride, panel);
  }
}

/// Adds `left` (`Rows` x `depth`) times `panels` (`depth` x `Columns`, from `pack_panels`) to row-major `out`.
template <std::size_t Rows, std::size_t Columns, LeftLayout layout>
void add_product(const float* left, const float* panels, std::size_t depth, float* out) {
  static_assert(Columns % panel_width == 0);
  for (std::size_t column = 0; column < Columns; column += panel_width) {
    add_panel_product<Rows, layout>(left, panels + column * depth, panel_width, depth, out + column, Columns,
                                    panels + (column + panel_width) % Columns * depth);
  }
}

}  // namespace by_hand
