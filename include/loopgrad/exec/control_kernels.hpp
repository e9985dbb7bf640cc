// The kernels of blocks, loops, branches and stacks.
#pragma once

#include <loopgrad/exec/evaluate.hpp>
#include <loopgrad/exec/pattern_kernel.hpp>
#include <loopgrad/exec/thread_kernel.hpp>

namespace loopgrad {
namespace detail {

// What holds statements has no `Kernel`, because g++ optimises them all again at each level that it inlines.

template <class... Statements>
struct Evaluate<Node<op::Block, Statements...>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr void run([[maybe_unused]] F& frame) {
    (Evaluate<Statements>::run(frame), ...);
  }
};

template <class Counter, class Count, class Test, class Body>
struct Evaluate<Node<op::While, Counter, Count, Test, Body>>
    : Evaluate<Node<op::While, Counter, Count, Test, Node<op::Block, Body>>> {};

template <class Counter, class Count, class Test, class... Statements>
struct Evaluate<Node<op::While, Counter, Count, Test, Node<op::Block, Statements...>>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    const Int count = Evaluate<Count>::run(frame);
    for (Evaluate<Counter>::run(frame) = 0; Evaluate<Counter>::run(frame) < count && Evaluate<Test>::run(frame);
         ++Evaluate<Counter>::run(frame))
      (Evaluate<Statements>::run(frame), ...);
  }
};

template <class Test, class... IfTrue, class... IfFalse>
struct Evaluate<Node<op::Cond, Test, Node<op::Block, IfTrue...>, Node<op::Block, IfFalse...>>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    if (Evaluate<Test>::run(frame))
      (Evaluate<IfTrue>::run(frame), ...);
    else
      (Evaluate<IfFalse>::run(frame), ...);
  }
};

}  // namespace detail

template <>
struct Kernel<op::Outline> {
  template <class... Statements, class F>
  [[gnu::noinline]] static constexpr void run(F& frame) {
    (detail::Evaluate<Statements>::run(frame), ...);
  }
};

template <>
struct Kernel<op::Assign> {
  template <class T>
  LOOPGRAD_INLINE static constexpr void value(T& to, T from) {
    to = from;
  }
  template <class T>
  LOOPGRAD_INLINE static constexpr void value(T* to, T from) {
    *to = from;
  }
};

template <>
struct Kernel<op::OpenStack> {
  template <class Index, class Where, class Stack, class Rows, class RowSize, class Lanes, class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    using detail::Evaluate;
    frame.accounts.budget.open(Evaluate<Where>::run(frame), Evaluate<Stack>::run(frame),
                               frame.accounts.granted.slots[Index::value], Evaluate<Rows>::run(frame),
                               Evaluate<RowSize>::run(frame), Evaluate<Lanes>::run(frame));
  }
};

template <>
struct Kernel<op::GrowStack> {
  template <class Index, class Where, class Stack, class Room, class Used, class Size, class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    using detail::Evaluate;
    const detail::Int used = Evaluate<Used>::run(frame);
    if (const detail::Int count = used + Evaluate<Size>::run(frame); count > Evaluate<Room>::run(frame)) [[unlikely]]
      Evaluate<Room>::run(frame) = frame.accounts.budget.grow(Evaluate<Where>::run(frame), Evaluate<Stack>::run(frame),
                                                              frame.accounts.granted.slots[Index::value], used, count);
  }
};

}  // namespace loopgrad
