// The kernels that read, fill and move tensors.
#pragma once

#include <loopgrad/data/extents.hpp>
#include <loopgrad/exec/evaluate.hpp>
#include <loopgrad/exec/spill_kernels.hpp>
#include <loopgrad/runtime/array_ref.hpp>
#include <loopgrad/runtime/simd/joint_sweep.hpp>
#include <loopgrad/runtime/simd/split_sweep.hpp>
#include <loopgrad/runtime/simd/sweep.hpp>
#include <utility>

namespace loopgrad {
namespace detail {

/// Buffers that change places get one capacity, so that no later call finds the smaller where it needs the larger.
template <class T>
[[gnu::noinline]] constexpr void equalise(Buffer<T>& a, Buffer<T>& b) {
  Buffer<T>& smaller = a.capacity() < b.capacity() ? a : b;
  Buffer<T> larger;
  larger.reserve(a.capacity() < b.capacity() ? b.capacity() : a.capacity());
  copy_elements(smaller.data(), smaller.capacity(), larger.data());
  smaller.swap(larger);
}

template <class Extents>
inline constexpr bool is_small_space = false;
template <Int... Extents>
inline constexpr bool is_small_space<Axes<Fixed<Extents>...>> = (1.0 * ... * Extents) <= 128;

template <class Operand>
LOOPGRAD_INLINE constexpr auto as_source(Operand operand) {
  if constexpr (!std::is_class_v<Operand>)
    return Uniform<Operand>{operand};
  else
    return operand;
}

/// A sweep that is not small.
template <class Sweep, class Extents, class... Operands>
LOOPGRAD_INLINE constexpr void call_sweep([[maybe_unused]] const int& threads, Extents extents, Operands... operands) {
#ifdef _OPENMP
  SplitSweep<Sweep, Extents, std::index_sequence_for<Operands...>, Operands...>::run(threads, extents, operands...);
#else
  Sweep::call(extents, operands...);
#endif
}

template <class List>
inline constexpr std::size_t child_count = 0;
template <class Op, class... Children>
inline constexpr std::size_t child_count<Node<Op, Children...>> = sizeof...(Children);

template <class Zero, class Trees, class Extents, class... Operands>
struct Evaluate<Node<op::JointSweep, Zero, Trees, Extents, Operands...>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    using Joint = JointSweep<decltype(Evaluate<Zero>::run(frame)), Trees, std::make_index_sequence<child_count<Trees>>>;
    if constexpr (is_small_space<decltype(Evaluate<Extents>::run(frame))>)
      Joint::run(Evaluate<Extents>::run(frame), detail::as_source(Evaluate<Operands>::run(frame))...);
    else
      detail::call_sweep<Joint>(frame.memory.threads, Evaluate<Extents>::run(frame),
                                detail::as_source(Evaluate<Operands>::run(frame))...);
  }
};

template <class>
using StandsStill = Fixed<0>;

}  // namespace detail

template <>
struct Kernel<op::List> {
  template <class... Numbers>
  LOOPGRAD_INLINE static constexpr detail::Axes<Numbers...> value(Numbers... numbers) {
    return detail::Axes<Numbers...>(numbers...);
  }
};

template <>
struct Kernel<op::Cursor> {
  template <class Place, class... Strides>
  LOOPGRAD_INLINE static constexpr auto value(Place&& place, detail::Int offset, Strides... strides) {
    return detail::Walk<decltype(detail::elements(place)), detail::Axes<Strides...>>{
        detail::elements(place), offset, detail::Axes<Strides...>(strides...)};
  }
};

template <>
struct Kernel<op::Array> {
  template <class Place, class Rows, class Columns>
  LOOPGRAD_INLINE static constexpr auto value(Place&& place, Rows rows, Columns columns) {
    using T = std::remove_pointer_t<decltype(detail::elements(place))>;
    return detail::ArrayRef<T, Rows, Columns>{detail::elements(place), rows, columns};
  }
};

template <>
struct Kernel<op::Load> {
  template <class Place>
  LOOPGRAD_INLINE static constexpr auto value(Place&& place, detail::Int offset) {
    return detail::elements(place)[offset];
  }
};

template <>
struct Kernel<op::Store> {
  template <class Combine, class T>
  LOOPGRAD_INLINE static constexpr void combine(T& target, T x) {
    if constexpr (std::same_as<Combine, op::Write>)
      target = x;
    else
      target = Kernel<Combine>::value(target, x);
  }

  template <class Combine, class Place, class T>
  LOOPGRAD_INLINE static constexpr void value(Combine /*tag*/, Place&& place, detail::Int offset, T x) {
    combine<Combine>(detail::elements(place)[offset], x);
  }
};

template <>
struct Kernel<op::Repeat> {
  template <class T>
  LOOPGRAD_INLINE static constexpr detail::Uniform<T> value(T x) {
    return {x};
  }
};

template <>
struct Kernel<op::Prefetch> {
  template <class Place>
  LOOPGRAD_INLINE static constexpr void value(Place&& place, detail::Int offset, detail::Int count) {
    if (!__builtin_is_constant_evaluated()) detail::prefetch_elements(detail::elements(place) + offset, count);
  }

  template <class T>
  LOOPGRAD_INLINE static constexpr void value(const detail::RowAccumulator<T>& rows, detail::Int index) {
    rows.expect(index);
  }
};

