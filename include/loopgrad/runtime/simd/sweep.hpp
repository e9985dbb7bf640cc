// The one elementwise kernel: over an index space, `target = Combine(target, tree)`. A target that stands still on
// an axis is a reduction along it.
#pragma once

#include <concepts>
#include <cstddef>
#include <loopgrad/runtime/simd/batch.hpp>
#include <loopgrad/runtime/simd/formula.hpp>
#include <loopgrad/runtime/simd/stream.hpp>
#include <loopgrad/runtime/simd/totals.hpp>
#include <loopgrad/runtime/simd/transpose.hpp>
#include <loopgrad/runtime/simd/walk.hpp>
#include <type_traits>

// clang would unroll each loop over batches and vectorise each tail, which costs compile time and gains nothing.
#if defined(__clang__) && LOOPGRAD_HAS_XSIMD
#define LOOPGRAD_PRAGMA(text) _Pragma(#text)
#define LOOPGRAD_UNROLL_ONLY_IF(is_short) \
  LOOPGRAD_PRAGMA(clang loop vectorize(disable) unroll_count((is_short) ? 16 : 1))
#else
#define LOOPGRAD_UNROLL_ONLY_IF(is_short)
#endif

namespace loopgrad::detail {

template <class Length, class T>
inline constexpr bool has_few_batches =
    fixed_value<Length> >= 0 && fixed_value<Length> / simd::width<T> <= unrolled_length;

template <class Combine, class T>
inline constexpr bool sums_floats = std::same_as<Combine, op::Add> && std::same_as<T, float>;

/// Whether a line that is summed `Step` elements at a time may need to spill.
template <class Length, Int Step>
inline constexpr bool is_long_line = fixed_value<Length><0 || fixed_value<Length>> most_additions / 2 * Step;

/// Whether it does so after the step that starts at `i`. The other half of the additions is left for outer axes.
template <Int Step>
LOOPGRAD_INLINE constexpr bool is_spill_due(Int i) {
  return ((i + Step) & ((most_additions / 2 * Step) - 1)) == 0;
}

template <class Combine, simd::Real T>
LOOPGRAD_INLINE inline T across_lanes(simd::Batch<T> batch) {
  if constexpr (std::same_as<Combine, op::Add>) {
    return simd::sum_lanes(batch);
  } else {
    T lanes[simd::width<T>];
    simd::store(lanes, batch);
    T total = lanes[0];
    for (const T lane : lanes) total = Kernel<Combine>::value(total, lane);
    return total;
  }
}

template <class Combine, bool Tail, simd::Real T>
LOOPGRAD_INLINE inline void combine_batch(T* target, simd::Batch<T> value, [[maybe_unused]] int count) {
  if constexpr (!std::same_as<Combine, op::Write>)
    value = Kernel<Combine>::value(Tail ? simd::load_first(target, count, T{}) : simd::load(target), value);
  if constexpr (Tail)
    simd::store_first(target, value, count);
  else
    simd::store(target, value);
}

template <class Length, class T>
inline constexpr bool may_fill_a_batch = simd::width<T> > 2 &&
                                         (fixed_value<Length> < 0 || fixed_value<Length> >= simd::width<T>);

/// Does a plain copy that transposes a matrix, and returns true; or returns false.
template <class Rows, class Columns, simd::Real T, class ToStride, class From, class FromStride>
  requires(may_fill_a_batch<Rows, T> && may_fill_a_batch<Columns, T> && std::is_pointer_v<From> &&
           fixed_value<FromStride> != 0)
LOOPGRAD_INLINE constexpr bool try_special_copy(Axes<Rows, Columns> extents, Walk<T*, Axes<ToStride, Fixed<1>>> to,
                                                Walk<From, Axes<Fixed<1>, FromStride>> from) {
  if (__builtin_is_constant_evaluated() || extents.first < simd::width<T> || extents.rest.first < simd::width<T>)
    return false;
  simd::transpose<T>(extents.first, extents.rest.first, from.base + from.offset, from.strides.rest.first,
                     to.base + to.offset, to.strides.first);
  return true;
}

template <class Combine, class Tree>
struct Sweep {
  static constexpr bool stores = std::same_as<Combine, op::Write>;
  static constexpr bool is_costly = Formula<Tree>::is_costly;

