// The kernels of values that a vectorised loop holds in registers. A bool is 1 or 0 there.
#pragma once

#include <loopgrad/exec/tensor_kernels.hpp>
#include <loopgrad/runtime/simd/lanes.hpp>
#include <loopgrad/runtime/simd/sweep.hpp>

namespace loopgrad {
namespace detail {

template <int Index, class T>
struct Evaluate<Ref<Index, T, Storage::lanes>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr simd::Lanes<T>& run(F& frame) {
    return static_cast<Bank<simd::Lanes<T>, F::PlanType::counts.of(Storage::lanes, type_of<T>)>&>(frame.scalars)
        .slots[Index];
  }
};

}  // namespace detail

template <>
struct Kernel<op::InLanes> {
  LOOPGRAD_INLINE static constexpr auto value(op::Add /*tag*/, auto a, auto b) { return a + b; }
  LOOPGRAD_INLINE static constexpr auto value(op::Sub /*tag*/, auto a, auto b) { return a - b; }
  LOOPGRAD_INLINE static constexpr auto value(op::Mul /*tag*/, auto a, auto b) { return a * b; }
  LOOPGRAD_INLINE static constexpr auto value(op::Square /*tag*/, auto x) { return x * x; }
  LOOPGRAD_INLINE static constexpr auto value(op::Neg /*tag*/, auto x) { return -x; }

  template <class Op, class... Operands>
  LOOPGRAD_INLINE static constexpr auto value(Op /*tag*/, Operands... operands) {
    using namespace detail::simd;
    using T = std::conditional_t<(std::same_as<Operands, FloatLanes> || ...), float, double>;
    if (__builtin_is_constant_evaluated())
      return lanes_from<T>([&](int lane) { return compute<Op>(lane_of<T>(operands, lane)...); });
    return __builtin_bit_cast(Lanes<T>, compute<Op>(as_batch<T>(operands)...));
  }

 private:
  template <class Op, class V, class... Rest>
  LOOPGRAD_INLINE static constexpr V compute(V first, Rest... rest) {
    if constexpr (std::same_as<Op, op::Where>)
      return detail::simd::select(first > V(0), rest...);
    else if constexpr ((Op::traits & detail::trait::predicate) != 0U)
      return detail::simd::select(Kernel<Op>::value(first, rest...), V(1), V(0));
    else
      return Kernel<Op>::value(first, rest...);
  }
};

/// Lanes beyond `count` repeat the last, so that they meet no number that the others do not.
template <>
struct Kernel<op::ToLanes> {
  template <detail::simd::Real T, class Source, class Count>
  LOOPGRAD_INLINE static constexpr detail::simd::Lanes<T> value(T /*type*/, Source source, Count count) {
    using namespace detail::simd;
    if constexpr (Source::is_consecutive && std::same_as<std::remove_cvref_t<decltype(source.at(0))>, T>) {
      if (!__builtin_is_constant_evaluated())
        return __builtin_bit_cast(
            Lanes<T>, count == width<T> ? load(&source.at(0))
                                        : load_first(&source.at(0), static_cast<int>(count), source.at(count - 1)));
    }
    const detail::Int last = count - 1;
    return lanes_from<T>([&](detail::Int lane) { return source.at(lane < last ? lane : last); });
  }
};

/// Combines the first `count` lanes into a line of a tensor, or into one number.
template <>
struct Kernel<op::FromLanes> {
  template <class Combine, class Base, class Strides, class Count, detail::simd::AnyLanes X>
  LOOPGRAD_INLINE static constexpr void value(Combine /*tag*/, detail::Walk<Base, Strides> target, Count count, X x) {
    using namespace detail::simd;
    using T = std::conditional_t<std::same_as<X, FloatLanes>, float, double>;
    using Element = std::remove_pointer_t<Base>;
    using Target = detail::Walk<Base, Strides>;
    constexpr bool sums = Target::is_uniform && std::same_as<Combine, op::Add>;
    if constexpr (std::same_as<Element, T> && (Target::is_consecutive || sums)) {
      if (!__builtin_is_constant_evaluated())
        return combine_batch<Combine, sums>(target.at(0), static_cast<int>(count), as_batch<T>(x));
    }
    for (int lane = 0; lane < count; ++lane)
      Kernel<op::Store>::combine<Combine>(target.at(lane), static_cast<Element>(lane_of<T>(x, lane)));
  }

  template <class Combine, detail::simd::Arithmetic T, class Count, detail::simd::AnyLanes X>
  LOOPGRAD_INLINE static constexpr void value(Combine tag, T& target, Count count, X x) {
    using Still = detail::Axes<detail::Fixed<0>>;
    T total = target;
    value(tag, detail::Walk<T*, Still>{&total, 0, Still({})}, count, x);
    target = total;
  }

 private:
  template <class Combine, bool Sums, detail::simd::Real T>
  LOOPGRAD_INLINE static void combine_batch(T& target, int count, detail::simd::Batch<T> x) {
    using namespace detail::simd;
    if constexpr (Sums)
      target += sum_lanes(select<T>(first_lanes<T>(count), x, splat(T{0})));
    else if (count == width<T>)
      detail::combine_batch<Combine, false>(&target, x, count);
    else
      detail::combine_batch<Combine, true>(&target, x, count);
  }
};

}  // namespace loopgrad
