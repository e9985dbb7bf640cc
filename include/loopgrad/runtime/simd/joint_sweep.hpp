// Several sweeps over one index space in a single pass. A later tree reads an earlier one's value from a register.
#pragma once

#include <concepts>
#include <cstddef>
#include <loopgrad/runtime/simd/formula.hpp>
#include <loopgrad/runtime/simd/sweep.hpp>
#include <utility>

namespace loopgrad::detail {

/// The operand position at which the trees find the value of the first of them.
inline constexpr int first_joint_value = 64;

/// What becomes of one tree's values along a line. It names no sweep, so that all sweeps share its functions.
template <class Combine, class T, class Target>
struct LineTarget {
  static constexpr bool is_kept = !std::same_as<Combine, op::Identity>;
  static constexpr bool reduces = is_kept && !std::same_as<Combine, op::Write> && Target::is_uniform;

  /// A line of floats is summed apart from its target.
  static constexpr bool sums_apart = sums_floats<Combine, T> && reduces;

  template <class Sum>
  LOOPGRAD_INLINE static constexpr void take([[maybe_unused]] const Target& target, [[maybe_unused]] Sum& sum,
                                             [[maybe_unused]] Int i, [[maybe_unused]] T value) {
    if constexpr (sums_apart)
      sum += static_cast<Sum>(value);
    else if constexpr (std::same_as<Combine, op::Write>)
      target.at(i) = value;
    else if constexpr (is_kept)
      target.at(i) = Kernel<Combine>::value(target.at(i), value);
  }

  template <class Sum>
  LOOPGRAD_INLINE static constexpr void add_sum([[maybe_unused]] const Target& target, [[maybe_unused]] Sum sum) {
    if constexpr (sums_apart) target.at(0) += static_cast<T>(sum);
  }

  LOOPGRAD_INLINE static simd::Batch<T> neutral([[maybe_unused]] const Target& target) {
    if constexpr (reduces && !std::same_as<Combine, op::Add>)
      return simd::splat(target.at(0));
    else
      return simd::splat(T{0});
  }

  template <bool Tail>
  LOOPGRAD_INLINE static void take_batch([[maybe_unused]] const Target& target,
                                         [[maybe_unused]] simd::Batch<T>& partial, [[maybe_unused]] Int i,
                                         [[maybe_unused]] int lanes, [[maybe_unused]] simd::Batch<T> value) {
    if constexpr (reduces) {
      const simd::Batch<T> combined = Kernel<Combine>::value(partial, value);
      partial = Tail ? simd::select<T>(simd::first_lanes<T>(lanes), combined, partial) : combined;
    } else if constexpr (is_kept) {
      detail::combine_batch<Combine, Tail>(&target.at(i), value, lanes);
    }
  }

  LOOPGRAD_INLINE static void spill([[maybe_unused]] simd::Batch<T>& partial, [[maybe_unused]] double& total) {
    if constexpr (sums_apart) total += static_cast<double>(simd::sum_lanes(std::exchange(partial, simd::splat(T{0}))));
  }

  LOOPGRAD_INLINE static void finish([[maybe_unused]] const Target& target, [[maybe_unused]] simd::Batch<T> partial) {
    if constexpr (reduces)
      target.at(0) = Kernel<Combine>::value(target.at(0), detail::across_lanes<Combine, T>(partial));
  }
};

/// The operands are the sources and then one target a tree. `op::Identity` combines with nothing, and stores nothing.
template <class T, class Trees, class Positions>
struct JointSweep;

template <class T, class... Combines, class... Trees, std::size_t... Ks>
struct JointSweep<T, Node<op::List, Node<Combines, Trees>...>, std::index_sequence<Ks...>> {
  static constexpr std::size_t count = sizeof...(Ks);
  static constexpr bool is_costly = (Formula<Trees>::is_costly || ...);

  /// Past the last tree it is that of a source.
  template <std::size_t K>
  using CombineAt = std::remove_cvref_t<decltype(detail::item<K>(std::declval<Items<Combines..., op::Identity>&>()))>;

  /// As `Sweep::CombineOf`.
  template <std::size_t Position, std::size_t Count>
  using CombineOf = CombineAt<(Position + count < Count ? count : Position + count - Count)>;

  template <class Extents, class... Operands>
  LOOPGRAD_INLINE static constexpr void run(Extents extents, Operands... operands) {
    if constexpr (Extents::rank > 1 && (spills_rows<Operands> || ...))
      detail::sweep_spilling_rows<JointSweep>(extents, operands...);
    else if constexpr (Extents::rank > 1)
      for (Int i = 0; i < extents.first; ++i) run(extents.rest, operands.row(i)...);
    else if constexpr (LOOPGRAD_HAS_XSIMD == 0)
      scalars<LineSum<Operands...>>(0, extents.first, operands...);
    else if (__builtin_is_constant_evaluated())
      scalars<LineSum<Operands...>>(0, extents.first, operands...);
    else
      batches(extents.first, operands...);
  }