  /// What becomes of one of `Count` operands; a source is left as it is.
  template <std::size_t Position, std::size_t Count>
  using CombineOf = std::conditional_t<Position == 0, Combine, op::Identity>;

  template <class Extents, class Target, class... Sources>
  LOOPGRAD_INLINE static constexpr void run(Extents extents, Target target, Sources... sources) {
    if constexpr (Extents::rank <= 2 && stores && std::same_as<Tree, Operand<0>>) {
      if constexpr (requires { detail::try_special_copy(extents, target, sources...); })
        if (detail::try_special_copy(extents, target, sources...)) return;
    }
    if constexpr (Extents::rank > 1 && spills_rows<Target>)
      detail::sweep_spilling_rows<Sweep>(extents, target, sources...);
    else if constexpr (Extents::rank > 1)
      for (Int i = 0; i < extents.first; ++i) run(extents.rest, target.row(i), sources.row(i)...);
    else
      line(extents.first, target, Items<Sources...>{{sources}...});
  }

  /// The same, where the compiler may choose to call it.
  template <class Extents, class Target, class... Sources>
  static constexpr void call(Extents extents, Target target, Sources... sources) {
    run(extents, target, sources...);
  }

 private:
  template <class Length, class Target, class In>
  static constexpr bool vectorises() {
    using T = std::remove_pointer_t<decltype(Target::base)>;
    if constexpr (simd::Real<T> && LOOPGRAD_HAS_XSIMD != 0) {
      constexpr Int length = fixed_value<Length>;
      // Shorter lines are often written one element at a time, after which a batch is slow to load.
      constexpr Int shortest = (simd::width<T> < unrolled_length ? 2 : 1) * simd::width<T>;
      constexpr int of_strided =
          Target::is_consecutive && (length < 0 || length >= 4 * shortest) ? -3 : prohibitive_gain;
      return (Target::is_consecutive || Target::is_uniform) &&
             (is_costly
                  ? length < 0 || length > 2
                  : (length < 0 || length >= shortest) && Formula<Tree>::template batch_gain<T, In>(of_strided) >= 0);
    } else {
      return false;
    }
  }

  template <class Length, class Target, class In>
  LOOPGRAD_INLINE static constexpr void line(Length length, Target target, const In& in) {
    if constexpr (vectorises<Length, Target, In>()) {
      if (!__builtin_is_constant_evaluated()) {
        if constexpr (Target::is_uniform && !stores)
          return reduce_batches(length, target.at(0), in);
        else
          return map_batches(length, target, in);
      }
    }
    using T = std::remove_pointer_t<decltype(Target::base)>;
    if constexpr (Target::is_uniform && sums_floats<Combine, T> && !is_unrolled<Length>) {
      double total = 0;
      for (Int i = 0; i < length; ++i) total += static_cast<double>(Formula<Tree>::at(in, i));
      target.at(0) += static_cast<T>(total);
    } else if constexpr (Target::is_uniform && !stores) {
      auto total = target.at(0);
      scalars(length, Walk<decltype(&total), Axes<Fixed<0>>>{&total, 0, Axes<Fixed<0>>({})}, in);
      target.at(0) = total;
    } else {
      scalars(length, target, in);
    }
  }

  template <class T, class In>
  LOOPGRAD_INLINE static constexpr void element(T& target, const In& in, Int i) {
    if constexpr (stores)
      target = Formula<Tree>::at(in, i);
    else
      target = Kernel<Combine>::value(target, Formula<Tree>::at(in, i));
  }

  template <class Length, class Target, class In>
  LOOPGRAD_INLINE static constexpr void scalars(Length length, Target target, const In& in) {
    if constexpr (is_unrolled<Length>) {
#pragma GCC unroll 8
      for (int i = 0; i < static_cast<int>(fixed_value<Length>); ++i) element(target.at(i), in, i);
    } else {
      for (Int i = 0; i < length; ++i) element(target.at(i), in, i);
    }
  }

