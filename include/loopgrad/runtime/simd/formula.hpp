// Evaluates a fused tree at one element, or at a SIMD batch of them. Its leaves name operands by position.
#pragma once

#include <bit>
#include <concepts>
#include <loopgrad/runtime/simd/batch.hpp>
#include <loopgrad/runtime/simd/walk.hpp>
#include <loopgrad/tree/rule.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail {

template <class T, Int Bits>
inline constexpr T constant_value =
    std::is_floating_point_v<T> ? static_cast<T>(std::bit_cast<double>(Bits)) : static_cast<T>(Bits);

/// A batch that has just been computed. Only a tree that is all batches may read it.
template <simd::Real T>
struct Held {
  static constexpr bool is_consecutive = true;
  static constexpr bool is_uniform = false;

  simd::Batch<T> batch;

  T at(Int i) const;
};

/// A formula's `batch_gain` is about the instructions that batches save, given the gain of an operand with a stride. It
/// is below 0 if a part has no form for batches.
template <class Tree>
struct Formula;

inline constexpr int prohibitive_gain = -10'000;

template <class Tree, class In>
using FormulaType = decltype(Formula<Tree>::at(std::declval<const In&>(), 0));

template <simd::Real Lane, class T>
LOOPGRAD_INLINE inline auto splat_as(T value) {
  if constexpr (std::same_as<T, bool>)
    return simd::splat_mask<Lane>(value);
  else
    return simd::splat(value);
}

template <class Tree>
struct LaneByLane {
  template <class Lane, bool Tail, class In>
  LOOPGRAD_INLINE static auto batch(const In& in, Int i, int count) {
    Lane lanes[simd::width<Lane>];
#pragma GCC unroll 16
    for (int lane = 0; lane < simd::width<Lane>; ++lane)
      lanes[lane] = Tail && lane >= count ? Lane{1} : static_cast<Lane>(Formula<Tree>::at(in, i + lane));
    if constexpr (std::same_as<FormulaType<Tree, In>, bool>)
      return simd::load(lanes) > simd::splat(Lane{0});
    else
      return simd::load(lanes);
  }
};

/// Its `batch` gives a batch or mask of the elements from `i` on, of which only `count` exist in a `Tail`. It is a type
/// and not a function, as each level that is inlined costs g++ a pass over the whole tree below it.
template <class Tree, class Lane, class In>
using Batched = std::conditional_t<Formula<Tree>::template takes_batches<Lane, In>(), Formula<Tree>, LaneByLane<Tree>>;

/// Its functions name only their own operand, so that all sweeps share them.
template <int Position>
struct Formula<Operand<Position>> {
  static constexpr bool is_costly = false;

  template <class Source>
  LOOPGRAD_INLINE static constexpr auto at(const Item<Position, Source>& source, Int i) {
    return source.value.at(i);
  }

  template <class Lane, class In>
  static constexpr bool takes_batches() {
    using Source = std::remove_cvref_t<decltype(detail::item<Position>(std::declval<const In&>()))>;
    using T = FormulaType<Operand<Position>, In>;
    return Source::is_uniform || (Source::is_consecutive && (std::same_as<T, Lane> || std::same_as<T, bool>));
  }

  template <class Lane, class In>
  static constexpr int batch_gain(int of_strided) {
    if (takes_batches<Lane, In>()) return 1;
    return std::same_as<FormulaType<Operand<Position>, In>, Lane> ? of_strided : prohibitive_gain;
  }

  template <class Lane, bool Tail, class Source>
  LOOPGRAD_INLINE static auto batch(const Item<Position, Source>& source, Int i, int count) {
    if constexpr (Source::is_uniform)
      return detail::splat_as<Lane>(source.value.at(0));
    else if constexpr (std::same_as<Source, Held<Lane>>)
      return source.value.batch;
    else if constexpr (std::same_as<decltype(at(source, i)), bool>)
      return simd::load_mask<Lane>(&source.value.at(i), Tail ? count : simd::width<Lane>);
    else if constexpr (Tail)
      return simd::load_first<Lane>(&source.value.at(i), count, Lane{1});
    else
      return simd::load<Lane>(&source.value.at(i));
  }
};

template <class T, Int Bits>
struct Formula<Constant<T, Bits>> {
  static constexpr bool is_costly = false;

  template <class Lane, class In>
  static constexpr bool takes_batches() {
    return true;
  }
  template <class Lane, class In>
  static constexpr int batch_gain(int /*of_strided*/) {
    return 0;
  }

