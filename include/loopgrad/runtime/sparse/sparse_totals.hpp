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
    // Raising the limit clears every count at once.
    limit_ += most_additions;
    if (limit_ > UINT32_MAX - (4 * most_additions)) {
      limit_ = most_additions;
      known_parts_ = 0;
    }
  }

  /// Notes that `sums`, which is the part numbered `part` of `parts`, has taken some `additions`.
  template <class Extents, class Strides>
  LOOPGRAD_INLINE constexpr void count(Int additions, Int part, Int parts, Extents extents, Walk<T*, Strides> sums) {
    if (static_cast<std::uint64_t>(part) >= static_cast<std::uint64_t>(known_parts_)) [[unlikely]] {
      // An empty slice may start outside the tensor.
      if (part < 0 || part >= parts) return;
      know(parts);
    }
    const Int zero = limit_ - most_additions;
    std::uint32_t& counted = counts_.data()[part];
    const Int now = std::max<Int>(counted, zero) + std::min(additions, most_additions);
    counted = static_cast<std::uint32_t>(now);
    if (now + additions > limit_) [[unlikely]] {
      counted = 0;
      detail::for_each_line(extents, sums,
                            [&](Int offset, Int stride, Int length) { spill(sums.base, offset, stride, length); });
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

  [[gnu::noinline]] constexpr void know(Int parts) {
    std::uint32_t* const counts = counts_.grow(parts, known_parts_);
    for (Int part = known_parts_; part < parts; ++part) counts[part] = 0;
    known_parts_ = parts;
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
  Buffer<std::uint32_t> counts_;
  Int known_parts_ = 0;
  Int limit_ = most_additions;  // counts run up to it from `most_additions` below; any lower one is stale
};

}  // namespace loopgrad::detail
