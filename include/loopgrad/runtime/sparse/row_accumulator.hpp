// The sum of rows added to a table, held in memory that follows the distinct rows and not the table.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/runtime/simd/batch.hpp>
#include <loopgrad/runtime/simd/totals.hpp>
#include <loopgrad/runtime/sparse/sort_indices.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail {

/// Rows in order of first use, found through an open-addressed hash table that is at most a quarter full. Each
/// request for a row is taken for one addition to it, so that a row of floats can spill.
template <simd::Arithmetic T>
class RowAccumulator {
 public:
  constexpr RowAccumulator() noexcept = default;
  constexpr RowAccumulator(RowAccumulator&& other) noexcept { swap(other); }
  constexpr RowAccumulator& operator=(RowAccumulator&& other) noexcept {
    RowAccumulator taken(std::move(other));
    swap(taken);
    return *this;
  }
  constexpr ~RowAccumulator() = default;

  /// Empties it and keeps its memory.
  constexpr void reset(std::int64_t row_size) noexcept {
    if (count_ * cleared_for_one_lookup >= buckets_.capacity())
      vacate_all();
    else
      vacate_used();
    count_ = 0;
    row_size_ = row_size;
    if constexpr (spills) totals_.reset(row_size);
  }

  /// The row of `index`, made of zeros if it is new. The pointer is valid until the next call. `Size` is the rows'
  /// size, if that is known.
  template <std::int64_t Size = -1>
  constexpr T* row(std::int64_t index) {
    if (buckets_an_index * count_ >= buckets_.capacity()) [[unlikely]]
      grow_table();
    std::int64_t& entry = buckets_.data()[bucket_of(index)];
    if (entry != vacant) {
      if constexpr (spills)
        if ((++entry & most_additions) != 0) [[unlikely]]
          spill(entry);
      return row_at(position_in(entry));
    }
    // Whatever can fail comes before any change. The extra element gives even an empty row an address.
    indices_.grow(count_ + 1, count_)[count_] = index;
    const std::int64_t size = Size < 0 ? row_size_ : Size;
    T* const fresh = rows_.grow((count_ + 1) * size + std::int64_t{size == 0}, count_ * size) + count_ * size;
    entry = count_++ << addition_bits;
    if constexpr (simd::is_short_run<T, Size>) {
      if (!std::is_constant_evaluated()) {
#pragma GCC unroll 16
        for (int i = 0; i < static_cast<int>(Size); i += simd::width<T>) simd::store(fresh + i, simd::splat(T{}));
        return fresh;
      }
    }
    for (std::int64_t i = 0; i < size; ++i) fresh[i] = T{};
    return fresh;
  }

  /// Says that `row(index)` will soon be called. Unless it is inlined, g++ drops the call as having no effect.
  [[gnu::always_inline]] constexpr void expect(std::int64_t index) const noexcept {
    if (!std::is_constant_evaluated() && bucket_bits_ != 0) __builtin_prefetch(buckets_.data() + home(index));
  }

  /// Null if there is no such row. Like `row_at`, it leaves out what has spilled.
  [[nodiscard]] constexpr const T* find(std::int64_t index) const noexcept {
    const std::int64_t entry = count_ == 0 ? vacant : buckets_.data()[bucket_of(index)];
    return entry == vacant ? nullptr : row_at(position_in(entry));
  }

  /// The whole sum at `index`, or zeros. The pointer is valid until a row is added.
  constexpr const T* read(std::int64_t index) {
    const std::int64_t entry = count_ == 0 ? vacant : buckets_.data()[bucket_of(index)];
    if (entry == vacant) {
      T* const zeros = zeros_.reserve(row_size_ + 1);
      for (std::int64_t i = 0; i < row_size_; ++i) zeros[i] = T{};
      return zeros;
    }
    take_back_spilled(position_in(entry));
    return row_at(position_in(entry));
  }

