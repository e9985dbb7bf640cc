// Totals for a tensor of which each addition meets only a part. They cost what the parts do, whatever its size.
#pragma once

#include <algorithm>
#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/runtime/simd/totals.hpp>
#include <loopgrad/runtime/sparse/row_accumulator.hpp>

namespace loopgrad::detail {

template <class T>
class SparseTotals {
 public:
  /// After a call that threw.
  constexpr void clear() noexcept {
    if (pages_.count() > 0) pages_.reset(page_size);
    if (logged_ < log_room_)
      for (Int k = 0; k < logged_; ++k) counts_.data()[log_.data()[k]] = {};
    else
      std::fill_n(counts_.data(), parts_, Count{});
    parts_ = logged_ = 0;
  }

  /// Notes that `sums`, which is the part numbered `part` of `parts`, has taken some `additions`.
  template <class Extents, class Strides>
  LOOPGRAD_INLINE constexpr void count(Int additions, Int part, Int parts, Extents extents, Walk<T*, Strides> sums) {
    if (static_cast<std::uint64_t>(part) >= static_cast<std::uint64_t>(parts_)) [[unlikely]] {
      // An empty slice may start outside the tensor.
      if (part < 0 || part >= parts) return;
      start(parts);
    }
    if (logged_ < log_room_) log_.data()[logged_++] = part;
    advance(counts_.data()[part], additions, extents, sums);
  }

  /// The same after each `add(k)` for k below `count`, which adds to a row of `table` and returns its number.
  template <std::invocable<Int> Add, class Extents, class Table>
  LOOPGRAD_INLINE constexpr void count_rows(Int count, Add add, Int additions, Int rows, Extents extents, Table table) {
    Int k = 0;
    for (; k < count && (parts_ < rows || logged_ < log_room_); ++k) {
      const Int row = add(k);
      this->count(additions, row, rows, extents, table.row(row));
    }
    for (Count* const counts = counts_.data(); k < count; ++k) {
      const Int row = add(k);
      advance(counts[row], additions, extents, table.row(row));
    }
  }

  /// Ends the sums in the whole tensor, and is then ready for others.
  constexpr void unspill(T* sums, Int size) {
    for (Int k = 0; k < pages_.count(); ++k) {
      const Int first = pages_.index_at(k) * page_size;
      detail::unspill_line(sums + first, 1, std::min(page_size, size - first), pages_.row_at(k));
    }
    clear();
  }

 private:
  static constexpr Int page_size = 64;

  /// A byte keeps the counts in the cache. Unlike a `std::uint8_t`, it can alias nothing else.
  enum class Count : std::uint8_t {};

  template <class Extents, class Strides>
  LOOPGRAD_INLINE constexpr void advance(Count& counted, Int additions, Extents extents, Walk<T*, Strides> sums) {
    const Int now = static_cast<Int>(counted) + additions;
    counted = static_cast<Count>(static_cast<std::uint8_t>(now));
    if (now + additions > most_additions) [[unlikely]] {
      counted = {};
      detail::for_each_line(extents, sums,
                            [&](Int offset, Int stride, Int length) { spill(sums.base, offset, stride, length); });
    }
  }

  [[gnu::noinline]] constexpr void start(Int parts) {
    constexpr Int parts_an_entry = 64;
    if (parts > cleared_) {
      std::fill_n(counts_.grow(parts, cleared_) + cleared_, parts - cleared_, Count{});
      cleared_ = parts;
    }
    log_.grow(parts / parts_an_entry, logged_);
    log_room_ = parts / parts_an_entry;
    parts_ = parts;
  }

  [[gnu::noinline]] constexpr void spill(T* sums, Int offset, Int stride, Int length) {
    if (pages_.row_size() != page_size) pages_.reset(page_size);
    while (length > 0) {
      const Int start = offset % page_size;
      const Int count = stride == 1 ? std::min(length, page_size - start) : 1;
      detail::spill_line(sums + offset, 1, count, pages_.template row<page_size>(offset / page_size) + start);
      offset += count * stride;
      length -= count;
    }
  }

  RowAccumulator<Total<T>> pages_;
  Buffer<Count> counts_;
  Buffer<Int> log_;  // the parts that were met; once it is full, clearing all counts costs no more than the sum did
  Int parts_ = 0;
  Int cleared_ = 0;
  Int logged_ = 0;
  Int log_room_ = 0;
};

}  // namespace loopgrad::detail
