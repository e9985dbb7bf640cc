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
      scalars<Total<T>>(0, extents.first, operands...);
    else if (__builtin_is_constant_evaluated())
      scalars<Total<T>>(0, extents.first, operands...);
    else
      batches(extents.first, operands...);
  }

  template <class Extents, class... Operands>
  static constexpr void call(Extents extents, Operands... operands) {
    run(extents, operands...);
  }

 private:
  template <std::size_t K>
  using TreeAt =
      std::remove_pointer_t<std::remove_cvref_t<decltype(detail::item<K>(std::declval<Items<Trees*...>&>()))>>;

  template <std::size_t Targets, std::size_t K, class In>
  static constexpr bool reduces =
      !std::same_as<CombineAt<K>, op::Identity> && !std::same_as<CombineAt<K>, op::Write> &&
      std::remove_cvref_t<decltype(detail::item<Targets + K>(std::declval<In&>()))>::is_uniform;

  template <std::size_t Targets, std::size_t K, class In>
  static constexpr bool sums_line = sums_floats<CombineAt<K>, T> && reduces<Targets, K, In>;

  /// The operands, and a `Value` for each tree.
  template <class Value, class... Operands>
  struct WithValues : Items<Operands...>, Item<first_joint_value + Ks, Value>... {};

  /// A line of floats is summed apart from its target, in a `Sum`.
  template <class Sum, class... Operands>
  LOOPGRAD_INLINE static constexpr void scalars(Int begin, Int end, Operands... operands) {
    using In = WithValues<Uniform<T>, Operands...>;
    In in{{{operands}...}, Item<first_joint_value + Ks, Uniform<T>>{}...};
    constexpr std::size_t targets = sizeof...(Operands) - count;
    Sum sums[count]{};
    for (Int i = begin; i < end; ++i) (element<targets, Ks>(in, sums[Ks], i), ...);
    if constexpr ((sums_line<targets, Ks, In> || ...)) (add_sum<targets, Ks>(in, sums[Ks]), ...);
  }

  template <std::size_t Targets, std::size_t K, class In, class Sum>
  LOOPGRAD_INLINE static constexpr void add_sum([[maybe_unused]] const In& in, [[maybe_unused]] Sum sum) {
    if constexpr (sums_line<Targets, K, In>) detail::item<Targets + K>(in).at(0) += static_cast<T>(sum);
  }

  template <std::size_t Targets, std::size_t K, class In, class Sum>
  LOOPGRAD_INLINE static constexpr void element(In& in, [[maybe_unused]] Sum& sum, Int i) {
    const T value = Formula<TreeAt<K>>::at(in, i);
    if constexpr (sums_line<Targets, K, In>) {
      sum += static_cast<Sum>(value);
    } else if constexpr (std::same_as<CombineAt<K>, op::Write>) {
      detail::item<Targets + K>(in).at(i) = value;
    } else if constexpr (!std::same_as<CombineAt<K>, op::Identity>) {
      T& target = detail::item<Targets + K>(in).at(i);
      target = Kernel<CombineAt<K>>::value(target, value);
    }
    detail::item<first_joint_value + K>(in).value = value;
  }

  template <class Length, class... Operands>
  LOOPGRAD_INLINE static void batches(Length length, Operands... operands) {
    WithValues<Held<T>, Operands...> in{{{operands}...}, Item<first_joint_value + Ks, Held<T>>{{simd::splat(T{0})}}...};
    constexpr std::size_t targets = sizeof...(Operands) - count;
    constexpr int width = simd::width<T>;
    constexpr bool has_tail = fixed_value<Length> % width != 0;
    const int rest = static_cast<int>(length & (width - 1));
    const Int whole = length - rest;
    simd::Batch<T> partials[] = {neutral<targets, Ks>(in)...};
    if constexpr ((sums_line<targets, Ks, decltype(in)> || ...) && is_long_line<Length, width>) {
      double totals[count]{};
      for (Int i = 0; i < whole; i += width) {
        (batch<targets, Ks, false>(in, partials[Ks], i, width), ...);
        if (detail::is_spill_due<width>(i)) [[unlikely]]
          (spill<targets, Ks, decltype(in)>(partials[Ks], totals[Ks]), ...);
      }
      if (whole >= most_additions / 2 * width) (add_sum<targets, Ks>(in, totals[Ks]), ...);
    } else {
      for (Int i = 0; i < whole; i += width) (batch<targets, Ks, false>(in, partials[Ks], i, width), ...);
    }
    if constexpr (has_tail && is_costly)
      if (rest != 0) (batch<targets, Ks, true>(in, partials[Ks], whole, rest), ...);
    (finish<targets, Ks>(in, partials[Ks]), ...);
    if constexpr (has_tail && !is_costly)
      if (rest != 0) scalars<T>(whole, length, operands...);
  }

  template <std::size_t Targets, std::size_t K, class In>
  LOOPGRAD_INLINE static void spill([[maybe_unused]] simd::Batch<T>& partial, [[maybe_unused]] double& total) {
    if constexpr (sums_line<Targets, K, In>)
      total += static_cast<double>(simd::sum_lanes(std::exchange(partial, simd::splat(T{0}))));
  }

  template <std::size_t Targets, std::size_t K, class In>
  LOOPGRAD_INLINE static simd::Batch<T> neutral([[maybe_unused]] const In& in) {
    if constexpr (reduces<Targets, K, In> && !std::same_as<CombineAt<K>, op::Add>)
      return simd::splat(detail::item<Targets + K>(in).at(0));
    else
      return simd::splat(T{0});
  }

  template <std::size_t Targets, std::size_t K, class In>
  LOOPGRAD_INLINE static void finish([[maybe_unused]] const In& in, [[maybe_unused]] simd::Batch<T> partial) {
    if constexpr (reduces<Targets, K, In>) {
      T& target = detail::item<Targets + K>(in).at(0);
      target = Kernel<CombineAt<K>>::value(target, detail::across_lanes<CombineAt<K>, T>(partial));
    }
  }

  template <std::size_t Targets, std::size_t K, bool Tail, class In>
  LOOPGRAD_INLINE static void batch(In& in, [[maybe_unused]] simd::Batch<T>& partial, Int i, int lanes) {
    const simd::Batch<T> value = detail::batch_at<TreeAt<K>, T, Tail>(in, i, lanes);
    if constexpr (reduces<Targets, K, In>) {
      const simd::Batch<T> combined = Kernel<CombineAt<K>>::value(partial, value);
      partial = Tail ? simd::select<T>(simd::first_lanes<T>(lanes), combined, partial) : combined;
    } else if constexpr (!std::same_as<CombineAt<K>, op::Identity>) {
      detail::combine_batch<CombineAt<K>, Tail>(&detail::item<Targets + K>(in).at(i), value, lanes);
    }
    detail::item<first_joint_value + K>(in).batch = value;
  }
};

}  // namespace loopgrad::detail