  [[nodiscard]] constexpr std::int64_t count() const noexcept { return count_; }
  [[nodiscard]] constexpr std::int64_t row_size() const noexcept { return row_size_; }
  [[nodiscard]] constexpr std::int64_t index_at(std::int64_t k) const noexcept { return indices_.data()[k]; }
  [[nodiscard]] constexpr T* row_at(std::int64_t k) noexcept { return rows_.data() + k * row_size_; }
  [[nodiscard]] constexpr const T* row_at(std::int64_t k) const noexcept { return rows_.data() + k * row_size_; }

  /// Adds rows of the same size; an empty accumulator takes the other's size.
  constexpr void add(const RowAccumulator& other) {
    if (count_ == 0 && other.count_ > 0) reset(other.row_size_);
    const std::int64_t size = row_size_;
    for (std::int64_t k = 0; k < other.count_; ++k) {
      T* const to = row(other.index_at(k));
      const T* const from = other.row_at(k);
      std::int64_t batched = 0;
      if constexpr (simd::Real<T>) {
        batched = std::is_constant_evaluated() ? 0 : size - size % simd::width<T>;
        for (std::int64_t i = 0; i < batched; i += simd::width<T>)
          simd::store(to + i, simd::load(to + i) + simd::load(from + i));
      }
      for (std::int64_t i = batched; i < size; ++i) to[i] += from[i];
      other.add_spilled(k, to);
    }
  }

  constexpr void assign(const RowAccumulator& other) {
    if (this == &other) return;
    reset(other.row_size_);
    for (std::int64_t k = 0; k < other.count_; ++k) {
      T* const to = row(other.index_at(k));
      copy_elements(other.row_at(k), row_size_, to);
      other.add_spilled(k, to);
    }
  }

  constexpr void swap(RowAccumulator& other) noexcept {
    buckets_.swap(other.buckets_);
    indices_.swap(other.indices_);
    rows_.swap(other.rows_);
    zeros_.swap(other.zeros_);
    if constexpr (spills) totals_.swap(other.totals_);
    std::swap(count_, other.count_);
    std::swap(row_size_, other.row_size_);
    std::swap(bucket_bits_, other.bucket_bits_);
  }

  /// Writes the `count()` indices in ascending order, and their rows.
  constexpr void write_sorted(Buffer<std::int64_t>& indices, Buffer<T>& rows) const {
    std::int64_t* const keys = indices.reserve(2 * count_);
    T* const to = rows.reserve(count_ * row_size_);
    if (count_ == 0) return;
    std::int64_t* const positions = keys + count_;
    sort(keys, positions);
    for (std::int64_t k = 0; row_size_ > 0 && k < count_; ++k) {
      if (k + rows_ahead < count_) prefetch_elements(row_at(positions[k + rows_ahead]), row_size_);
      copy_elements(row_at(positions[k]), row_size_, to + k * row_size_);
      add_spilled(positions[k], to + k * row_size_);
    }
  }

 private:
  static constexpr std::int64_t vacant = -1;
  static constexpr std::int64_t buckets_an_index = 4;
  static constexpr int first_bucket_bits = 4;
  static constexpr std::int64_t cleared_for_one_lookup = 32;
  static constexpr std::int64_t rows_ahead = 8;
  static constexpr bool spills = std::same_as<T, float>;
  static constexpr int addition_bits = spills ? std::bit_width(std::uint64_t{most_additions}) : 0;

  struct NoTotals {};

  static constexpr std::int64_t position_in(std::int64_t entry) noexcept { return entry >> addition_bits; }

  [[gnu::noinline]] constexpr void spill(std::int64_t& entry) {
    entry -= most_additions;
    detail::spill_line(row_at(position_in(entry)), 1, row_size_, totals_.row(position_in(entry)));
  }

  constexpr void add_spilled([[maybe_unused]] std::int64_t position, [[maybe_unused]] T* to) const noexcept {
    if constexpr (spills)
      if (const double* const totals = totals_.find(position))
        for (std::int64_t i = 0; i < row_size_; ++i) to[i] += static_cast<T>(totals[i]);
  }