  template <class In>
  LOOPGRAD_INLINE static constexpr T at(const In& /*in*/, Int /*i*/) {
    return constant_value<T, Bits>;
  }

  template <class Lane, bool Tail, class In>
  LOOPGRAD_INLINE static auto batch(const In& /*in*/, Int /*i*/, int /*count*/) {
    return detail::splat_as<Lane>(constant_value<T, Bits>);
  }
};

template <class Function, class... Children>
struct Formula<Node<op::Apply, Function, Children...>> : Formula<Node<Function, Children...>> {};

/// Whether `Source` has consecutive elements of the real type that `Lane` is not.
template <class Source, class Lane>
concept OtherReals = Source::is_consecutive && simd::Real<std::remove_cvref_t<decltype(*Source::base)>> &&
                     !std::same_as<std::remove_cvref_t<decltype(*Source::base)>, Lane>;

/// Floats in memory are read as doubles a batch at a time, and the reverse.
template <simd::Real T, int Position>
struct Formula<Node<op::Cast, Constant<T, 0>, Operand<Position>>> {
  static constexpr bool is_costly = false;

  template <class In>
  using Source = std::remove_cvref_t<decltype(detail::item<Position>(std::declval<const In&>()))>;

  template <class In>
  LOOPGRAD_INLINE static constexpr T at(const In& in, Int i) {
    return static_cast<T>(detail::item<Position>(in).at(i));
  }

  template <class Lane, class In>
  static constexpr bool takes_batches() {
    constexpr bool is_mask = std::same_as<FormulaType<Operand<Position>, In>, bool>;
    return std::same_as<T, Lane> && (OtherReals<Source<In>, Lane> ||
                                     (is_mask && Formula<Operand<Position>>::template takes_batches<Lane, In>()));
  }

  template <class Lane, class In>
  static constexpr int batch_gain(int /*of_strided*/) {
    return takes_batches<Lane, In>() ? 1 : prohibitive_gain;
  }

  template <class Lane, bool Tail, class In>
  LOOPGRAD_INLINE static simd::Batch<T> batch(const In& in, Int i, int count) {
    if constexpr (!OtherReals<Source<In>, Lane>) {
      return simd::select<T>(Formula<Operand<Position>>::template batch<Lane, Tail>(in, i, count), simd::splat(T{1}),
                             simd::splat(T{0}));
    } else if constexpr (Tail) {
      T lanes[simd::width<T>];
      for (int lane = 0; lane < simd::width<T>; ++lane) lanes[lane] = lane < count ? at(in, i + lane) : T{1};
      return simd::load(lanes);
    } else {
      return simd::load_as<T>(&detail::item<Position>(in).at(i));
    }
  }
};

template <class Op, class... Children>
struct Formula<Node<Op, Children...>> {
  static constexpr bool is_costly =
      (Op::traits & (trait::costly | trait::lane_wise)) == trait::costly || (Formula<Children>::is_costly || ...);

  template <class In>
  LOOPGRAD_INLINE static constexpr auto at(const In& in, Int i) {
    return Kernel<Op>::value(Formula<Children>::at(in, i)...);
  }

  template <class Lane, class In>
  static constexpr bool takes_batches() {
    constexpr int lanes = (0 + ... + std::same_as<FormulaType<Children, In>, Lane>);
    constexpr int masks = (0 + ... + std::same_as<FormulaType<Children, In>, bool>);
    if constexpr (std::same_as<Op, op::Where> || std::same_as<Op, op::Cast>)
      return masks == 1 && lanes + 1 == sizeof...(Children) &&
             std::same_as<FormulaType<Node<Op, Children...>, In>, Lane>;
    else
      return std::same_as<Op, op::And> || std::same_as<Op, op::Or> || std::same_as<Op, op::Not> ||
             ((Op::traits & trait::lane_wise) == 0U && lanes == sizeof...(Children));
  }

  template <class Lane, class In>
  static constexpr int batch_gain(int of_strided) {
    return takes_batches<Lane, In>() ? (1 + ... + Formula<Children>::template batch_gain<Lane, In>(of_strided))
                                     : prohibitive_gain;
  }

  template <class Lane, bool Tail, class In>
  LOOPGRAD_INLINE static auto batch(const In& in, Int i, int count) {
    return Kernel<Op>::value(Batched<Children, Lane, In>::template batch<Lane, Tail>(in, i, count)...);
  }
};

}  // namespace loopgrad::detail
