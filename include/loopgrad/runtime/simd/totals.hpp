// Keeps long sums of floats accurate. A float takes only so many additions; then it spills: its value moves to a total
// in a double, and it starts again from zero. When the sum is over, it takes the total back.
#pragma once

#include <concepts>
#include <initializer_list>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/runtime/simd/batch.hpp>
#include <loopgrad/runtime/simd/walk.hpp>
#include <type_traits>

namespace loopgrad::detail {

/// Each addition may lose 6e-8 of the sum of magnitudes.
inline constexpr Int most_additions = 128;

/// What a long sum of `T` is kept in.
template <class T>
using Total = std::conditional_t<std::same_as<T, float>, double, T>;

/// totals += sums, and then sums = 0.
template <class T>
constexpr void spill_line(T* sums, Int stride, Int count, double* totals) {
  constexpr int width = simd::width<double>;
  const Int whole = stride == 1 && !__builtin_is_constant_evaluated() ? count - (count & (width - 1)) : 0;
  for (Int i = 0; i < whole; i += width) {
    simd::store(totals + i, simd::load(totals + i) + simd::load_as<double>(sums + i));
    __builtin_memset(sums + i, 0, width * sizeof(T));
  }
  for (Int i = whole; i < count; ++i) {
    totals[i] += static_cast<double>(sums[i * stride]);
    sums[i * stride] = 0;
  }
}

/// sums += totals, and then totals = 0.
template <class T>
[[gnu::noinline]] constexpr void unspill_line(T* sums, Int stride, Int count, double* totals) {
  constexpr int width = simd::width<T>;
  const Int whole = stride == 1 && !__builtin_is_constant_evaluated() ? count - (count & (width - 1)) : 0;
  for (Int i = 0; i < whole; i += width) {
    simd::store(sums + i, simd::load(sums + i) + simd::load_as<T>(totals + i));
    __builtin_memset(totals + i, 0, width * sizeof(double));
  }
  for (Int i = whole; i < count; ++i) {
    sums[i * stride] += static_cast<T>(totals[i]);
    totals[i] = 0;
  }
}

/// Calls `visit(offset, stride, count)` for lines that together hold each element of `walk` once.
template <class Extents, class T, class Strides, class Visit>
LOOPGRAD_INLINE constexpr void for_each_line(Extents extents, Walk<T*, Strides> walk, Visit visit) {
  const Int count = Walk<T*, Strides>::is_uniform ? 1 : Int{extents.first};
  if constexpr (Extents::rank == 1)
    visit(walk.offset, Int{walk.strides.first}, count);
  else if constexpr (stands_still<decltype(Strides::rest)>)
    visit(walk.offset, Int{walk.strides.first}, count);
  else
    for (Int i = 0; i < count; ++i) detail::for_each_line(extents.rest, walk.row(i), visit);
}

/// A total for each element of a tensor of sums.
template <class T>
class Totals {
 public:
  /// After a call that threw.
  constexpr void clear() noexcept {
    additions_ = 0;
    holds_any_ = false;
  }

  constexpr void reserve(Int size) {
    if (size > few) many_.reserve(size);
  }

  /// Notes that each of `sums` has taken some `additions`, and spills them if they could not take as many again.
  template <class Extents, class Strides>
  LOOPGRAD_INLINE constexpr void count(Int additions, Extents extents, Walk<T*, Strides> sums) {
    additions_ += additions;
    if (additions_ + additions > most_additions) spill(extents, sums);
  }

  template <class Extents, class Strides>
  [[gnu::noinline]] constexpr void spill(Extents extents, Walk<T*, Strides> sums) {
    if (!holds_any_) {
      Int size = 0;
      detail::for_each_line(extents, sums, [&size](Int /*offset*/, Int /*stride*/, Int length) { size += length; });
      start(size);
    }
    additions_ = 0;
    double* totals = first_total();
    detail::for_each_line(extents, sums, [&](Int offset, Int stride, Int length) {
      if (length > 0) detail::spill_line(sums.base + offset, stride, length, totals);
      totals += length;
    });
  }

  /// Ends the sums, and is then ready for others.
  template <class Extents, class Strides>
  LOOPGRAD_INLINE constexpr void unspill(Extents extents, Walk<T*, Strides> sums) {
    if (holds_any_) give_back(extents, sums);
    clear();
  }