  template <class Length, class Target, class In>
  LOOPGRAD_INLINE static void map_batches(Length length, Target target, const In& in) {
    using T = std::remove_pointer_t<decltype(Target::base)>;
    using Batches = Batched<Tree, T, In>;
    constexpr int width = simd::width<T>;
    const int rest = static_cast<int>(length & (width - 1));
    const Int whole = length - rest;
    [[maybe_unused]] constexpr bool is_short = !is_costly && has_few_batches<Length, T>;
    LOOPGRAD_UNROLL_ONLY_IF(is_short)
    for (Int i = 0; i < whole; i += width)
      detail::combine_batch<Combine, false>(&target.at(i), Batches::template batch<T, false>(in, i, width), width);
    if constexpr (fixed_value<Length> % width == 0) {
      return;
    } else if constexpr (is_costly) {
      if (rest != 0)
        detail::combine_batch<Combine, true>(&target.at(whole), Batches::template batch<T, true>(in, whole, rest),
                                             rest);
    } else {
      LOOPGRAD_UNROLL_ONLY_IF(fixed_value<Length> >= 0)
      for (int k = 0; k < rest; ++k) element(target.at(whole + k), in, whole + k);
    }
  }

  template <class Length, class T, class In>
  LOOPGRAD_INLINE static void reduce_batches(Length length, T& target, const In& in) {
    using Batches = Batched<Tree, T, In>;
    constexpr int width = simd::width<T>;
    constexpr Int stride = Int{4} * width;
    const int rest = static_cast<int>(length & (width - 1));
    const Int whole = length - rest;
    [[maybe_unused]] constexpr bool is_short = !is_costly && has_few_batches<Length, T>;
    // A maximum may meet its start any number of times.
    const simd::Batch<T> neutral = simd::splat(std::same_as<Combine, op::Add> ? T{0} : target);
    constexpr bool has_chains = !is_costly && (fixed_value<Length> < 0 || fixed_value<Length> >= stride);
    constexpr bool spills = sums_floats<Combine, T> && is_long_line < Length, has_chains ? stride : width > ;
    Total<T> spilled = 0;
    simd::Batch<T> partial = neutral;
    Int i = 0;
    if constexpr (has_chains) {
      // Several chains hide the latency of each.
      simd::Batch<T> chains[] = {neutral, neutral, neutral, neutral};
      LOOPGRAD_UNROLL_ONLY_IF(is_short)
      for (; i + stride <= whole; i += stride) {
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k)
          chains[k] =
              Kernel<Combine>::value(chains[k], Batches::template batch<T, false>(in, i + (Int{k} * width), width));
        if constexpr (spills)
          if (detail::is_spill_due<stride>(i)) [[unlikely]] {
            spilled += static_cast<double>(simd::sum_lanes((chains[0] + chains[1]) + (chains[2] + chains[3])));
            chains[0] = chains[1] = chains[2] = chains[3] = neutral;
          }
      }
      partial = Kernel<Combine>::value(Kernel<Combine>::value(chains[0], chains[1]),
                                       Kernel<Combine>::value(chains[2], chains[3]));
    }
    LOOPGRAD_UNROLL_ONLY_IF(is_short)
    for (; i < whole; i += width) {
      partial = Kernel<Combine>::value(partial, Batches::template batch<T, false>(in, i, width));
      if constexpr (spills && !has_chains)
        if (detail::is_spill_due<width>(i)) [[unlikely]] {
          spilled += static_cast<double>(simd::sum_lanes(partial));
          partial = neutral;
        }
    }
    // Floats are summed apart from the target, which then takes one addition.
    constexpr bool is_apart = spills || (sums_floats<Combine, T> && fixed_value<Length> % width != 0);
    T total = is_apart ? static_cast<T>(spilled) : target;
    if constexpr (fixed_value<Length> % width != 0 && is_costly) {
      if (rest != 0)
        partial = Kernel<Combine>::value(
            partial,
            simd::select<T>(simd::first_lanes<T>(rest), Batches::template batch<T, true>(in, whole, rest), neutral));
    } else if constexpr (fixed_value<Length> % width != 0) {
      LOOPGRAD_UNROLL_ONLY_IF(fixed_value<Length> >= 0)
      for (int k = 0; k < rest; ++k) element(total, in, whole + k);
    }
    total = Kernel<Combine>::value(total, detail::across_lanes<Combine, T>(partial));
    target = is_apart ? target + total : total;
  }
};

}  // namespace loopgrad::detail