  template <class Extents, class... Operands>
  static constexpr void call(Extents extents, Operands... operands) {
    run(extents, operands...);
  }

 private:
  /// The operands, and a `Value` for each tree.
  template <class Value, class... Operands>
  struct WithValues : Items<Operands...>, Item<first_joint_value + Ks, Value>... {
    static constexpr std::size_t first_target = sizeof...(Operands) - count;
  };

  template <std::size_t K, class In>
  using TargetAt = LineTarget<CombineAt<K>, T,
                              std::remove_cvref_t<decltype(detail::item<In::first_target + K>(std::declval<In&>()))>>;

  template <class In>
  static constexpr bool sums_apart = (TargetAt<Ks, In>::sums_apart || ...);

  /// What a whole line is summed in. If nothing is, it is what a tail takes, so that both share their code.
  template <class... Operands>
  using LineSum = std::conditional_t<sums_apart<WithValues<Uniform<T>, Operands...>>, Total<T>, T>;

  template <class Sum, class Length, class... Operands>
  LOOPGRAD_INLINE static constexpr void scalars(Int begin, Length end, Operands... operands) {
    using In = WithValues<Uniform<T>, Operands...>;
    In in{{{operands}...}, Item<first_joint_value + Ks, Uniform<T>>{}...};
    Sum sums[count]{};
    LOOPGRAD_UNROLL_ONLY_IF(fixed_value<Length> >= 0)
    for (Int i = begin; i < end; ++i)
      (TargetAt<Ks, In>::take(detail::item<In::first_target + Ks>(in), sums[Ks], i,
                              detail::item<first_joint_value + Ks>(in).value = Formula<Trees>::at(in, i)),
       ...);
    if constexpr (sums_apart<In>) (TargetAt<Ks, In>::add_sum(detail::item<In::first_target + Ks>(in), sums[Ks]), ...);
  }

  template <class Length, class... Operands>
  LOOPGRAD_INLINE static void batches(Length length, Operands... operands) {
    using In = WithValues<Held<T>, Operands...>;
    In in{{{operands}...}, Item<first_joint_value + Ks, Held<T>>{{simd::splat(T{0})}}...};
    constexpr int width = simd::width<T>;
    constexpr bool has_tail = fixed_value<Length> % width != 0;
    const int rest = static_cast<int>(length & (width - 1));
    const Int whole = length - rest;
    [[maybe_unused]] constexpr bool is_short = !is_costly && has_few_batches<Length, T>;
    simd::Batch<T> partials[] = {TargetAt<Ks, In>::neutral(detail::item<In::first_target + Ks>(in))...};
    if constexpr (sums_apart<In> && is_long_line<Length, width>) {
      double totals[count]{};
      LOOPGRAD_UNROLL_ONLY_IF(is_short)
      for (Int i = 0; i < whole; i += width) {
        step<false>(in, partials, i, width);
        if (detail::is_spill_due<width>(i)) [[unlikely]]
          (TargetAt<Ks, In>::spill(partials[Ks], totals[Ks]), ...);
      }
      if (whole >= most_additions / 2 * width)
        (TargetAt<Ks, In>::add_sum(detail::item<In::first_target + Ks>(in), totals[Ks]), ...);
    } else {
      LOOPGRAD_UNROLL_ONLY_IF(is_short)
      for (Int i = 0; i < whole; i += width) step<false>(in, partials, i, width);
    }
    if constexpr (has_tail && is_costly)
      if (rest != 0) step<true>(in, partials, whole, rest);
    (TargetAt<Ks, In>::finish(detail::item<In::first_target + Ks>(in), partials[Ks]), ...);
    if constexpr (has_tail && !is_costly)
      if (rest != 0) scalars<T>(whole, length, operands...);
  }

  /// One batch of each tree.
  template <bool Tail, class In>
  LOOPGRAD_INLINE static void step(In& in, simd::Batch<T>* partials, Int i, int lanes) {
    (TargetAt<Ks, In>::template take_batch<Tail>(
         detail::item<In::first_target + Ks>(in), partials[Ks], i, lanes,
         detail::item<first_joint_value + Ks>(in).batch = Batched<Trees, T, In>::template batch<T, Tail>(in, i, lanes)),
     ...);
  }
};

}  // namespace loopgrad::detail
