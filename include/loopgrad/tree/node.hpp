// The types that trees are made of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/tree/tags.hpp>
#include <type_traits>
#include <utility>

// Glue must vanish for scalars to reach registers, but forcing that at -O0 only makes huge functions.
#if !defined(__OPTIMIZE__)
#define LOOPGRAD_INLINE
#elif defined(__clang__)
#define LOOPGRAD_INLINE [[gnu::always_inline, gnu::nodebug]]
#else
#define LOOPGRAD_INLINE [[gnu::always_inline]]
#endif

namespace loopgrad {
namespace detail {

using Int = std::int64_t;

template <std::size_t Position, class T>
struct Item {
  T value;
};

template <class Positions, class... Ts>
struct ItemsAt;
template <std::size_t... Positions, class... Ts>
struct ItemsAt<std::index_sequence<Positions...>, Ts...> : Item<Positions, Ts>... {};

/// A tuple that is an aggregate, so that building and reading one costs the constant evaluator almost nothing.
template <class... Ts>
using Items = ItemsAt<std::index_sequence_for<Ts...>, Ts...>;

template <std::size_t Position, class T>
LOOPGRAD_INLINE constexpr const T& item(const Item<Position, T>& items) {
  return items.value;
}
template <std::size_t Position, class T>
LOOPGRAD_INLINE constexpr T& item(Item<Position, T>& items) {
  return items.value;
}

/// Where a planned value lives.
enum class Storage : unsigned char {
  scalar,         // in a register, if the compiler can
  lanes,          // the same for several trips of a loop, in a SIMD register
  local,          // a small static tensor on the call stack
  heap,           // a buffer that the executor keeps between calls
  shared,         // such a buffer, seen from a thread
  lent,           // the memory of a unit's caller, for a result
  rows,           // a sparse accumulator
  deferred,       // the operands of products that are summed later
  totals,         // what a long sum of floats has spilled
  sparse_totals,  // the same, where each addition meets only a part
  input_scalar,   // an argument, or one of its run-time extents
  input_tensor,   // an argument's elements
  table,          // a constant tensor
  listed_scalar,  // a scalar whose slot is in a pattern's list
  listed_input,   // the same for an `input_scalar`
  listed_number,  // a constant in that list
};

/// In a plan, the first operand of `Apply`: a user's function, and its form for SIMD batches if it has one.
template <auto OfNumbers, auto OfBatches = nullptr>
struct Applied {
  static constexpr Traits traits =
      trait::costly | (std::is_null_pointer_v<decltype(OfBatches)> ? trait::lane_wise : trait::none);
};

/// Calls a tree as a function; see transform/trees.hpp.
template <class Tree, class... Args>
struct TreeCall;

}  // namespace detail

/// An operation and its operands. A program's trees are only types. One that is written with `arg<k>` is an object,
/// which holds its literals, and a function.
template <class Op, class... Children>
struct Node {
  detail::Items<Children...> children;

  template <class... Args>
  constexpr auto operator()(const Args&... args) const {
    return detail::TreeCall<Node, Args...>::run(*this, args...);
  }
};

/// A value that has a name, so that trees can share it.
template <int Index, class T = void, detail::Storage Where = detail::Storage::scalar>
struct Ref {};

/// A number; a floating one is given by the bits of its `double`.
template <class T, std::int64_t Bits>
struct Constant {};

/// The derivative of `Op`. An elementwise operation states `rule`, a Hana tuple with a tree for each operand.
template <class Op>
struct Gradient;

/// A base for the `Gradient` of an operation that passes nothing back.
struct NoGradient {};

inline namespace LOOPGRAD_BUILD {

/// How `Op` runs.
template <class Op>
struct Kernel;

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad
