// Runs statements that share their trees.
#pragma once

#include <loopgrad/exec/evaluate.hpp>

namespace loopgrad {
namespace detail {

/// A tree whose slots and constants are in `list`, and which takes `count` of them.
template <class Leaf>
struct Pattern {
  static constexpr int count = 0;

  template <class F>
  LOOPGRAD_INLINE static constexpr decltype(auto) run(F& frame, const Int* /*list*/) {
    return Evaluate<Leaf>::run(frame);
  }
};

template <class Op, class... Children>
struct Pattern<Node<Op, Children...>> {
  static constexpr int count = (Pattern<Children>::count + ...);

  template <class F>
  LOOPGRAD_INLINE static constexpr auto run(F& frame, const Int* list) {
    return Kernel<Op>::value(Pattern<Children>::run(frame, list)...);
  }
};

template <int Position, class T>
struct Pattern<Ref<Position, T, Storage::listed_scalar>> {
  static constexpr int count = 1;

  template <class F>
  LOOPGRAD_INLINE static constexpr T& run(F& frame, const Int* list) {
    return detail::slots_of<T>(frame.scalars)[list[Position]];
  }
};

template <int Position, class T>
struct Pattern<Ref<Position, T, Storage::listed_input>> {
  static constexpr int count = 1;

  template <class F>
  LOOPGRAD_INLINE static constexpr T run(F& frame, const Int* list) {
    return detail::slots_of<T>(frame.inputs.numbers)[list[Position]];
  }
};

template <int Position, class T>
struct Pattern<Ref<Position, T, Storage::listed_number>> {
  static constexpr int count = 1;

  template <class F>
  LOOPGRAD_INLINE static constexpr T run(F& /*frame*/, const Int* list) {
    return from_bits<T>(list[Position]);
  }
};

/// Not forced inline: the compiler takes in those that are small or rare.
template <class Statement, class F>
constexpr void run_pattern(F& frame, const Int* list) {
  Pattern<Statement>::run(frame, list);
}

}  // namespace detail

template <>
struct Kernel<op::Patterned> {
  template <class List, class... Statements, class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    const detail::Int* list = detail::Evaluate<List>::run(frame);
    ((detail::run_pattern<Statements>(frame, list), list += detail::Pattern<Statements>::count), ...);
  }
};

}  // namespace loopgrad