template <>
struct Kernel<op::Sweep> {
  template <class Combine, class Tree, class Extents, class Target, class... Sources, class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    using detail::Evaluate;
    start<detail::Sweep<Combine, Tree>>(frame.memory.threads, Evaluate<Extents>::run(frame),
                                        Evaluate<Target>::run(frame),
                                        detail::as_source(Evaluate<Sources>::run(frame))...);
  }

 private:
  template <class Sweep, class Extents, class Target, class... Sources>
    requires requires { Target::is_uniform; }
  LOOPGRAD_INLINE static constexpr void start(const int& threads, Extents extents, Target target, Sources... sources) {
    if constexpr (detail::is_small_space<Extents>)
      Sweep::run(extents, target, sources...);
    else
      detail::call_sweep<Sweep>(threads, extents, target, sources...);
  }

  /// A scalar is summed in a copy, so that its own address is never taken.
  template <class Sweep, class... Extents, detail::simd::Arithmetic T, class... Sources>
  LOOPGRAD_INLINE static constexpr void start(const int& threads, detail::Axes<Extents...> extents, T& target,
                                              Sources... sources) {
    T total = target;
    start<Sweep>(threads, extents, Kernel<op::Cursor>::value(&total, 0, detail::StandsStill<Extents>{}...), sources...);
    target = total;
  }

  template <class Sweep, class... Extents, class T, class... Sources>
  LOOPGRAD_INLINE static constexpr void start(const int& threads, detail::Axes<Extents...> extents,
                                              detail::SpillingScalar<T> target, Sources... sources) {
    T total = target.value;
    const auto cursor = Kernel<op::Cursor>::value(&total, 0, detail::StandsStill<Extents>{}...);
    start<Sweep>(threads, extents, Kernel<op::Spilling>::value(target.totals, cursor), sources...);
    target.value = total;
  }
};

/// Writes zeros around a block. Each axis has three numbers: its stride, and the block's start and length along it.
template <>
struct Kernel<op::ClearAround> {
  template <class Place, class... Axes>
  [[gnu::noinline]] static constexpr void value(Place&& place, detail::Int size, detail::Int block_size, Axes... axes) {
    // An empty block may start outside the tensor.
    if (block_size == 0)
      clear(detail::elements(place), 0, size);
    else
      around(detail::elements(place), size, axes...);
  }

 private:
  template <class T>
  LOOPGRAD_INLINE static constexpr void clear(T* elements, detail::Int begin, detail::Int end) {
    for (detail::Int i = begin; i < end; ++i) elements[i] = T{};
  }

  template <class T, class... Inner>
  LOOPGRAD_INLINE static constexpr void around(T* elements, detail::Int size, detail::Int stride, detail::Int start,
                                               detail::Int length, Inner... inner) {
    clear(elements, 0, start * stride);
    if constexpr (sizeof...(Inner) > 0)
      for (detail::Int i = start; i < start + length; ++i) around(elements + (i * stride), stride, inner...);
    clear(elements, (start + length) * stride, size);
  }
};

template <>
struct Kernel<op::Iota> {
  template <class Place>
  static constexpr void value(Place&& place, detail::Int count) {
    for (detail::Int i = 0; i < count; ++i) detail::elements(place)[i] = i;
  }
};

template <>
struct Kernel<op::Reserve> {
  template <class T, class... Extents>
  LOOPGRAD_INLINE static constexpr void value([[maybe_unused]] const detail::Site* site, detail::Buffer<T>& buffer,
                                              detail::Int count, Extents... extents) {
    ((count = detail::checked_product(count, extents, *site)), ...);
    buffer.reserve(count);
  }

  /// What is lent has its room.
  template <class T, class... Extents>
  LOOPGRAD_INLINE static constexpr void value(const detail::Site* /*site*/, T* /*lent*/, Extents... /*extents*/) {}
};

template <>
struct Kernel<op::Move> {
  template <class T, detail::Int Count>
  LOOPGRAD_INLINE static constexpr void value(T* to, const T* from, detail::Fixed<Count> /*count*/) {
    if constexpr (Count > detail::unrolled_length && detail::simd::is_short_run<T, Count>) {
      if (!__builtin_is_constant_evaluated()) {
#pragma GCC unroll 16
        for (int i = 0; i < static_cast<int>(Count); i += detail::simd::width<T>)
          detail::simd::store(to + i, detail::simd::load(from + i));
        return;
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < static_cast<int>(Count); ++i) to[i] = from[i];
  }
};

template <>
struct Kernel<op::Exchange> {
  template <class T>
  LOOPGRAD_INLINE static constexpr void value(T* a, T* b, detail::Int count) {
    for (detail::Int i = 0; i < count; ++i) std::swap(a[i], b[i]);
  }

  template <class T>
  LOOPGRAD_INLINE static constexpr void value(detail::Buffer<T>& a, detail::Buffer<T>& b, detail::Int /*count*/) {
    if (a.capacity() != b.capacity()) [[unlikely]]
      detail::equalise(a, b);
    a.swap(b);
  }

  template <class T>
  static constexpr void value(detail::RowAccumulator<T>& a, detail::RowAccumulator<T>& b, detail::Int /*count*/) {
    a.swap(b);
  }
};

}  // namespace loopgrad
