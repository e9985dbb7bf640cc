// The kernels that gather and scatter short rows. A cursor's first axis runs over the rows, and its second along one.
#pragma once

#include <bit>
#include <cstdint>
#include <loopgrad/exec/evaluate.hpp>
#include <loopgrad/ops/checks.hpp>
#include <loopgrad/runtime/simd/transpose.hpp>
#include <loopgrad/runtime/sparse/sparse_totals.hpp>

namespace loopgrad {

template <>
struct Kernel<op::GatherRows> {
  template <detail::Int Length, class Ids, class Table, class Target>
  LOOPGRAD_INLINE static constexpr void value(const detail::Site* site, detail::Int count,
                                              detail::Fixed<Length> /*length*/, Ids ids, detail::Int rows, Table table,
                                              Target target) {
    using namespace detail;
    using T = std::remove_pointer_t<decltype(target.base)>;
    for (Int k = 0; k < count; ++k) {
      if constexpr (simd::width<T> >= 4 && fixed_value<typename Table::Stride> == Length && Length > 1 &&
                    decltype(table.row(0))::is_consecutive && Target::is_consecutive) {
        if (!__builtin_is_constant_evaluated() && rows > 0) k = by_fours<Length>(k, count, ids, rows, table, target);
        if (k == count) return;
      }
      const auto row = table.row(Kernel<op::CheckIndex>::value(site, ids.at(k), rows));
#pragma GCC unroll 4
      for (int i = 0; i < static_cast<int>(Length); ++i) target.row(k).at(i) = row.at(i);
    }
  }

 private:
  /// Reads four numbers for each row, so it stops before the last row of the table, as before one that is outside.
  template <detail::Int Length, class Ids, class Table, class Target>
  LOOPGRAD_INLINE static detail::Int by_fours(detail::Int k, detail::Int count, Ids ids, detail::Int rows, Table table,
                                              Target target) {
    using Four [[gnu::vector_size(4 * sizeof(*target.base))]] = std::remove_pointer_t<decltype(target.base)>;
    for (; k + 4 <= count; k += 4) {
      Four square[4];
      // The next strip's ids are too few for the processor to foresee. The address may lie outside the tensor.
      __builtin_prefetch(
          std::bit_cast<const void*>(std::bit_cast<std::uintptr_t>(&ids.at(k)) + (count * sizeof(detail::Int))));
#pragma GCC unroll 4
      for (int lane = 0; lane < 4; ++lane) {
        const detail::Int id = ids.at(k + lane);
        if (static_cast<std::uint64_t>(id) >= static_cast<std::uint64_t>(rows - 1)) [[unlikely]]
          return k;
        __builtin_memcpy(&square[lane], &table.at(id), sizeof(Four));
      }
      detail::simd::transpose_fours(square);
#pragma GCC unroll 4
      for (int i = 0; i < static_cast<int>(Length); ++i)
        __builtin_memcpy(&target.row(k).at(i), &square[i], sizeof(Four));
    }
    return k;
  }
};

template <>
struct Kernel<op::ScatterRows> {
  template <detail::Int Length, class Ids, class Terms, class Table, class... Counting>
  LOOPGRAD_INLINE static constexpr void value(const detail::Site* site, detail::Int count, detail::Fixed<Length> length,
                                              Ids ids, detail::Int rows, Terms terms, Table table,
                                              Counting&&... counting) {
    const auto add = [=](detail::Int k) {
      const detail::Int id = Kernel<op::CheckIndex>::value(site, ids.at(k), rows);
      std::remove_pointer_t<decltype(table.base)> sums[Length];
#pragma GCC unroll 4
      for (int i = 0; i < static_cast<int>(Length); ++i) sums[i] = table.row(id).at(i) + terms.row(k).at(i);
#pragma GCC unroll 4
      for (int i = 0; i < static_cast<int>(Length); ++i) table.row(id).at(i) = sums[i];
      return id;
    };
    for_each_row(count, add, rows, length, table, counting...);
  }

 private:
  template <class Add, class Length, class Table>
  LOOPGRAD_INLINE static constexpr void for_each_row(detail::Int count, Add add, detail::Int /*rows*/,
                                                     Length /*length*/, Table /*table*/) {
    for (detail::Int k = 0; k < count; ++k) add(k);
  }

  template <class Add, class Length, class Table, class T, class Additions>
  LOOPGRAD_INLINE static constexpr void for_each_row(detail::Int count, Add add, detail::Int rows, Length length,
                                                     Table table, detail::SparseTotals<T>& totals,
                                                     Additions additions) {
    totals.count_rows(count, add, additions, rows, detail::Axes<Length>(length), table);
  }
};

}  // namespace loopgrad