  constexpr void take_back_spilled([[maybe_unused]] std::int64_t position) {
    if constexpr (spills) {
      if (totals_.find(position) == nullptr) return;
      add_spilled(position, row_at(position));
      double* const totals = totals_.row(position);
      for (std::int64_t i = 0; i < row_size_; ++i) totals[i] = 0;
    }
  }

  /// The indices in ascending order, and the position of each one's row.
  constexpr void sort(std::int64_t* keys, std::int64_t* positions) const {
    // Where there is room, an index carries its position in its low bits, which spares looking it up.
    const int low_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count_)));
    const std::int64_t count = count_;
    const std::int64_t* const indices = indices_.data();
    std::int64_t lost_bits = 0;
    for (std::int64_t k = 0; k < count; ++k) {
      lost_bits |= indices[k] >> (63 - low_bits);
      keys[k] = indices[k] << low_bits | k;
    }
    if (lost_bits == 0) {
      sort_indices(keys, count, positions, low_bits);
      for (std::int64_t k = 0; k < count; ++k) {
        positions[k] = keys[k] & ((std::int64_t{1} << low_bits) - 1);
        keys[k] >>= low_bits;
      }
      return;
    }
    copy_elements(indices, count, keys);
    sort_indices(keys, count, positions);
    for (std::int64_t k = 0; k < count; ++k) positions[k] = position_in(buckets_.data()[bucket_of(keys[k])]);
  }

  constexpr void vacate_all() noexcept {
    std::int64_t* const buckets = buckets_.data();
    for (std::int64_t bucket = 0, end = buckets_.capacity(); bucket < end; ++bucket) buckets[bucket] = vacant;
  }

  /// Every bucket in use lies in the run that starts at its index's home, so the others are never visited.
  constexpr void vacate_used() noexcept {
    std::int64_t* const buckets = buckets_.data();
    for (std::int64_t k = 0; k < count_; ++k)
      for (std::int64_t bucket = home(index_at(k)); buckets[bucket] != vacant; bucket = after(bucket))
        buckets[bucket] = vacant;
  }

  /// Multiplying alone leaves some strides between indices in long runs, so the high bits are folded in between.
  [[nodiscard]] constexpr std::int64_t home(std::int64_t index) const noexcept {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::uint64_t spread = static_cast<std::uint64_t>(index) * golden_ratio;
    return static_cast<std::int64_t>((spread ^ spread >> 32) * golden_ratio >> (64 - bucket_bits_));
  }

  [[nodiscard]] constexpr std::int64_t after(std::int64_t bucket) const noexcept {
    return (bucket + 1) & (buckets_.capacity() - 1);
  }

  /// The bucket that holds `index`, or the vacant one that would.
  [[nodiscard]] constexpr std::int64_t bucket_of(std::int64_t index) const noexcept {
    const std::int64_t* const buckets = buckets_.data();
    std::int64_t bucket = home(index);
    while (buckets[bucket] != vacant && index_at(position_in(buckets[bucket])) != index) bucket = after(bucket);
    return bucket;
  }

  [[gnu::noinline]] constexpr void grow_table() {
    const int bits = bucket_bits_ == 0 ? first_bucket_bits : bucket_bits_ + 1;
    Buffer<std::int64_t> old;
    old.reserve(std::int64_t{1} << bits);
    old.swap(buckets_);
    bucket_bits_ = bits;
    vacate_all();
    for (std::int64_t bucket = 0; bucket < old.capacity(); ++bucket)
      if (const std::int64_t entry = old.data()[bucket]; entry != vacant)
        buckets_.data()[bucket_of(index_at(position_in(entry)))] = entry;
  }

  /// Each bucket is `vacant`, or a position in `indices_` and `rows_`, with the additions to that row in its low bits.
  Buffer<std::int64_t> buckets_;
  Buffer<std::int64_t> indices_;
  Buffer<T> rows_;
  Buffer<T> zeros_;
  [[no_unique_address]] std::conditional_t<spills, RowAccumulator<double>, NoTotals> totals_;  // by position
  std::int64_t count_ = 0;
  std::int64_t row_size_ = 0;
  int bucket_bits_ = 0;
};

}  // namespace loopgrad::detail
