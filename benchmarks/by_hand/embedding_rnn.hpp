// The adjoint of h = tanh(w h + table[id]), with the loss summing |h|^2 over the steps.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <tuple>
#include <vector>

#include "by_hand/products.hpp"

namespace by_hand {

template <std::size_t Width>
class EmbeddingRnn {
 public:
  /// The value, the distinct ids in ascending order, their rows of the table's gradient, and the gradient by `w`.
  auto operator()(std::span<const float> table, std::span<const float> w, std::span<const std::int64_t> ids) {
    assign_slots(ids, table.size() / Width);
    const float value = forward(table, w, ids);
    backward(w, ids.size());
    return std::tuple{value, std::span(distinct_ids_), std::span(d_rows_), std::span(d_w_)};
  }

 private:
  static constexpr std::size_t batches = Width / lanes;
  static constexpr std::size_t prefetch_distance = 4;
  // The steps whose outer products are added to the gradient by `w` as one matrix product.
  static constexpr std::size_t chunk = 64;
  using Vector = std::array<Batch, batches>;

  struct Slot {
    std::uint32_t row;
    bool is_last_use;
  };

  static void prefetch_row(const float* row) {
    for (std::size_t k = 0; k < Width; k += 16) __builtin_prefetch(row + k);
    __builtin_prefetch(row + Width - 1);
  }

  /// `start` plus the rows of `matrix_`, each times an element of `factors`.
  [[gnu::always_inline]] Vector combine_rows(const float* factors, Vector start) const {
#pragma GCC unroll 4
    for (std::size_t row = 0; row < Width; ++row) {
      const Batch factor(factors[row]);
#pragma GCC unroll 16
      for (std::size_t b = 0; b < batches; ++b)
        start[b] = xsimd::fma(factor, load(&matrix_[row * Width + b * lanes]), start[b]);
    }
    return start;
  }

  /// Finds each step's row of the result with a stable radix sort, so that the backward pass writes straight there.
  void assign_slots(std::span<const std::int64_t> ids, std::size_t rows) {
    constexpr unsigned digit_bits = 10;
    order_.resize(ids.size());
    next_order_.resize(ids.size());
    std::iota(order_.begin(), order_.end(), 0U);
    for (unsigned shift = 0; (rows - 1) >> shift != 0; shift += digit_bits) {
      std::array<std::uint32_t, 1U << digit_bits> starts{};
      const auto digit = [&](std::int64_t id) { return static_cast<std::size_t>(id >> shift) % starts.size(); };
      for (const std::int64_t id : ids) ++starts[digit(id)];
      std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
      for (const std::uint32_t t : order_) next_order_[starts[digit(ids[t])]++] = t;
      order_.swap(next_order_);
    }

    slots_.resize(ids.size());
    distinct_ids_.clear();
    for (std::size_t k = 0; k < order_.size(); ++k) {
      const std::int64_t id = ids[order_[k]];
      const bool is_last_use = k + 1 == order_.size() || ids[order_[k + 1]] != id;
      slots_[order_[k]] = {static_cast<std::uint32_t>(distinct_ids_.size()), is_last_use};
      if (is_last_use) distinct_ids_.push_back(id);
    }
  }

  float forward(std::span<const float> table, std::span<const float> w, std::span<const std::int64_t> ids) {
    pack_panels<Width, Width>(w.data(), Width, 1, Width, matrix_.data());
    // The first row stays zero: it is the initial state.
    states_.resize((ids.size() + 1) * Width);
    Batch total(0.0f);
    for (std::size_t t = 0; t < ids.size(); ++t) {
      if (t + prefetch_distance < ids.size()) prefetch_row(&table[ids[t + prefetch_distance] * Width]);
      Vector sums;
      for (std::size_t b = 0; b < batches; ++b) sums[b] = load(&table[ids[t] * Width + b * lanes]);
      sums = combine_rows(&states_[t * Width], sums);
      Batch squares(0.0f);
#pragma GCC unroll 16
      for (std::size_t b = 0; b < batches; ++b) {
        const Batch h = xsimd::tanh(sums[b]);
        store(&states_[(t + 1) * Width + b * lanes], h);
        squares = xsimd::fma(h, h, squares);
      }
      total += squares;
    }
    return sum_lanes(total);
  }

  void backward(std::span<const float> w, std::size_t steps) {
    std::copy(w.begin(), w.end(), matrix_.begin());
    std::fill(d_w_.begin(), d_w_.end(), 0.0f);
    d_rows_.resize(distinct_ids_.size() * Width);
    Vector zeros;
    zeros.fill(Batch(0.0f));
    Vector d_h = zeros;
    for (std::size_t t = steps; t-- > 0;) {
      if (t >= prefetch_distance) prefetch_row(&d_rows_[slots_[t - prefetch_distance].row * Width]);
      const Slot slot = slots_[t];
      const float* state = &states_[(t + 1) * Width];
      float* d_sum = &d_sums_[t % chunk * Width];
      float* d_row = &d_rows_[slot.row * Width];
#pragma GCC unroll 16
      for (std::size_t b = 0; b < batches; ++b) {
        const Batch h = load(state + b * lanes);
        const Batch d = (d_h[b] + 2.0f * h) * (1.0f - h * h);
        store(d_sum + b * lanes, d);
        store(d_row + b * lanes, slot.is_last_use ? d : d + load(d_row + b * lanes));
      }
      if (t % chunk == 0) add_outer_products(&states_[t * Width], std::min(chunk, steps - t));
      d_h = combine_rows(d_sum, zeros);
    }
  }

  void add_outer_products(const float* states, std::size_t steps) {
    for (std::size_t column = 0; column < Width; column += panel_width) {
      add_panel_product<Width, transposed(Width)>(d_sums_.data(), states + column, Width, steps, &d_w_[column], Width,
                                                  states);
    }
  }

  // The transpose of `w` going forward and `w` going back, aligned.
  Floats matrix_ = Floats(Width * Width);
  Floats states_;
  Floats d_sums_ = Floats(chunk * Width);
  Floats d_w_ = Floats(Width * Width);
  Floats d_rows_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> next_order_;
  std::vector<Slot> slots_;
  std::vector<std::int64_t> distinct_ids_;
};

}  // namespace by_hand