 private:
  template <class Extents, class Strides>
  [[gnu::noinline]] constexpr void give_back(Extents extents, Walk<T*, Strides> sums) {
    double* totals = first_total();
    detail::for_each_line(extents, sums, [&](Int offset, Int stride, Int length) {
      if (length > 0) detail::unspill_line(sums.base + offset, stride, length, totals);
      totals += length;
    });
  }

  [[gnu::noinline]] constexpr void start(Int size) {
    are_few_ = size <= few;
    double* const totals = are_few_ ? few_ : many_.reserve(size);
    for (Int i = 0; i < size; ++i) totals[i] = 0;
    holds_any_ = true;
  }

  constexpr double* first_total() { return are_few_ ? few_ : many_.data(); }

  /// A call whose tensors are all on the call stack must not allocate.
  static constexpr Int few = 128;

  double few_[few]{};
  Buffer<double> many_;
  Int additions_ = 0;
  bool holds_any_ = false;
  bool are_few_ = true;
};

/// The target of a sweep that sums along outer axes, with one `Totals` for each of those.
template <class Target, class T>
struct Spilling : Target {
  Totals<T>* totals;

  /// What all the rows are summed into.
  [[nodiscard]] LOOPGRAD_INLINE constexpr auto sums() const { return Target::row(0); }

  [[nodiscard]] LOOPGRAD_INLINE constexpr auto row(Int i) const {
    return Spilling<decltype(Target::row(i)), T>{Target::row(i), Target::is_uniform ? totals + 1 : totals};
  }
};

/// How many additions one pass over `extents` makes to each element of a target, up to `most_additions`.
template <class Extents, class Strides>
LOOPGRAD_INLINE constexpr Int additions_in(Extents extents, Strides strides) {
  constexpr bool sums = fixed_value<decltype(Strides::first)> == 0;
  if constexpr (Extents::rank == 1) {
    // Any other line is summed apart from its target; the second addition allows for the rounding in that.
    return !sums ? 1 : is_unrolled<decltype(Extents::first)> ? Int{extents.first} : 2;
  } else {
    const Int inner = detail::additions_in(extents.rest, strides.rest);
    const Int all = !sums ? inner : extents.first < most_additions ? extents.first * inner : most_additions;
    return all < most_additions ? all : most_additions;
  }
}

template <class Operand>
inline constexpr bool spills_rows = false;
template <class Target, class T>
inline constexpr bool spills_rows<Spilling<Target, T>> = Target::is_uniform;

/// How many rows of a sweep's outermost axis may run before an operand must spill.
template <class Extents, class Operand>
LOOPGRAD_INLINE constexpr Int rows_between_spills(Extents extents, [[maybe_unused]] const Operand& operand) {
  if constexpr (spills_rows<Operand>) {
    const Int in_row = detail::additions_in(extents.rest, operand.strides.rest);
    // Short axes are spared the division.
    if (extents.first > most_additions || extents.first * in_row > most_additions)
      return in_row > 0 ? most_additions / in_row : extents.first;
  }
  return extents.first;
}

/// After `rows` of them, when more are to come.
template <class Extents, class Operand>
LOOPGRAD_INLINE constexpr void count_rows([[maybe_unused]] Int rows, [[maybe_unused]] Extents extents,
                                          [[maybe_unused]] const Operand& operand) {
  if constexpr (spills_rows<Operand>)
    operand.totals->count(rows * detail::additions_in(extents.rest, operand.strides.rest), extents.rest,
                          operand.sums());
}

/// After the last.
template <class Extents, class Operand>
LOOPGRAD_INLINE constexpr void finish_rows([[maybe_unused]] Extents extents, [[maybe_unused]] const Operand& operand) {
  if constexpr (spills_rows<Operand>) operand.totals->unspill(extents.rest, operand.sums());
}

/// Runs `Sweep` on each row of the outermost axis, and spills the targets that sum those rows.
template <class Sweep, class Extents, class... Operands>
LOOPGRAD_INLINE constexpr void sweep_spilling_rows(Extents extents, Operands... operands) {
  Int rows = extents.first;
  for (const Int most : {detail::rows_between_spills(extents, operands)...}) rows = most < rows ? most : rows;
  for (Int i = 0;;) {
    const Int end = extents.first - i > rows ? i + rows : Int{extents.first};
    for (; i < end; ++i) Sweep::run(extents.rest, operands.row(i)...);
    if (end == extents.first) break;
    (detail::count_rows(rows, extents, operands), ...);
  }
  (detail::finish_rows(extents, operands), ...);
}

}  // namespace loopgrad::detail
