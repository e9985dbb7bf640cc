// Several sweeps over one index space in a single pass. A later tree reads an earlier one's value from a register.
#pragma once

#include <concepts>
#include <cstddef>
#include <loopgrad/runtime/formula.hpp>
#include <loopgrad/runtime/sweep.hpp>
#include <utility>

namespace loopgrad::detail {

/// The operand position at which the trees find the value of the first of them.
inline constexpr int first_joint_value = 64;

/// The operands are the sources and then one target a tree. `op::Identity` combines with nothing, and stores nothing.
template <class T, class Trees, class Positions>
struct JointSweep;

template <class T, class... Combines, class... Trees, std::size_t... Ks>
struct JointSweep<T, Node<op::List, Node<Combines, Trees>...>, std::index_sequence<Ks...>> {
  template <class Extents, class... Operands>
  LOOPGRAD_INLINE static constexpr void run(Extents extents, Operands... operands) {
    if constexpr (Extents::rank > 1) {
      for (Int i = 0; i < extents.first; ++i) run(extents.rest, operands.row(i)...);
    } else {
      line<sizeof...(Operands) - count>(extents.first, operands...);
    }
  }

  template <class Extents, class... Operands>
  static constexpr void call(Extents extents, Operands... operands) {
    run(extents, operands...);
  }

 private:
  static constexpr std::size_t count = sizeof...(Ks);
  static constexpr bool is_costly = (Formula<Trees>::is_costly || ...);

  template <std::size_t K>
  using CombineAt = std::remove_cvref_t<decltype(detail::item<K>(std::declval<Items<Combines...>&>()))>;
  template <std::size_t K>
  using TreeAt =
      std::remove_pointer_t<std::remove_cvref_t<decltype(detail::item<K>(std::declval<Items<Trees*...>&>()))>>;

  template <std::size_t Targets, std::size_t K, class In>
  static constexpr bool reduces =
      !std::same_as<CombineAt<K>, op::Identity> && !std::same_as<CombineAt<K>, op::Write> &&
      std::remove_cvref_t<decltype(detail::item<Targets + K>(std::declval<In&>()))>::is_uniform;

  /// The operands, and a `Value` for each tree.
  template <class Value, class... Operands>
  struct WithValues : Items<Operands...>, Item<first_joint_value + Ks, Value>... {};

  template <std::size_t Targets, class Length, class... Operands>
  LOOPGRAD_INLINE static constexpr void line(Length length, Operands... operands) {
    Int i = 0;
    if constexpr (LOOPGRAD_HAS_XSIMD != 0) {
      if (!__builtin_is_constant_evaluated()) i = batches<Targets>(length, operands...);
    }
    WithValues<Uniform<T>, Operands...> in{{{operands}...}, {(static_cast<void>(Ks), Uniform<T>{})}...};
    for (; i < length; ++i) element<Targets, 0>(in, i);
  }

  template <std::size_t Targets, std::size_t K, class In>
  LOOPGRAD_INLINE static constexpr void element([[maybe_unused]] In& in, [[maybe_unused]] Int i) {
    if constexpr (K < count) {
      const T value = Formula<TreeAt<K>>::at(in, i);
      if constexpr (std::same_as<CombineAt<K>, op::Write>) {
        detail::item<Targets + K>(in).at(i) = value;
      } else if constexpr (!std::same_as<CombineAt<K>, op::Identity>) {
        T& target = detail::item<Targets + K>(in).at(i);
        target = Kernel<CombineAt<K>>::value(target, value);
      }
      detail::item<first_joint_value + K>(in).value = value;
      element<Targets, K + 1>(in, i);
    }
  }

  /// Returns how many elements it has done.
  template <std::size_t Targets, class Length, class... Operands>
  LOOPGRAD_INLINE static Int batches(Length length, Operands... operands) {
    WithValues<Held<T>, Operands...> in{{{operands}...}, {(static_cast<void>(Ks), Held<T>{simd::splat(T{0})})}...};
    constexpr int width = simd::width<T>;
    const int rest = static_cast<int>(length & (width - 1));
    const Int whole = length - rest;
    simd::Batch<T> partials[] = {neutral<Targets, Ks>(in)...};
    for (Int i = 0; i < whole; i += width) batch<Targets, 0, false>(in, partials, i, width);
    if constexpr (is_costly && fixed_value<Length> % width != 0) {
      if (rest != 0) batch<Targets, 0, true>(in, partials, whole, rest);
    }
    (finish<Targets, Ks>(in, partials[Ks]), ...);
    return is_costly ? Int{length} : whole;
  }

  template <std::size_t Targets, std::size_t K, class In>
  LOOPGRAD_INLINE static simd::Batch<T> neutral([[maybe_unused]] const In& in) {
    if constexpr (reduces<Targets, K, In> && !std::same_as<CombineAt<K>, op::Add>) {
      return simd::splat(detail::item<Targets + K>(in).at(0));
    } else {
      return simd::splat(T{0});
    }
  }

  template <std::size_t Targets, std::size_t K, class In>
  LOOPGRAD_INLINE static void finish([[maybe_unused]] const In& in, [[maybe_unused]] simd::Batch<T> partial) {
    if constexpr (reduces<Targets, K, In>) {
      T& target = detail::item<Targets + K>(in).at(0);
      target = Kernel<CombineAt<K>>::value(target, detail::across_lanes<CombineAt<K>, T>(partial));
    }
  }

  template <std::size_t Targets, std::size_t K, bool Tail, class In>
  LOOPGRAD_INLINE static void batch([[maybe_unused]] In& in, [[maybe_unused]] simd::Batch<T>* partials,
                                    [[maybe_unused]] Int i, [[maybe_unused]] int lanes) {
    if constexpr (K < count) {
      const simd::Batch<T> value = detail::batch_at<TreeAt<K>, T, Tail>(in, i, lanes);
      if constexpr (reduces<Targets, K, In>) {
        const simd::Batch<T> combined = Kernel<CombineAt<K>>::value(partials[K], value);
        partials[K] = Tail ? simd::select<T>(simd::first_lanes<T>(lanes), combined, partials[K]) : combined;
      } else if constexpr (!std::same_as<CombineAt<K>, op::Identity>) {
        detail::combine_batch<CombineAt<K>, Tail>(&detail::item<Targets + K>(in).at(i), value, lanes);
      }
      detail::item<first_joint_value + K>(in).batch = value;
      batch<Targets, K + 1, Tail>(in, partials, i, lanes);
    }
  }
};

}  // namespace loopgrad::detail
