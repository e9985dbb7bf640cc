// Runs a typed tree on a frame, by specialization.
#pragma once

#include <loopgrad/emit/pieces.hpp>
#include <loopgrad/exec/frame.hpp>
#include <loopgrad/runtime/simd/formula.hpp>
#include <type_traits>

namespace loopgrad::detail {

template <class T, int Count>
struct TableElements {
  T elements[Count + 1]{};

  constexpr explicit TableElements(const Int* words) {
    for (int k = 0; k < Count; ++k) elements[k] = from_bits<T>(words[k]);
  }
};

template <class Plan, class T, int Start>
inline constexpr TableElements<T, Plan::table.words[Start - 1]> table_elements(Plan::table.words + Start);

template <class Plan, int Index>
inline constexpr Site site_at = Plan::table.sites[Index];

/// An empty tensor may have no memory.
template <class T>
LOOPGRAD_INLINE constexpr T* past(T* first, Int count) {
  return count == 0 ? first : first + count;
}

/// What a kernel reads a place through: a pointer, for anything in memory.
template <class Place>
LOOPGRAD_INLINE constexpr Place elements(Place place) {
  return place;
}
template <class T>
LOOPGRAD_INLINE constexpr T* elements(Buffer<T>& buffer) {
  return buffer.data();
}
template <class T>
LOOPGRAD_INLINE constexpr T* elements(Walk<T*, Axes<Fixed<1>>> walk) {
  return detail::past(walk.base, walk.offset);
}
LOOPGRAD_INLINE constexpr Counting elements(op::Iota /*tag*/) { return {}; }

/// A tag stands for itself.
template <class Tree>
struct Evaluate {
  template <class F>
  LOOPGRAD_INLINE static constexpr Tree run(F& /*frame*/) {
    return {};
  }
};

template <class Op, class... Children>
struct Evaluate<Node<Op, Children...>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr auto run(F& frame) {
    if constexpr ((Op::traits & trait::call) != 0U)
      return run_call(Evaluate<Children>::run(frame)...);
    else if constexpr ((Op::traits & trait::takes_frame) != 0U)
      return Kernel<Op>::template run<Children...>(frame);
    else
      return Kernel<Op>::value(Evaluate<Children>::run(frame)...);
  }

  template <class... Operands>
  LOOPGRAD_INLINE static constexpr void run_call(const Site* site, Operands... operands) {
    Kernel<Op>::run(*site, operands...);
  }
};

template <class T, Int Bits>
struct Evaluate<Constant<T, Bits>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr T run(F& /*frame*/) {
    return constant_value<T, Bits>;
  }
};

template <auto OfNumbers, auto OfBatches>
struct Evaluate<Applied<OfNumbers, OfBatches>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr auto run(F& /*frame*/) {
    return OfNumbers;
  }
};

template <int Index>
struct Evaluate<SiteAt<Index>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr const Site* run(F& /*frame*/) {
    return &site_at<typename F::PlanType, Index>;
  }
};

template <int Index, class T>
struct Evaluate<Ref<Index, T, Storage::scalar>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr T& run(F& frame) {
    return static_cast<Bank<T, F::PlanType::counts.of(Storage::scalar, type_of<T>)>&>(frame.scalars).slots[Index];
  }
};

template <int Index, class T, Storage Where>
struct Evaluate<Ref<Index, T, Where>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr decltype(auto) run(F& frame) {
    if constexpr (Where == Storage::local)
      return detail::slots_of<T>(frame.locals) + Index;
    else if constexpr (Where == Storage::heap)
      return detail::slots_of<Buffer<T>>(frame.memory.heap)[Index];
    else if constexpr (Where == Storage::shared)
      return detail::slots_of<Buffer<T>>(frame.shared.heap)[Index];
    else if constexpr (Where == Storage::lent)
      return static_cast<T*>(detail::slots_of<T*>(frame.inputs.lent)[Index]);
    else if constexpr (Where == Storage::rows)
      return detail::slots_of<RowAccumulator<T>>(frame.memory.rows)[Index];
    else if constexpr (Where == Storage::deferred)
      return detail::slots_of<DeferredProduct<T>>(frame.memory.deferred)[Index];
    else if constexpr (Where == Storage::totals)
      return (frame.memory.totals.slots[Index]);
    else if constexpr (Where == Storage::sparse_totals)
      return (frame.memory.sparse_totals.slots[Index]);
    else if constexpr (Where == Storage::input_scalar)
      return T{detail::slots_of<T>(frame.inputs.numbers)[Index]};
    else if constexpr (Where == Storage::input_tensor)
      return static_cast<const T*>(detail::slots_of<const T*>(frame.inputs.tensors)[Index]);
    else
      return static_cast<const T*>(table_elements<typename F::PlanType, T, Index>.elements);
  }
};

}  // namespace loopgrad::detail
