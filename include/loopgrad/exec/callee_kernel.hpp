// Runs the statement of an `External` or a `Unit`. Its children are the recipe, the results and the operands.
#pragma once

#include <array>
#include <loopgrad/exec/evaluate.hpp>

namespace loopgrad::detail {

/// A tensor on its way to a callee.
template <class T, std::size_t Rank>
struct Passed {
  T* data;
  std::array<Int, Rank> extents;
};

template <class Scalar>
struct PassedAt {
  template <class F>
  LOOPGRAD_INLINE static constexpr auto run(F& frame) {
    return Evaluate<Scalar>::run(frame);
  }
};

template <class Place, class... Extents>
struct PassedAt<Node<op::List, Place, Extents...>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr auto run(F& frame) {
    auto* const data = detail::elements(Evaluate<Place>::run(frame));
    return Passed<std::remove_pointer_t<decltype(data)>, sizeof...(Extents)>{data, {Evaluate<Extents>::run(frame)...}};
  }
};

/// An operand is a cursor. It is always `const`, so that all calls of one callee pass the same types.
template <class... Parts, class... Extents>
struct PassedAt<Node<op::List, Node<op::Cursor, Parts...>, Extents...>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr auto run(F& frame) {
    const auto* const data = detail::elements(Evaluate<Node<op::Cursor, Parts...>>::run(frame));
    return Passed<std::remove_pointer_t<decltype(data)>, sizeof...(Extents)>{data, {Evaluate<Extents>::run(frame)...}};
  }
};

template <class Op, Int Recipe, class... Arguments>
  requires std::same_as<Op, op::External> || std::same_as<Op, op::Unit>
struct Evaluate<Node<Op, Fixed<Recipe>, Arguments...>> {
  template <class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    using All = typename F::PlanType::Callees;
    constexpr std::size_t position = All::position_of(Recipe);
    using Runner = typename All::template At<position>;
    if constexpr (std::same_as<Op, op::External>)
      Runner::run(PassedAt<Arguments>::run(frame)...);
    else
      Runner::run(frame.memory.callees.slots[position], frame.accounts.budget, frame.memory.threads,
                  PassedAt<Arguments>::run(frame)...);
  }
};

}  // namespace loopgrad::detail
